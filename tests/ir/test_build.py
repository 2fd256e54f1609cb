import numpy as np
from numpy.testing import assert_allclose

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Dot

ROW, TERM = Dim.counted("row", 2), Dim.counted("term", 3)
VALUES = np.arange(6.0).reshape(2, 3)
X = build.data("X", (ROW, TERM), VALUES)


def test_a_total_counts_a_value_once_for_each_label_that_it_lacks():
    assert constant(build.total(X, (ROW, TERM, Dim.counted("other", 4)))) == 4 * VALUES.sum()


def test_a_product_is_a_matrix_product_only_where_one_dim_is_shared():
    by_term, by_both = build.dot(X, build.data("b", (TERM,), [1, 2, 3]), TERM), build.dot(X, X, TERM)
    assert isinstance(by_term, Dot) and not isinstance(by_both, Dot)
    assert_allclose([constant(by_term), constant(by_both)], [VALUES @ [1, 2, 3], (VALUES**2).sum(axis=1)])


def test_a_look_up_matches_a_shared_dim_element_by_element():
    taken = build.take(X, {TERM: build.positions("at", (ROW,), [2, 0])})
    assert taken.dims == (ROW,)
    assert_allclose(constant(taken), VALUES[[0, 1], [2, 0]])


def test_unflatten_undoes_flatten():
    cell = Dim.counted("cell", 6)
    flat = build.flatten(X, (TERM, ROW), cell)
    assert_allclose(constant(flat), VALUES.T.ravel())
    assert_allclose(constant(build.unflatten(flat, cell, (TERM, ROW))), VALUES.T)
