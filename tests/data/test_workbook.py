import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from specc.data import read_table
from specc.errors import DataError
from specc.spec import TableSpec
from tests.data.helpers import labels


def test_workbook(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active.title = "Notes"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    rows = [[], ["Survey"], ["id", "day", "x", "ok"], ["007", datetime.date(2024, 1, 5), 1.234, True], []]
    for row in [*rows, [7, datetime.datetime(2024, 1, 6), "2,5", None]]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    table = read_table(TableSpec(name="t", file="t.xlsx", sheet="Data", decimal=","), tmp_path)
    assert (labels(table, "id"), labels(table, "day")) == (["007", "7"], ["2024-01-05", "2024-01-06"])
    assert_array_equal([table.numbers("x"), table.numbers("ok")], [[1.234, 2.5], [1, np.nan]])
    assert table.place(rows=[0, 1]) == "t.xlsx, rows 4 and 6" and "Survey" in table.messages[0]
    for sheet, expected in [(None, "several sheets: `Notes` and `Data`"), ("data", "did you mean `Data`")]:
        with pytest.raises(DataError, match=expected):
            read_table(TableSpec(name="t", file="t.xlsx", sheet=sheet), tmp_path)


def test_a_formulas_error_is_not_an_empty_cell(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in [["x", "g", "unused"], [1, "a", "#NUM!"], ["#DIV/0!", "#REF!", None], ["#N/A", "b", 1]]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(TableSpec(name="t", file="t.xlsx"), tmp_path)
    with pytest.raises(DataError, match=r"(?s)`#DIV/0!` is not a number.*row 3"):
        table.numbers("x")
    with pytest.raises(DataError, match=r"(?s)`#REF!` is a spreadsheet's error.*row 3"):
        labels(table, "g")
    table = read_table(TableSpec(name="t", file="t.xlsx", na=("#DIV/0!",)), tmp_path)
    assert_array_equal(table.numbers("x"), [1, np.nan, np.nan])
