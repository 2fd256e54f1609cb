"""The model frame of a table: the rows that the model holds, and the dim that they form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from specc.data import Table, label_array
from specc.errors import DataError, SpeccError
from specc.ir.dims import Dim
from specc.lower.scope.wording import unknown
from specc.spec import TableSpec


@dataclass(frozen=True, eq=False)
class Advice:
    """The help lines for mistakes in a table, where the usual ones do not apply."""

    empty_cell: str | None = None
    unknown_key: str | None = None
    absent: Mapping[str, SpeccError] = field(default_factory=dict)  # for each column that its file lacks


@dataclass(frozen=True, eq=False)
class Frame:
    """`passed` are the rows of `source` that meet `where`, and `kept` those that `missing: drop` leaves.

    `requested` are the rows that the user asks about, in the user's order; None stands for all. Those that
    are kept are *active*. Other rows are history: lags and look-ups read them, but no likelihood holds them.

    `scenarios` has a number for each row of `source`: -1 for a fitted row, and from 0 for a new one. The new
    rows of one scenario follow each other, and each scenario follows the fitted rows.
    """

    spec: TableSpec
    source: Table
    passed: np.ndarray
    kept: np.ndarray
    requested: np.ndarray | None = None
    advice: Advice = field(default_factory=Advice)
    scenarios: np.ndarray | None = None  # None: every row is fitted
    is_timed: bool = True  # whether the new rows say when they happened
    is_grid: bool = False  # whether they only ask for values: they are no record of what happens
    is_typical: bool = False  # whether they stand for marginal means
    is_restored: np.ndarray | bool = False  # along `dim`: the dropped rows that are back for a `lag` to read
    left_open: Sequence[int] = ()  # the rows of `source` that `where` took out for an empty cell
    resized: Sequence[int] = ()  # the new rows of `source` that held a dose before a what-if set its size

    @classmethod
    def whole(cls, spec: TableSpec, source: Table) -> Frame:
        rows = np.arange(source.size)
        return cls(spec, source, rows, rows)

    @cached_property
    def table(self) -> Table:
        return self.source if len(self.kept) == self.source.size else self.source.select(self.kept)

    @cached_property
    def dim(self) -> Dim:
        name, key = self.spec.dim or self.spec.name, self.spec.key
        if key is None:
            return Dim(name, self.table.row_numbers, is_rows=True)
        if key.name not in self.table:
            raise unknown(f"{self.table.origin} has no column", key.name, key.span, self.table.names)
        return Dim(name, key_labels(self.table, key.name), is_rows=True)

    @cached_property
    def given(self) -> np.ndarray:
        """The position of each active row in the table that the user gave."""
        return self.kept if self.requested is None else np.flatnonzero(np.isin(self.requested, self.kept))

    @cached_property
    def active(self) -> np.ndarray:
        """The position of each active row along `dim`."""
        if self.requested is None:
            return self.kept if len(self.kept) == self.source.size else np.arange(len(self.kept))
        return np.searchsorted(self.kept, self.requested[self.given])

    @cached_property
    def is_active(self) -> np.ndarray:
        mask = np.zeros(len(self.kept), dtype=bool)
        mask[self.active] = True
        return mask

    @cached_property
    def scenario(self) -> np.ndarray:
        """That of each row along `dim`."""
        return np.broadcast_to(-1, len(self.kept)) if self.scenarios is None else self.scenarios[self.kept]

    def in_source(self, rows: np.ndarray) -> np.ndarray:
        """A mask or positions along `dim`, as a mask over `source`."""
        mask = np.zeros(self.source.size, dtype=bool)
        mask[self.kept[rows]] = True
        return mask


def key_labels(table: Table, key: str) -> np.ndarray:
    labels = table.labels(key)
    if (empty := labels.codes < 0).any():
        message = f"the key `{key}` has an empty cell"
        raise DataError(message, table.place(key, empty), "give every row a label")
    if len(labels.distinct) < len(labels):
        twice = int(np.argmax(np.bincount(labels.codes) > 1))
        message = f"the key `{key}` has the label `{labels.distinct[twice]}` more than once"
        help = "a key tells the rows apart; a column of groups needs no `key`"
        raise DataError(message, table.place(key, labels.codes == twice), help)
    return label_array(labels.cells())
