"""Tables of crossed values, for `--grid`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specc.data import Labels, Table
from specc.data.labels import spell_number
from specc.data.times import days_between
from specc.errors import SpecError, quoted
from specc.lower import FILE, Key, Lowered, find_column
from specc.lower.new_rows.merge import generated_keys
from specc.lower.new_rows.query import Grid
from specc.spec.fields import to_number

MOST_ROWS = 5_000_000
_FORMS = "write x=-5:5:100 for 100 even steps, x=1..10 for whole numbers, or a list such as x=a,b,c"


@dataclass(frozen=True, eq=False)
class Crossed:
    tables: Mapping[str, Table]  # what the model reads
    shown: Mapping[str, Table]  # the same rows, with the grid's columns from all tables
    grid: Grid
    source: str | None  # the given table that it is crossed with
    origin: np.ndarray  # the row of that table in each row


def cross(
    fit: Lowered, grid: Mapping[str, Any], given: Mapping[str, Table], link: bool, onto: Iterable[str] = ()
) -> Crossed:
    """Every combination, the last column changing fastest, for each row of a table that is `given` too.

    With `link`, rows that the grid adds to a keyed table are each met by a row of the tables that look it up.
    The tables `onto` get the grid's rows although it may have none of their columns.
    """
    axes = {text: axis_of(text, values) for text, values in grid.items()}
    columns = {text: file_column(fit, text) for text in axes}
    touched = list(dict.fromkeys([*(column.table for column in columns.values()), *onto]))
    source = next((table for table in touched if table in given), None)
    base = None if source is None else given[source]
    sizes = [base.size if base else 1, *map(len, axes.values())]
    _refuse_long(math.prod(sizes))
    rows = np.arange(math.prod(sizes))  # `np.indices` takes at most 64 sizes
    first, *places = (rows // math.prod(sizes[at + 1 :]) % size for at, size in enumerate(sizes))
    cells = {text: axes[text].take(at) for text, at in zip(axes, places, strict=True)}
    blank = Table.of("the grid", [], np.arange(1, len(first) + 1))
    start = base and replace(base.select(first), row_numbers=blank.row_numbers)
    tables = {table: start if start and given.get(table) is base else blank for table in touched}
    if clash := [table for table in touched if table in given and given[table] is not base]:
        message = f"the grid cannot be crossed with `{clash[0]}` too"
        raise SpecError(message, help="give one table with a grid")
    for text, column in columns.items():
        tables[column.table] = tables[column.table].with_column(column.name, cells[text])
    if link or len(touched) > 1:
        _link(fit, tables, blank, given)
    shown = start or blank
    for text, values in cells.items():
        shown = shown.with_column(columns[text].name if len(touched) == 1 else text, values)
    taken = dict(zip(columns.values(), places, strict=True))
    found = Grid(taken, frozenset(tables), base is not None)
    return Crossed(tables, dict.fromkeys(tables, shown), found, source, first)


def file_column(fit: Lowered, text: str) -> Key:
    if (column := find_column(fit, text)).entry != FILE:
        help = f"a grid is in the file's own columns: {quoted(fit.used[column.table], most=12)}"
        raise SpecError(f"the model reads no column `{text}` from a file", help=help)
    return column


def _key(fit: Lowered, table: str) -> str | None:
    key = fit.spec.tables[table].key
    return key.name if key else None


def _link(fit: Lowered, tables: dict[str, Table], blank: Table, given: Mapping[str, Table]) -> None:
    for table in list(tables):
        if (key := _key(fit, table)) is None or key in tables[table]:
            continue
        labels = generated_keys(blank)
        tables[table] = tables[table].with_column(key, labels)
        for other, used in fit.used.items():
            if key in used and _key(fit, other) != key and (other in tables or other not in given):
                tables[other] = tables.get(other, blank).with_column(key, labels)


def axis_of(name: str, values: Any) -> Labels:
    if isinstance(values, str):
        cells = _parse(name, values)
    elif isinstance(values, Iterable):
        cells = [spell(value) for value in values]
    else:
        cells = [spell(values)]
    if not cells or not all(cells):
        raise SpecError(f"the grid of `{name}` has an empty value", help=_FORMS)
    return Labels.of(cells)


def spell(value: Any) -> str:
    """A value from Python as the cell of a file."""
    is_number = isinstance(value, float | bool | np.floating | np.bool_)
    return spell_number(float(value)) if is_number else str(value)


def _parse(name: str, text: str) -> list[str]:
    parts = [part.strip() for part in text.split(".." if ".." in text else ":")]
    ends = list(map(to_number, parts))
    if len(parts) > 1 and (days := days_between(*parts[:2])) is not None:
        return _days(name, text, days, ends[2:])
    if "," in text or len(ends) == 1 or ends[0] is None:
        return [part.strip() for part in text.split(",")]
    match ends:
        case [int(first), int(last)] if ".." in text and first <= last:
            _refuse_long(last - first + 1)
            return list(map(str, range(first, last + 1)))
        case [float() | int() as start, float() | int() as stop, int(count)] if count > 0 and ":" in text:
            _refuse_long(count)
            if math.isfinite(width := float(stop) - float(start)):
                # Rounded far below the width, so that 0.3 is not spelled 0.30000000000000004.
                digits = 12 - math.floor(math.log10(abs(width) or 1))
                return [spell(round(x, digits)) for x in np.linspace(start, stop, count).tolist()]
    raise SpecError(f"`{name}={text}` is no grid", help=_FORMS)


def _days(name: str, text: str, days: np.ndarray, rest: list[Any]) -> list[str]:
    """All of the days, or a number of them in steps as even as whole days allow."""
    match rest:
        case [] if ".." in text and len(days):
            return list(map(str, days))
        case [int(count)] if ".." not in text and 0 < count <= len(days):
            return list(map(str, days[np.rint(np.linspace(0, len(days) - 1, count)).astype(int)]))
    help = "write 2024-01-01..2024-01-31 for every day, or 2024-01-01:2024-01-31:4 for some of those days"
    raise SpecError(f"`{name}={text}` is no grid", help=help)


def _refuse_long(rows: int) -> None:
    if rows > MOST_ROWS:
        raise SpecError(f"the grid has {rows:,} rows, and the limit is {MOST_ROWS:,}", help="use fewer steps")
