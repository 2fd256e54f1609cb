import numpy as np
import pytest
from scipy import stats

from specc.stats.grid import TOLERANCE, Grid

SHARES = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
NO_HINTS = np.empty(0)


@pytest.mark.parametrize(
    "dist",
    [
        stats.norm(),
        stats.norm(17.123, 1e-5),
        stats.loggamma(0.5),
        stats.laplace(0.3, 0.01),
        stats.expon(0.123),
        stats.uniform(0.01, 2),
    ],
    ids=["normal", "narrow", "skewed", "kink", "edge", "two edges"],
)
def test_the_mass_and_the_quantiles_are_within_the_tolerance(dist):
    grid = Grid.of(lambda x: dist.logpdf(x) - 1234, NO_HINTS)
    assert grid.log_mass == pytest.approx(-1234, abs=TOLERANCE)
    found = grid.quantiles(SHARES)
    np.testing.assert_allclose(dist.cdf(found), SHARES, rtol=2 * TOLERANCE)
    np.testing.assert_allclose(dist.sf(found), 1 - SHARES, rtol=2 * TOLERANCE)


def mixture(first, second):
    return lambda x: np.logaddexp(first.logpdf(x) + np.log(0.3), second.logpdf(x) + np.log(0.7))


def test_two_narrow_modes_get_their_shares():
    grid = Grid.of(mixture(stats.norm(-3.01, 1e-3), stats.norm(8.2, 1e-2)), NO_HINTS)
    np.testing.assert_allclose(grid.quantiles(np.array([0.15, 0.65])), [-3.01, 8.2], atol=1e-6)


def test_a_hint_shows_a_spike_on_a_floor():
    density = mixture(stats.norm(0.777, 1e-5), stats.norm())
    assert Grid.of(density, np.array([0.77701])).log_mass == pytest.approx(0, abs=TOLERANCE)


@pytest.mark.parametrize(
    "density",
    [
        stats.cauchy.logpdf,
        lambda x: np.logaddexp(-(x**2), -500),
        stats.norm(1000).logpdf,
        lambda x: np.sin(1e6 * x) - x**2,
        lambda x: np.full_like(x, np.nan),
    ],
    ids=["heavy", "improper far below the peak", "beyond the grid", "rough", "undefined"],
)
def test_what_the_grid_cannot_hold_is_refused(density):
    assert Grid.of(density, NO_HINTS) is None
