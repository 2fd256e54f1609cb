import numpy as np
from numpy.testing import assert_array_equal

from tests.data.helpers import labels


def test_missing_cells_and_truths(read):
    table = read("a,b\n1.5,true\nNA,FALSE\n,True\n-999.0,n/a\nnan,0\n", na=("-999",))
    assert_array_equal(table.numbers("a"), [1.5, *[np.nan] * 4])
    assert_array_equal(table.numbers("b"), [1, 0, 1, np.nan, 0])


def test_labels_are_spelled_as_typed(read):
    table = read("a,b\n1.1,9007199254740992\n1.10,9007199254740993\n")
    assert labels(table, "a") == ["1.1", "1.10"]
    assert labels(table, "b") == ["9007199254740992", "9007199254740993"]
