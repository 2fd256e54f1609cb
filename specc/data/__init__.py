"""Tables and labels.

- `read_table(table_spec, folder, supplied=None) -> Table` reads a file, inline values, or what `supplied` gives: a
  path, a pandas or polars frame, a dict of columns or a `Table`. It applies none of `where`, `missing` or `columns`.
- `save_table(table, path, columns)` and `load_table(path)` keep columns in a run folder, as Parquet.
"""

from specc.data.labels import (
    Labels,
    distinct_labels,
    label_array,
    label_numbers,
    positions,
    sort_labels,
)
from specc.data.reader import read_table
from specc.data.store import load_table, save_table
from specc.data.table import Table

__all__ = [
    "Labels",
    "Table",
    "distinct_labels",
    "label_array",
    "label_numbers",
    "load_table",
    "positions",
    "read_table",
    "save_table",
    "sort_labels",
]
