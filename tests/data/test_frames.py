import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from specc.data import load_table, save_table
from specc.errors import DataError
from tests.data.helpers import PLAIN, assert_plain, supply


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


@pytest.mark.parametrize("source", SOURCES)
def test_frames_read_like_plain_lists(source, tmp_path):
    table = supply(SOURCES[source]())
    assert_plain(pickle.loads(pickle.dumps(table)))
    save_table(table, tmp_path / "t.parquet")
    assert_plain(load_table(tmp_path / "t.parquet"))


def test_later_changes_to_a_frame_do_not_reach_the_table():
    frame, array = pd.DataFrame({"x": [1.0, 2.0]}), np.array([1.0, 2.0])
    tables = supply(frame), supply({"x": array})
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
        supply(supplied)
