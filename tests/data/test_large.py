import numpy as np
import pytest
from numpy.testing import assert_array_equal

from specc.errors import DataError


def test_many_rows(read):
    x = np.random.default_rng(1).normal(size=120_000)
    lines = [f"g{i % 7},{value!r},{value!r}" for i, value in enumerate(x.tolist())]
    lines[-2] = "g0,NA,oops"
    table = read("g,x,y\n" + "\n".join(lines))
    x[-2] = np.nan
    assert_array_equal(table.numbers("x"), x)
    assert table.labels("g").codes[:9].tolist() == [0, 1, 2, 3, 4, 5, 6, 0, 1]
    with pytest.raises(DataError, match="line 120000"):
        table.numbers("y")


def test_whole_numbers_and_labels_keep_their_meaning_from_batch_to_batch(read, monkeypatch):
    monkeypatch.setattr("specc.data.large._BLOCK_BYTES", 200)
    counts = np.random.default_rng(2).integers(0, 40, 500).astype(float)
    cells = [f"{count:g}" for count in counts]
    cells[300], counts[300], cells[400], counts[400] = " NA ", np.nan, "2.5", 2.5
    table = read("n,g\n" + "".join(f"{cell},g{cell.strip()}\n" for cell in cells) + " ,\n")
    assert_array_equal(table.numbers("n"), counts)
    assert table.labels("g").cells().tolist() == [f"g{cell.strip()}" for cell in cells]
