"""A table's rows on their way into the model: which are kept, and the dim that they make."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from specc.data import Table, label_array
from specc.errors import DataError
from specc.ir.dims import Dim
from specc.lower.result import Rows
from specc.lower.wording import unknown
from specc.spec import TableSpec


@dataclass(frozen=True, eq=False)
class Sheet:
    """`passed` are the positions in `source` of the rows that meet `where`; `kept` are those not dropped.

    In prediction `asked` has the position in `source` of each row of the given table, and `absent` the
    columns that it lacks.
    """

    spec: TableSpec
    source: Table
    passed: np.ndarray
    kept: np.ndarray
    asked: np.ndarray | None = None
    absent: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def whole(cls, spec: TableSpec, source: Table) -> Sheet:
        rows = np.arange(source.size)
        return cls(spec, source, rows, rows)

    @cached_property
    def table(self) -> Table:
        return self.source if len(self.kept) == self.source.size else self.source.select(self.kept)

    @cached_property
    def dim(self) -> Dim:
        name, key = self.spec.dim or self.spec.name, self.spec.key
        if key is None:
            return Dim(name, self.table.row_numbers)
        if key.name not in self.table:
            raise unknown(f"{self.table.origin} has no column", key.name, key.span, self.table.names)
        return Dim(name, key_labels(self.table, key.name))

    @cached_property
    def rows(self) -> Rows:
        if self.asked is None:
            return Rows(self.dim, self.kept, self.passed, np.arange(len(self.kept)), self.kept)
        along = np.full(self.source.size, -1)
        along[self.kept] = np.arange(len(self.kept))
        given = np.flatnonzero(along[self.asked] >= 0)
        return Rows(self.dim, self.kept, self.passed, along[self.asked[given]], given)

    @cached_property
    def is_asked(self) -> np.ndarray:
        mask = np.zeros(len(self.kept), dtype=bool)
        mask[self.rows.asked] = True
        return mask


def key_labels(table: Table, key: str) -> np.ndarray:
    labels = table.labels(key)
    if (empty := labels.codes < 0).any():
        raise DataError(
            f"the key `{key}` has an empty cell", table.place(key, empty), "give every row a label"
        )
    if len(labels.distinct) < len(labels):
        twice = int(np.argmax(np.bincount(labels.codes) > 1))
        message = f"the key `{key}` has the label `{labels.distinct[twice]}` more than once"
        help = "a key tells the rows apart; a column of groups needs no `key`"
        raise DataError(message, table.place(key, labels.codes == twice), help)
    return label_array(labels.cells())
