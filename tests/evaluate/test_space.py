import numpy as np
from numpy.testing import assert_allclose

from specc.evaluate.space import FlatSpace
from tests.evaluate.bounded_model import (
    DRAWS,
    EXPECTED,
    MODEL,
    POINTS,
    fraction,
    loss,
    top,
)


def test_the_flat_space_maps_into_bounds_that_depend_on_other_priors():
    space = FlatSpace(MODEL)
    for name, values in space.variables(list(DRAWS), POINTS).items():
        assert_allclose(values, DRAWS[name])
    jacobian = np.log(top * -loss) + np.log(top[:, None] * fraction * (1 - fraction)).sum(axis=1)
    assert_allclose(space.log_density(POINTS), EXPECTED + jacobian)
