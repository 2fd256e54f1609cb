import datetime

import numpy as np
from numpy.testing import assert_array_equal

from specc.data import read_table
from specc.spec import TableSpec

BIG = 2**53 + 1
PLAIN = {
    "id": [BIG, None, 7],
    "x": [0.5, None, 3.0],
    "g": ["b", None, "None"],
    "ok": [True, None, False],
    "day": [datetime.datetime(2024, 1, 5), None, datetime.datetime(2024, 1, 6, 12, 30)],
}


def supply(supplied, **keys):
    return read_table(TableSpec(name="t", **keys), ".", supplied)


def labels(table, name):
    return table.labels(name).cells().tolist()


def assert_plain(table):
    assert labels(table, "id") == [str(BIG), "", "7"]
    assert_array_equal([table.numbers("x"), table.numbers("ok")], [[0.5, np.nan, 3], [1, np.nan, 0]])
    assert (labels(table, "x"), labels(table, "g")) == (["0.5", "", "3"], ["b", "", "None"])
    assert labels(table, "day") == ["2024-01-05", "", "2024-01-06 12:30:00"]
    assert table.row_numbers.tolist() == [1, 2, 3]


CLEAN = "id,site,x\n007,Köln,1.5\n7,東京,-2\n8,New York,1234.25\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(table):
    assert table.names == ("id", "site", "x")
    assert labels(table, "id") == ["007", "7", "8"]
    assert labels(table, "site") == ["Köln", "東京", "New York"]
    assert table.numbers("x").tolist() == [1.5, -2, 1234.25]
    assert table.row_numbers.tolist() == [1, 2, 3]
