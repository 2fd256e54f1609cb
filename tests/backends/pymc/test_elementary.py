import numba
import numpy as np
import pytest
from scipy import special

from specc.backends.pymc import elementary

RNG = np.random.default_rng(0)
SIZES = np.concatenate(
    [10.0 ** RNG.uniform(-320, 308, 3000), RNG.uniform(0, 760, 3000), RNG.uniform(0, 2, 3000)]
)
POINTS = np.concatenate([SIZES, -SIZES, [0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 709.78, 709.79]])


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("exp", np.exp),
        ("log", np.log),
        ("log1p", np.log1p),
        ("softplus", lambda x: np.logaddexp(0, x)),
        ("sigmoid", special.expit),
    ],
)
def test_it_matches_the_c_library_over_all_of_float64(name, truth):
    function = getattr(elementary, name)
    loop = numba.njit(lambda points: np.array([function(x) for x in points]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(loop(POINTS), truth(POINTS), rtol=1e-15, atol=1e-307)
