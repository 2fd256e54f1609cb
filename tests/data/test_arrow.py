import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow.parquet import write_table

from specc.data import load_table, save_table
from specc.errors import DataError
from tests.data.helpers import PLAIN, assert_plain, supply


def test_parquet(tmp_path):
    write_table(pa.table({**PLAIN, "nested": [[1], [], None]}), tmp_path / "t.parquet", row_group_size=2)
    table = supply(tmp_path / "t.parquet")
    assert_plain(table)
    with pytest.raises(DataError, match="column `nested`"):
        table.numbers("nested")
    with pytest.raises(DataError, match="not a table that specc saved"):
        load_table(tmp_path / "t.parquet")


def test_float32_reads_as_its_csv_would(tmp_path):
    doses = [0.1, 0.2, np.nan, 1.7e-9, 123456.7]
    frame = pd.DataFrame({"x": np.array(doses, np.float32), "nullable": pd.array(doses, "Float32")})
    frame.to_parquet(tmp_path / "t.parquet")
    save_table(supply(frame), tmp_path / "saved.parquet")
    for table in (supply(frame), supply(tmp_path / "t.parquet"), load_table(tmp_path / "saved.parquet")):
        assert_array_equal([table.numbers("x"), table.numbers("nullable")], [doses, doses])


def test_a_named_range_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"y": [1, 2, 3]}, pd.RangeIndex(2000, 2015, 5, name="year"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert supply(tmp_path / "t.parquet").numbers("year").tolist() == [2000, 2005, 2010]
    assert supply(pa.table(frame.rename_axis(None))).names == ("y",)
    assert supply(pa.table(frame).slice(1)).names == ("y",)


def test_a_parquet_column_is_decoded_only_when_it_is_used(tmp_path):
    path = tmp_path / "t.parquet"
    write_table(pa.table({"damaged": [1.5], "a.b": [3.5], "a": [{"b": 1}]}), path)
    path.write_bytes(b"PAR1" + bytes(20) + path.read_bytes()[24:])
    table = supply(path)
    path.unlink()
    assert table.numbers("a.b").tolist() == [3.5]
    with pytest.raises(DataError, match="it is damaged"):
        table.numbers("damaged")
