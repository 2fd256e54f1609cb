import numpy as np
import pytest

from specc.analysis.sensitivity import sensitivity, top_level_priors
from specc.errors import SpecError
from tests.analysis.draws import with_draws
from tests.fits import lowered, made_up

MEAN = "name: m\ndata:\n  rows: {{}}\npriors:\n  mu: {}\nlikelihoods:\n  y: Normal(mu, 1)\n"


def exact(prior_sd, y, prior=None):
    """Draws from the conjugate posterior of a mean."""
    precision = prior_sd**-2 + len(y)
    mu = np.random.default_rng(0).normal(np.sum(y) / precision, precision**-0.5, (4, 1_000))
    fitted = with_draws(MEAN.format(prior or f"Normal(0, {prior_sd})"), {"rows": {"y": y}}, mu=mu)
    return sensitivity(fitted, mu[..., None])


@pytest.mark.parametrize(
    ("prior_sd", "y", "diagnosis"),
    [
        (10, [1.0] * 20, None),
        (0.2, [3.0] * 20, "priors and data may conflict"),
        (0.05, [0.0, 0.1], "the priors decide"),
    ],
)
def test_the_diagnosis_of_a_conjugate_model(prior_sd, y, diagnosis):
    assert exact(prior_sd, y).diagnosis(0) == diagnosis


def test_a_prior_and_a_likelihood_of_the_same_shape_weigh_the_same():
    found = exact(0.5, [0.0] * 4)
    assert found.prior == pytest.approx(found.likelihood, rel=1e-3)


def test_a_large_log_likelihood_does_not_underflow():
    assert exact(1e4, [-2e3, 2e3]).likelihood == pytest.approx(exact(1e4, [-1.0, 1.0]).likelihood, rel=1e-3)


@pytest.mark.parametrize("prior", ["Flat()", "Uniform(-100, 100)"])
def test_flat_priors_cannot_be_scaled(prior):
    with pytest.raises(SpecError, match="flat"):
        exact(1e3, [1.0, 2.0], prior)


def test_only_top_level_priors_are_scaled():
    spec = """\
name: m
data:
  rows:
    values: {g: [a, b, c, a], x: [1, 2, 3, 4], y: [1, 2, 3, 4]}
priors:
  tau: HalfNormal(1)
  centred[g]: Normal(0, tau)
  z[g]: Normal(0, 1)
  slope[g]: Normal(0, 1)
  sparse[g]: Horseshoe(tau)
likelihoods:
  y: Normal(centred[g] + tau * z[g] + slope[g] * x + sparse[g], 1)
"""
    assert {each.name for each in top_level_priors(made_up(lowered(spec)))} == {"tau", "slope"}
