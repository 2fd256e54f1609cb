"""A latent signal that the data hardly tell from the noise, against quadrature on its dense covariance."""

import numpy as np
import pytest

from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.passes.pipeline import rewrite
from tests.executor.small_models import build
from tests.passes.exactness import both_densities

SIZE = 30
TIMES = np.arange(SIZE)
LAGS = abs(TIMES - TIMES[:, None])
KINSHIP = (0.5 * (TIMES[:, None] // 2 == TIMES // 2) + 0.5 * np.eye(SIZE)).tolist()
RNG = np.random.default_rng(0)
Y, X = RNG.normal(size=SIZE) * 0.7, RNG.uniform(0.5, 2, SIZE)
AR = {"rho": "Uniform(-1, 1)", "u[day]": "AR(rho, s)"}
EACH_ROW = {"u[day]": "Normal(0, s)"}
RELATED = {"u[day]": f"MvNormal(0, s ** 2 * {KINSHIP})"}


def model_of(priors, likelihood="Normal(a + u[at], sd)", at=TIMES):
    priors = {"a": "Normal(0, 5)", "s": "HalfNormal(1)", "sd": "HalfNormal(1)", **priors}
    return build(priors, {"y": likelihood}, {"at": at + 1, "x": X, "y": Y}, coords={"day": SIZE})


def is_shared(model):
    return any("total variance" in note.text for note in model.notes)


@pytest.mark.parametrize(
    "arguments",
    [
        (AR,),
        (AR | {"rho": "Beta(2, 2)"}, "Normal(a - 3 * x * u[at], 2 * sd / x)"),
        (AR | {"rho": "Uniform(0.2, 0.9)", "sd": "Exponential(1 / s)"},),
        ({"u[day]": "RandomWalk(1 / sqrt(s))"}, "Normal(u[at], sqrt(sd))"),
        (AR | {"rho": "Normal(0, 0.5)", "s": "Uniform(0, 2)", "sd": "Beta(2, 2)"},),
        (EACH_ROW, "Normal(a + x * u[at], sd)"),
        (RELATED,),
    ],
    ids=["AR", "loadings", "other priors", "precision", "bounds", "each row", "kinship"],
)
def test_it_is_a_change_of_variables(arguments):
    written = model_of(*arguments)
    model = rewrite(written)
    assert is_shared(model)
    found, expected = both_densities(written, model, np.random.default_rng(0))
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("priors", [AR, EACH_ROW, RELATED], ids=["AR", "each row", "kinship"])
def test_a_short_vector_is_sampled_where_the_noise_is_known_or_replicated(priors):
    assert not rewrite(model_of(priors, "Normal(a + u[at], x)")).integrated()
    if priors is not RELATED:
        assert not rewrite(model_of(priors, at=TIMES // 2)).integrated()


@pytest.mark.parametrize("noise", ["s", "s + sd", "1 + sd"])
def test_sds_that_are_no_powers_of_two_priors_stay_as_they_are(noise):
    assert not is_shared(rewrite(model_of(AR, f"Normal(a + u[at], {noise})")))


def quadrature(covariances):
    """The posterior's mass by covariance, `s` and `sd`, and the ends of the sds' cells."""
    ends = np.linspace(0, 1.6, 81)
    variances = (ends[1:] - ends[1] / 2) ** 2
    values, vectors = np.linalg.eigh(covariances)
    totals = values[:, None, None] * variances[:, None, None] + variances[:, None]
    y, ones = ((each @ vectors)[:, None, None] for each in (Y, np.ones(SIZE)))
    precision = (ones**2 / totals).sum(-1) + 5.0**-2
    squares = (y**2 / totals).sum(-1) - (y * ones / totals).sum(-1) ** 2 / precision
    squares += np.log(totals).sum(-1) + np.log(precision) + variances[:, None] + variances
    masses = np.exp((squares.min() - squares) / 2)
    return masses / masses.sum(), ends


@pytest.mark.parametrize(
    "backend", ["pymc", pytest.param("pyro", marks=[pytest.mark.pyro, pytest.mark.slow])]
)
@pytest.mark.parametrize("priors", [AR, EACH_ROW, RELATED], ids=["AR", "each row", "kinship"])
def test_a_first_attempt_reaches_both_ends_of_the_ridge(priors, backend):
    rhos = np.linspace(-0.98, 0.98, 50)[:, None, None]
    covariances = (
        rhos**LAGS / (1 - rhos**2) if priors is AR else [KINSHIP if priors is RELATED else LAGS == 0]
    )
    masses, ends = quadrature(np.array(covariances, dtype=float))
    result = fit(model_of(priors), Settings(backend=backend, seed=1, cores=1, retries=0))
    assert result.diagnostics.ok
    for name, marginal in (("s", masses.sum(axis=(0, 2))), ("sd", masses.sum(axis=(0, 1)))):
        levels = np.interp(result.draws[name], ends, np.r_[0, np.cumsum(marginal)])
        assert levels.mean() == pytest.approx(0.5, abs=0.02)
        assert [(levels < 0.025).mean(), (levels > 0.975).mean()] == pytest.approx([0.025] * 2, abs=0.011)
