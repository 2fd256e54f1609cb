import numpy as np
import pytest

import specc
from specc.passes.anchor import anchor
from tests.passes.models import SPECS, model_of, notes, spec


@pytest.mark.parametrize("name", ["hazards", "stratified hazards"])
def test_the_intercept_of_a_cox_model_is_anchored(name):
    assert "`a`" in notes(anchor(model_of(SPECS[name])), "anchor")


@pytest.mark.parametrize(
    "priors",
    [
        "a: HalfNormal(1); base[time]: Dirichlet(2)",
        "a: Normal(0, 1); base[time]: Gamma(2, exp(a))",
    ],
)
def test_a_bounded_intercept_or_a_parent_of_the_weights_is_left(priors):
    model = model_of(spec(priors, "pos: Cox(a, base)"))
    assert anchor(model) is model


@pytest.mark.parametrize("formula", ["time ~ x", "time | bhaz(gr=arm) ~ x + arm"])
def test_a_long_tail_of_times_needs_no_retry(formula):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    table = {"x": x, "time": rng.weibull(1.5, x.size) * np.exp(-x + rng.normal(0, 0.5, x.size))}
    fit = specc.init(table | {"arm": np.resize(["a", "b"], x.size)}, formula, family="cox").fit(
        seed=1, retries=0, quiet=True
    )
    assert fit.diagnostics.ok
