import numpy as np
import pytest

from specc.passes.ranges import Ranges
from tests.passes.models import model_of, spec

PRIORS = "a: Flat(); s: HalfFlat(); p: Beta(2, 2)"


@pytest.mark.parametrize(
    ("expression", "bounds"),
    [
        ("0.25 + 0.75 * inv_logit(a)", (0.25, 1)),
        ("1 - p", (0, 1)),
        ("-s", (-np.inf, 0)),
        ("s * z + a ** 2", (0, np.inf)),
        ("p * x", (-1, 1)),
        ("maximum(a, 2)", (2, np.inf)),
        ("a * s", (-np.inf, np.inf)),
    ],
)
def test_ranges(expression, bounds):
    model = model_of(spec(PRIORS, "", f"d: {expression}"))
    assert Ranges(model)(model.variables()["d"]) == bounds
