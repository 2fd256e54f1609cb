"""Long `MvNormal` vectors under Normal noise, against SciPy's density and dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from specc.evaluate.space import FlatSpace
from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.passes import covariances, regression, tile
from specc.passes.constrain import constrain
from specc.passes.covariances import integrate_covariances
from specc.passes.detach import detach
from specc.passes.pipeline import rewrite
from tests.executor.small_models import BACKENDS, build
from tests.passes.exactness import both_densities

RNG, SIZE = np.random.default_rng(0), 7
PLACES, AT = RNG.uniform(0, 3, SIZE), np.array([0, 1, 1, 2, 4, 4, 5, 6, 6])
X, ERROR, Y = (
    RNG.normal(size=9),
    RNG.uniform(0.5, 2, 9),
    np.where(np.arange(9) == 3, np.nan, RNG.normal(size=9)),
)
DISTANCES = np.abs(PLACES[:, None] - PLACES)
KNOWN = f"s ** 2 * {np.exp(-DISTANCES).tolist()}"
COVARIANCES = {
    KNOWN: lambda s: s**2 * np.exp(-DISTANCES),
    f"exp({(-DISTANCES).tolist()} / s)": lambda s: np.exp(-DISTANCES / s),
}


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(covariances, "WIDE", 1)
    monkeypatch.setattr(covariances, "_LEAST_POINTS", 1)
    monkeypatch.setattr(regression, "WIDE", 1)
    monkeypatch.setattr(tile, "_LEAST_ROWS", 1)


def model_of(cov, likelihood="Normal(x * u[at], sd * error)"):
    priors = {"s": "HalfNormal(1)", "sd": "HalfNormal(1)", "u[point]": f"MvNormal(s, {cov})"}
    return build(
        priors,
        {"y": likelihood},
        {"at": AT + 1, "x": X, "error": ERROR, "y": np.where(np.isnan(Y), None, Y)},
        coords={"point": SIZE},
    )


def truth(cov, s, sd):
    """The log density of s and sd, and the conditional mean and covariance of u."""
    seen, prior = ~np.isnan(Y), COVARIANCES[cov](s)
    design = (X[:, None] * np.eye(SIZE)[AT])[seen]
    total, residual = design @ prior @ design.T + np.diag(sd * ERROR[seen]) ** 2, Y[seen] - s * X[seen]
    density = stats.multivariate_normal(cov=total).logpdf(residual) + stats.halfnorm.logpdf([s, sd]).sum()
    gain = prior @ design.T @ np.linalg.inv(total)
    return density, s + gain @ residual, prior - gain @ design @ prior


@pytest.mark.parametrize("cov", COVARIANCES, ids=["known", "process"])
def test_the_marginal_density_and_the_conditional_are_exact(cov):
    model, point = rewrite(model_of(cov)), np.log([[0.8, 0.6]])
    density, mean, covariance = truth(cov, 0.8, 0.6)
    assert FlatSpace(model).log_density(point)[0] == pytest.approx(density + point.sum())

    space = FlatSpace(replace(model, priors=(*model.priors, *model.innovations), innovations=()))
    units = np.vstack([np.zeros(space.size - 2), np.eye(space.size - 2)])
    u = space.variables(["u"], np.hstack([point.repeat(len(units), axis=0), units]))["u"]
    assert u[0] == pytest.approx(mean)
    assert (u[1:] - u[0]).T @ (u[1:] - u[0]) == pytest.approx(covariance)


@pytest.mark.parametrize(
    "likelihood", ["Normal(u[at] ** 2, sd)", "Normal(u[at], exp(u[at]))", "Cauchy(u[at], sd)"]
)
def test_what_is_not_linear_and_normal_is_not_integrated(likelihood):
    for written in (model_of(cov, likelihood) for cov in COVARIANCES):
        found, expected = both_densities(written, model := rewrite(written), np.random.default_rng(0))
        assert found == pytest.approx(expected) and not model.innovations


def test_the_noise_does_not_mend_a_matrix_that_is_no_covariance():
    model = model_of(f"{np.exp(-DISTANCES).tolist()} - s", "Normal(u[at], 9 + sd)")
    space = FlatSpace(constrain(detach(integrate_covariances(model))))
    assert np.isfinite(space.log_density(np.log([[0.01, 1], [0.9, 1]]))).tolist() == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_fit_agrees_with_quadrature(backend):
    cov, grid = list(COVARIANCES)[1], np.linspace(0.04, 3.96, 50)
    densities, means, _ = zip(*(truth(cov, s, sd) for s in grid for sd in grid), strict=True)
    u = fit(model_of(cov), Settings(seed=1, backend=backend)).draws["u"].reshape(-1, SIZE)
    expected = np.average(means, axis=0, weights=np.exp(densities))
    assert (u.mean(axis=0) - expected) / u.std(axis=0) == pytest.approx(0, abs=0.1)
