"""No pass changes the posterior or its normalising constant."""

import numpy as np
import pytest
from scipy import stats

from specc.evaluate.space import FlatSpace
from specc.passes.constrain import constrain
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from tests.passes.exactness import both_densities, randomly_weighted
from tests.passes.models import SPECS, model_of, notes, spec, tables


@pytest.mark.parametrize("name", SPECS)
def test_the_density_is_the_written_one_times_the_jacobian_after_each_pass(name):
    written, rng = model_of(SPECS[name]), np.random.default_rng(0)
    stages = {"plain": rewrite(written, PLAIN)}
    model = written
    for each in OPTIMIZING:
        stages[each.__name__] = model = each(model)
    for stage, model in stages.items():
        found, expected = both_densities(written, constrain(model), rng)
        assert np.isfinite(expected)
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-5), stage


def _normal_evidence(variance):
    y = tables()["t"]["y"]
    return stats.multivariate_normal(np.zeros(len(y)), variance + 4 * np.eye(len(y))).logpdf(y)


def _sequence_evidence(column, a):
    counts = np.unique(tables()["t"][column], return_counts=True)[1]
    n = counts.sum()
    orders = stats.multinomial(n, np.ones(len(a)) / len(a)).logpmf(counts) + n * np.log(len(a))
    return stats.dirichlet_multinomial(a, n).logpmf(counts) - orders


X = tables()["t"]["x"]
CLOSED_FORMS = {
    "regression": (
        spec("a: Normal(0, 1); b: Normal(0, 0.5)", "y: Normal(a + b * x, 2)"),
        _normal_evidence(1 + 0.25 * np.outer(X, X)),
    ),
    "hierarchy": (spec("a: Normal(0, 1); u[one]: Normal(a, 1)", "y: Normal(u[1], 2)"), _normal_evidence(2)),
    "coin": (spec("p: Beta(2, 2)", "hit: Bernoulli(p)"), _sequence_evidence("hit", [2, 2])),
    "die": (spec("p[k]: Dirichlet(2)", "pick: Categorical(p)"), _sequence_evidence("pick", [2, 2, 2])),
    "funnel": (spec("s: LogNormal(0, 0.3); u: Normal(0, s)"), 0),
    "angle": (spec("u: VonMises(3, 2)"), 0),
    "ordered": (spec("u[side]: Ordered(Normal(0, 1))"), 0),
    "correlation": (spec("R[side, side]: LKJ(2)"), 0),
    "zero sum": (spec("u[k]: ZeroSumNormal(1)"), 0),
}


@pytest.mark.parametrize("passes", [PLAIN, OPTIMIZING], ids=["plain", "optimizing"])
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_integral_is_the_evidence(name, passes):
    text, evidence = CLOSED_FORMS[name]
    model = randomly_weighted(rewrite(model_of(text), passes), np.random.default_rng(1))
    space = FlatSpace(model)
    reach = 4 if notes(model, "encircle") else 14
    axis, step = np.linspace(-reach, reach, 281, retstep=True)
    points = np.stack(np.meshgrid(*[axis] * space.size), axis=-1).reshape(-1, space.size)
    integral = np.nansum(np.exp(space.log_density(points) - evidence)) * step**space.size
    assert integral == pytest.approx(1, abs=1e-4)
