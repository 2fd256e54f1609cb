import numpy as np
from numpy.testing import assert_allclose

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Data
from specc.ir.rows import RowSelector, row_sources
from specc.ir.traverse import walk

ROW = Dim.counted("row", 4)
X = build.data("x", (ROW,), [1, 2, 4, 8])
RUNNING = build.along("cumsum", X, ROW)


def test_a_selection_reaches_the_data():
    chosen = RowSelector(ROW, np.array([3, 1]))(2 * X + 1)
    assert chosen.dims[0].labels.tolist() == [4, 2]
    assert [node.values.tolist() for node in walk([chosen]) if isinstance(node, Data)] == [[8, 2]]


def test_what_ties_rows_together_still_sees_them_all():
    chosen = RowSelector(ROW, np.array([3, 1]))(RUNNING + X / build.total(X, (ROW,)))
    assert_allclose(constant(chosen), [15 + 8 / 15, 3 + 2 / 15])


def test_rows_enter_at_data_and_at_what_ties_them():
    assert row_sources([2 * RUNNING + X], ROW) == [RUNNING, X]
