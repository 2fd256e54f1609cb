"""Tables, read from files and frames and kept in run folders, and their labels."""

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
