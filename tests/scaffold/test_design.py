import numpy as np
import pandas as pd
import pytest
from formulae import design_matrices

import specc
from specc.evaluate.space import FlatSpace
from tests.scaffold.helpers import FRAME, N, sections


def columns_of(formula):
    """The matrix that takes the priors to `mu`, found by setting one element at a time."""
    space = FlatSpace(specc.init(FRAME, formula).load().lowered.model)
    points = np.delete(np.eye(space.size), space.slices["sigma"], axis=0)
    return np.broadcast_to(space.variables(["mu"], points)["mu"].T, (N, len(points)))


@pytest.mark.parametrize(
    "terms",
    [
        *("1", "x + a", "x * a", "a * b", "a:b", "0 + a", "a + b - 1", "0 + a:b", "a / b", "a / x", "x:a"),
        *("a * b * x", "a:b + a:C(g)", "x * z - x", "(x + a + b) ** 2", "C(g) + np.log(z)", "0 + x"),
        *("scale(x) + I(x ** 2)", "poly(x, 3) * b", "{x / z} + center(z)", "x:z + x:a"),
    ],
)
def test_terms_span_what_the_formula_library_builds(terms):
    ours, theirs = columns_of(f"y ~ {terms}"), design_matrices(f"y ~ {terms}", FRAME).common.design_matrix
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_a_curve_far_from_zero_is_not_ruled_out():
    year = np.arange(1990, 2020)
    frame = pd.DataFrame({"year": year, "y": (year - 2005.0) ** 2})
    assert float(sections("y ~ year + I(year^2)", frame=frame)["priors"]["b_year"].split()[-1][:-1]) > 4010
