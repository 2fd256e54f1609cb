import numpy as np

from specc.ir.dims import Dim, align, element_name, union, without

ROW, TERM = Dim.counted("row", 2), Dim("term", np.array(["a", "b", "c"], dtype=object))


def test_dims_of_one_name_and_size_still_differ():
    other = Dim.counted("row", 2)
    assert union([(ROW, TERM), (other, ROW)]) == (ROW, TERM, other)
    assert without((ROW, other), ROW) == (other,)


def test_a_dim_has_one_twin():
    assert TERM.twin is TERM.twin and TERM.twin.twin_of is TERM
    assert TERM.twin.labels.tolist() == ["a", "b", "c"]


def test_values_line_up_by_dim_behind_their_draws():
    values = np.arange(24).reshape(4, 2, 3)
    aligned = align(values, (ROW, TERM), (TERM, TERM.twin, ROW))
    np.testing.assert_array_equal(aligned, np.einsum("drt->dtr", values)[:, :, None])


def test_elements_are_named_in_row_major_order():
    assert [element_name("b", (ROW, TERM), at) for at in (2, 3)] == ["b[1, c]", "b[2, a]"]
    assert element_name("sigma", (), 0) == "sigma"
