import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow.parquet import write_table

from specc.data import Labels, Table, load_table, read_table, save_table
from specc.errors import DataError
from specc.spec import TableSpec, parse_spec

BIG = 2**53 + 1
PLAIN = {
    "id": [BIG, None, 7],
    "x": [0.5, None, 3.0],
    "g": ["b", None, "None"],
    "ok": [True, None, False],
    "day": [datetime.datetime(2024, 1, 5), None, datetime.datetime(2024, 1, 6, 12, 30)],
}


def read(supplied, **keys):
    return read_table(TableSpec(name="t", **keys), ".", supplied)


def labels(table, name):
    return table.labels(name).cells().tolist()


def nullable_frame():
    types = {"id": "Int64", "x": "Float64", "g": "category", "ok": "boolean", "day": "datetime64[ns]"}
    frame = pd.DataFrame({name: pd.Series(PLAIN[name], dtype=dtype) for name, dtype in types.items()})
    return frame.set_axis([2, 0, 1])


SOURCES = {
    "dict": lambda: PLAIN,
    "nullable": nullable_frame,
    "objects": lambda: pd.DataFrame(PLAIN, dtype=object),
    "index": lambda: nullable_frame().set_index("id"),
    "strided": lambda: nullable_frame().iloc[[2, 2, 1, 1, 0]].iloc[::-2],
    "series": lambda: dict(nullable_frame().items()),
    "polars": lambda: pl.DataFrame(PLAIN),
    "polars, sliced": lambda: pl.concat([pl.DataFrame(PLAIN)] * 2).cast({"g": pl.Categorical})[3:].lazy(),
    "polars series": lambda: pl.DataFrame(PLAIN).to_dict(),
    "arrow": lambda: pa.concat_tables([pa.table(PLAIN)] * 2).combine_chunks().slice(3),
}


def assert_plain(table):
    assert labels(table, "id") == [str(BIG), "", "7"]
    assert_array_equal([table.numbers("x"), table.numbers("ok")], [[0.5, np.nan, 3], [1, np.nan, 0]])
    assert (labels(table, "x"), labels(table, "g")) == (["0.5", "", "3"], ["b", "", "None"])
    assert labels(table, "day") == ["2024-01-05", "", "2024-01-06 12:30:00"]
    assert table.row_numbers.tolist() == [1, 2, 3]


@pytest.mark.parametrize("source", SOURCES)
def test_frames_read_like_plain_lists(source, tmp_path):
    table = read(SOURCES[source]())
    assert_plain(pickle.loads(pickle.dumps(table)))
    save_table(table, tmp_path / "t.parquet")
    assert_plain(load_table(tmp_path / "t.parquet"))


def test_parquet(tmp_path):
    write_table(pa.table({**PLAIN, "nested": [[1], [], None]}), tmp_path / "t.parquet", row_group_size=2)
    table = read(tmp_path / "t.parquet")
    assert_plain(table)
    with pytest.raises(DataError, match="column `nested`"):
        table.numbers("nested")
    with pytest.raises(DataError, match="not a table that specc saved"):
        load_table(tmp_path / "t.parquet")


def test_inline_values():
    spec = parse_spec("data: {t: {values: {id: [007, 7, NO], x: [1e-3, null, TRUE]}}}")
    table = read_table(spec.tables["t"], ".")
    assert labels(table, "id") == ["007", "7", "NO"]
    assert_array_equal(table.numbers("x"), [0.001, np.nan, 1])


def test_later_changes_to_a_frame_do_not_reach_the_table():
    frame, array = pd.DataFrame({"x": [1.0, 2.0]}), np.array([1.0, 2.0])
    tables = read(frame), read({"x": array})
    frame.loc[0, "x"] = array[0] = 9
    assert [table.numbers("x").tolist() for table in tables] == [[1, 2], [1, 2]]
    assert not tables[0].numbers("x").flags.writeable


@pytest.mark.parametrize(
    ("supplied", "expected"),
    [
        (3, "`int` is not a table"),
        ({"x": 3}, "not a list of cells"),
        ({"x": [1], "y": [1, 2]}, "differ in length"),
    ],
)
def test_what_is_not_a_table(supplied, expected):
    with pytest.raises(DataError, match=expected):
        read(supplied)


def test_with_column():
    table = Table.from_arrays({"x": np.array([0.1, 2], dtype=np.float32)})
    wider = table.with_column("g", "NA").with_column("h", Labels.of(["a", ""])).with_column("x", "2.5")
    assert (labels(wider, "g"), labels(wider, "h")) == (["NA", "NA"], ["a", ""])
    assert (wider.numbers("x").tolist(), labels(table, "x")) == ([2.5, 2.5], ["0.1", "2"])
    assert wider.holds_numbers("x") and not wider.holds_numbers("h")


def test_joined_rows_keep_their_own_conventions(tmp_path):
    first = read({"x": ["1,5", "2,5"], "g": ["1", "2"], "only": [1, 2]}, decimal=",")
    joined = first.concat(read({"x": ["3.5", "bad"], "g": ["2.0", "3"]}))
    assert labels(joined, "g") == ["1", "2", "2", "3"]
    assert_array_equal(joined.numbers("only"), [1, 2, np.nan, np.nan])
    with pytest.raises(DataError, match="column `x`, row 2"):
        joined.numbers("x")
    chosen = joined.select([2, 1, 0])
    save_table(chosen, tmp_path / "t.parquet")
    for table in (chosen, load_table(tmp_path / "t.parquet")):
        assert (table.numbers("x").tolist(), table.row_numbers.tolist()) == ([3.5, 2.5, 1.5], [3, 2, 1])
