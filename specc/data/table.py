"""A table whose cells are read, as numbers or as labels, only when and where they are used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from specc.data.cells import BadCells, Conventions
from specc.data.column import Column, JoinedColumn, column_of, empty_column, refused_column
from specc.data.labels import Labels
from specc.errors import DataError, did_you_mean, listing, quoted


@dataclass(frozen=True, eq=False)
class Table:
    """Immutable. Methods take rows as a mask or as positions from 0 in this table."""

    origin: str  # what errors call it: "people.csv"
    columns: Mapping[str, Column] = field(repr=False)
    row_numbers: NDArray[np.int64] = field(repr=False)  # from 1, counted before any `select`
    lines: NDArray[np.int64] = field(repr=False)  # where each row stands in the file, for errors
    unit: str = "row"  # what `lines` counts: "line" or "row"
    messages: tuple[str, ...] = ()  # to show to the user, such as titles that were skipped

    @classmethod
    def of(
        cls, origin: str, columns: Iterable[tuple[str, Column]], lines: ArrayLike, unit: str = "row"
    ) -> Table:
        """From a reader's columns. A name that stands twice is an error only if it is used."""
        named: dict[str, Column] = {}
        for name, column in columns:
            named[name] = (
                refused_column("two columns have this name", "rename one", len(column))
                if name in named
                else column
            )
        lines = np.asarray(lines, dtype=np.int64)
        return cls(origin, named, np.arange(1, len(lines) + 1, dtype=np.int64), lines, unit)

    @classmethod
    def of_equal(cls, origin: str, columns: list[tuple[str, Column]]) -> Table:
        """From columns that stand in no file, and should be equally long."""
        sizes = {len(column): name for name, column in reversed(columns)}
        if len(sizes) > 1:
            found = listing(f"`{name}` has {size:,}" for size, name in reversed(sizes.items()))
            raise DataError(
                f"the columns differ in length: {found}", origin, "give each a cell for every row"
            )
        return cls.of(origin, columns, np.arange(1, max(sizes, default=0) + 1))

    @classmethod
    def from_arrays(cls, columns: Mapping[str, Any], origin: str = "the table") -> Table:
        """From `Labels`, arrays or lists of numbers, strings or dates; NaN and None are missing."""
        literal = Conventions.literal()
        return cls.of_equal(origin, [(name, column_of(values, literal)) for name, values in columns.items()])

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
        """A column as labels. An unsettled `NA`, or labels that differ only by case, are a `DataError`."""
        with self.reading(name) as column:
            return column.labels

    def holds_numbers(self, name: str) -> bool:
        """Whether `numbers` would succeed: for uses, such as `a == b`, that suit numbers and labels alike."""
        try:
            return self.column(name).numbers is not None
        except BadCells:
            return False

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
        """Words for an error's place: "people.csv, column `x`, lines 4 and 9"."""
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
        """This table's rows, then those of `other`, numbered on. A column that one lacks is empty there."""
        parts = (self, other)
        columns = {
            name: JoinedColumn.of(*(t.columns[name] if name in t else empty_column(t.size) for t in parts))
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


def _positions(rows: ArrayLike) -> NDArray[np.intp]:
    rows = np.atleast_1d(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)
