"""A table's columns in a run folder: Parquet, with cells as typed, so that they read the same when loaded."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from specc.data.cells import BadCells, Conventions
from specc.data.column import lazy_column
from specc.data.table import Table
from specc.errors import DataError

_KEY = b"specc"
_ROWS = ("specc row number", "specc line")  # the first two columns, read by position


def save_table(table: Table, path: str | os.PathLike[str], columns: Iterable[str] | None = None) -> None:
    """Write `columns` (by default all) in file order, with the rows' numbers and lines."""
    import pyarrow as pa
    from pyarrow.parquet import write_table

    from specc.data.arrow import to_arrow

    chosen = set(table.names if columns is None else columns)
    names = [name for name in table.names if name in chosen]
    arrays, conventions = [to_arrow(table.row_numbers), to_arrow(table.lines)], []
    for name in names:
        with table.reading(name) as column:
            content, rules = column.stored()
        arrays.append(to_arrow(content))
        conventions.append(asdict(rules))
    about = {"origin": table.origin, "unit": table.unit, "messages": table.messages, "columns": conventions}
    stored = pa.Table.from_arrays(arrays, names=[*_ROWS, *names], metadata={_KEY: json.dumps(about)})
    as_text = [field.name for field in stored.schema if pa.types.is_dictionary(field.type)]
    deltas = dict.fromkeys(_ROWS, "DELTA_BINARY_PACKED")  # as they mostly rise by 1
    with Path(path).open("wb") as file:
        write_table(stored, file, use_dictionary=as_text, column_encoding=deltas, write_statistics=False)


def load_table(path: str | os.PathLike[str]) -> Table:
    """What `save_table` wrote."""
    from specc.data.arrow import arrow_content, read_parquet

    schema, _, read = read_parquet(Path(path), str(path))
    stored = list(map(read, range(len(schema))))
    try:
        about = json.loads(schema.metadata[_KEY])
        row_numbers, lines = (arrow_content(cells).astype("int64") for cells in stored[:2])  # type: ignore[union-attr]
        saved = zip(schema.names[2:], stored[2:], about["columns"], strict=True)
        columns = {
            name: lazy_column(len(cells), partial(arrow_content, cells, kind="typed"), _conventions(rules))
            for name, cells, rules in saved
        }
        messages = tuple(map(str, about["messages"]))
        return Table(str(about["origin"]), columns, row_numbers, lines, str(about["unit"]), messages)
    except (AttributeError, BadCells, KeyError, TypeError, ValueError):
        raise DataError("this is not a table that specc saved", str(path), "fit the model again") from None


def _conventions(saved: dict[str, Any]) -> Conventions:
    if saved["decimal"] not in (None, ".", ",") or saved["dates"] not in (None, "dmy", "mdy", "text"):
        raise ValueError(saved)
    na = None if saved["na"] is None else tuple(map(str, saved["na"]))
    return Conventions(**{"normalise": False, **saved, "na": na})
