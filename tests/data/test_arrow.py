import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from specc.data import load_table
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
