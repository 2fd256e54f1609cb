import numpy as np
import pytest
from scipy import stats

from specc.backends.variational import Gaussian

RNG = np.random.default_rng(0)
MEAN, SD, FACTOR = RNG.normal(size=4), RNG.uniform(0.5, 2, 4), RNG.normal(size=(4, 2))
COVARIANCE = np.diag(SD**2) + FACTOR @ FACTOR.T


@pytest.mark.parametrize(
    ("gaussian", "covariance"),
    [
        (Gaussian(MEAN, SD), np.diag(SD**2)),
        (Gaussian(MEAN, SD, FACTOR), COVARIANCE),
        (Gaussian(MEAN, np.linalg.cholesky(COVARIANCE)), COVARIANCE),
    ],
    ids=["meanfield", "lowrank", "fullrank"],
)
def test_draws_and_their_density(gaussian, covariance):
    points, log_density = gaussian.draw(np.random.default_rng(1), 50_000)
    np.testing.assert_allclose(log_density, stats.multivariate_normal(MEAN, covariance).logpdf(points))
    np.testing.assert_allclose(np.cov(points.T), covariance, atol=0.1)
    np.testing.assert_allclose(gaussian.sd**2, np.diag(covariance))
