import pytest

from specc.data import load_table, save_table
from specc.errors import DataError
from tests.data.helpers import SEMICOLONS, assert_clean, labels


def test_a_saved_table_reads_the_same(read, tmp_path):
    save_table(read(SEMICOLONS), tmp_path / "all.parquet")
    assert_clean(load_table(tmp_path / "all.parquet"))
    table = read("Title\nu,g,x\n?,NA,1.5\n?,b,bad\n?,,2\n", na=()).select([2, 0])
    save_table(table, tmp_path / "some.parquet", ["x", "g"])
    loaded = load_table(tmp_path / "some.parquet")
    assert (loaded.names, labels(loaded, "g"), loaded.numbers("x").tolist()) == (
        ("g", "x"),
        ["", "NA"],
        [2, 1.5],
    )
    assert (loaded.row_numbers.tolist(), loaded.place(rows=[0])) == ([3, 1], "t.csv, line 5")
    (tmp_path / "some.parquet").write_bytes(b"PAR1")
    with pytest.raises(DataError, match="damaged"):
        load_table(tmp_path / "some.parquet")
