"""A table whose cells are read, as numbers or as labels, only when and where they are used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from specc.data.cells import BadCells, Conventions
from specc.data.column import Column, JoinedColumn, column_of, lazy_column
from specc.data.labels import Labels
from specc.errors import DataError, did_you_mean, listing, quoted


@dataclass(frozen=True, eq=False)
class Table:
    """Immutable. Methods take rows as a mask or as positions from 0 in this table."""

    origin: str  # what errors call it: "people.csv"
    columns: Mapping[str, Column] = field(repr=False)
    row_numbers: NDArray[np.int64] = field(repr=False)  # from 1, counted before any `select`
    lines: NDArray[np.int64] = field(repr=False)  # each row's line in the file, for errors
    unit: str = "row"  # what `lines` counts: "line" or "row"
    messages: tuple[str, ...] = ()  # to show to the user, such as titles that were skipped

    @classmethod
    def of(
        cls, origin: str, columns: Iterable[tuple[str, Column]], lines: ArrayLike, unit: str = "row"
    ) -> Table:
        """From a reader's columns. A repeated name is an error only if it is used."""
        named: dict[str, Column] = {}
        for name, column in columns:
            named[name] = lazy_column(len(column), _repeated_name, Conventions()) if name in named else column
        if isinstance(lines, range):  # Then one array serves for both.
            numbers = np.arange(1, lines.stop, dtype=np.int64)
            return cls(origin, named, numbers[: len(lines)], numbers[lines.start - 1 :], unit)
        lines = np.asarray(lines, dtype=np.int64)
        return cls(origin, named, np.arange(1, len(lines) + 1, dtype=np.int64), lines, unit)

    @classmethod
    def in_memory(cls, origin: str, columns: list[tuple[str, Column]]) -> Table:
        """From columns that come from no file, and so may differ in length."""
        sizes = {len(column): name for name, column in reversed(columns)}
        if len(sizes) > 1:
            found = listing(f"`{name}` has {size:,}" for size, name in reversed(sizes.items()))
            help = "give each a cell for every row"
            raise DataError(f"the columns differ in length: {found}", origin, help)
        return cls.of(origin, columns, range(1, max(sizes, default=0) + 1))

    @classmethod
    def from_arrays(cls, columns: Mapping[str, Any], origin: str = "the table") -> Table:
        """From `Labels`, arrays or lists of numbers, strings or dates; NaN and None are missing."""
        literal = Conventions.literal()
        return cls.in_memory(origin, [(name, column_of(values, literal)) for name, values in columns.items()])

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names, in file order."""
        return tuple(self.columns)

    @property
    def size(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column as float64, NaN where missing; do not write to it. Any other text is a `DataError`."""
        with self.reading(name) as column:
            return column.numbers

    def labels(self, name: str) -> Labels:
        """A column as labels. An ambiguous `NA`, or labels that differ only by case, are a `DataError`."""
        with self.reading(name) as column:
            return column.labels

    def holds_numbers(self, name: str) -> bool:
        """Whether `numbers` would succeed: for uses, such as `a == b`, that suit numbers and labels alike."""
        try:
            return self.column(name).holds_numbers
        except BadCells:
            return False

    def is_factor(self, name: str) -> bool:
        """Whether a frame or a Parquet file stores the column as a categorical, or as strings of digits."""
        with self.reading(name) as column:
            return column.is_factor

    def label_notes(self, names: Iterable[str]) -> list[str]:
        """A note for each of those columns in which two labels differ only by a final full stop."""
        notes = []
        for name in (name for name in names if not self.holds_numbers(name)):
            with self.reading(name) as column:
                cells = set(column.text().distinct)
            if twins := sorted(cell for cell in cells if cell[-1] in ".。．" and cell[:-1].rstrip() in cells):
                pair = quoted([twins[0][:-1].rstrip(), twins[0]])
                notes.append(f"{self.place(name)}: {pair} are two labels, but differ only by a full stop")
        return notes

    def empty(self, name: str) -> NDArray[np.bool_]:
        """Where a column has no value, whether it holds numbers or labels. Its cells are not checked."""
        if self.holds_numbers(name):
            return np.isnan(self.numbers(name))
        try:
            return self.column(name).labels.codes < 0
        except BadCells:
            return self.text(name) == ""

    def text(self, name: str) -> NDArray[np.object_]:
        """A column's cells as strings, unchecked, for writing them out again."""
        try:
            return self.column(name).text().cells()
        except BadCells:
            return np.full(self.size, "", dtype=object)

    def column(self, name: str) -> Column:
        if name not in self.columns:
            help = did_you_mean(name, self.names) or f"it has {quoted(self.names)}"
            raise DataError(f"there is no column `{name}`", self.origin, help)
        return self.columns[name]

    @contextmanager
    def reading(self, name: str) -> Iterator[Column]:
        """The column; cells that cannot be read inside the block are a `DataError` at their lines."""
        try:
            yield self.column(name)
        except BadCells as bad:
            raise DataError(bad.message, self.place(name, bad.rows), bad.help) from None

    def place(self, column: str | None = None, rows: ArrayLike | None = None) -> str:
        """An error's location: "people.csv, column `x`, lines 4 and 9"."""
        words = [self.origin] + ([] if column is None else [f"column `{column}`"])
        lines = [] if rows is None else self.lines[_positions(rows)].tolist()
        if lines:
            words.append(f"{self.unit}{'s' * (len(lines) > 1)} {listing(lines)}")
        return ", ".join(words)

    def select(self, rows: ArrayLike) -> Table:
        """Those rows, in that order. They keep their row numbers and lines."""
        chosen = _positions(rows)
        columns = {name: column.take(chosen) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[chosen], lines=self.lines[chosen])

    def with_column(self, name: str, values: Any) -> Table:
        """With a new or replaced column: `Labels`, a value a row, or one value for all rows.

        Strings are read like the cells of a file, so "2.5" serves as a number or as a label.
        """
        if not isinstance(values, Labels):
            values = np.broadcast_to(values, self.size)
        return replace(self, columns={**self.columns, name: column_of(values, Conventions.literal())})

    def concat(self, other: Table) -> Table:
        """This table's rows, then those of `other`, with running numbers. Absent columns are empty."""
        columns = {
            name: JoinedColumn.of(self._or_empty(name), other._or_empty(name))
            for name in dict.fromkeys(self.names + other.names)
        }
        return Table(
            self.origin if self.origin == other.origin else f"{self.origin} and {other.origin}",
            columns,
            np.concatenate([self.row_numbers, other.row_numbers + self.row_numbers.max(initial=0)]),
            np.concatenate([self.lines, other.lines]),
            other.unit,
            self.messages + other.messages,
        )

    def _or_empty(self, name: str) -> Column:
        return (self if name in self else self.with_column(name, np.nan)).columns[name]


def _repeated_name() -> NoReturn:
    raise BadCells("two columns have this name", "rename one")


def _positions(rows: ArrayLike) -> NDArray[np.intp]:
    rows = np.atleast_1d(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
