"""What lowering gives, and what it is told in order to predict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from specc.data import Table, label_array
from specc.errors import DataError
from specc.ir.dims import Dim
from specc.ir.model import Model
from specc.ir.nodes import Data
from specc.spec import Spec


@dataclass(frozen=True, eq=False)
class Frozen:
    """What a fit learned from its tables. Lowering again replays it.

    `labels` are those of dims, `dummies` and imputed cells. `values` are reductions, knots, boundaries and GP
    points. `left_out` holds, for a likelihood, the positions in the file of rows that were taken out of it.
    """

    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    left_out: Mapping[str, np.ndarray] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """Plain lists, strings and finite numbers."""
        return {
            "labels": {name: labels.tolist() for name, labels in self.labels.items()},
            "values": {name: np.where(np.isfinite(v), v, None).tolist() for name, v in self.values.items()},  # type: ignore[call-overload]
            "left_out": {name: rows.tolist() for name, rows in self.left_out.items()},
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Frozen:
        try:
            return cls(
                {name: label_array(labels) for name, labels in saved["labels"].items()},
                {name: np.array(values, dtype=np.float64) for name, values in saved["values"].items()},
                {name: np.array(rows, dtype=np.int64) for name, rows in saved["left_out"].items()},
            )
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise DataError("the run's frozen values are damaged", help="fit the model again") from None


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows in the model: `kept` has the position in the table of each label of `dim`.

    In prediction `asked` are the positions along `dim` of the rows to predict, and `given` says where each of
    those stands in the table that was given, or in the fitted one if none was.
    """

    dim: Dim
    kept: np.ndarray
    passed: np.ndarray  # the rows that meet `where`, so also those that `missing: drop` removes
    asked: np.ndarray
    given: np.ndarray


@dataclass(frozen=True)
class FittedBlock:
    """The fitted elements of a prior: the draws of the fit's prior `name` fill its leading block, of `shape`.

    Its other elements are new. `name` is None where all of them are.
    """

    name: str | None
    shape: tuple[int, ...]

    @property
    def block(self) -> tuple[slice, ...]:
        return tuple(slice(size) for size in self.shape)


@dataclass(frozen=True, eq=False)
class Lag:
    """`node` holds the outcome of that likelihood at the positions `rows`; -1 where there is no such row.

    A category stands there as the number that its label spells. In prediction, `node` is the only way that
    the model reads those values, and it is NaN where they are unknown: draws are fed forward through it.
    """

    outcome: str
    node: Data
    rows: np.ndarray  # over the leading dims of `node`


@dataclass(frozen=True, eq=False)
class Imputed:
    """The empty cells of an outcome: the prior that stands for them, and their positions along the rows."""

    prior: str
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Lowered:
    spec: Spec
    tables: Mapping[str, Table]  # before `where` and any transform; in prediction, fitted and new rows
    model: Model  # as written
    frozen: Frozen
    used: Mapping[str, tuple[str, ...]]  # each table's used and key columns
    order: tuple[str, ...]  # priors and deterministics in the spec's order, hidden and imputed ones too
    messages: tuple[str, ...]
    rows: Mapping[str, Rows]  # by table
    fitted: Mapping[str, FittedBlock] = field(default_factory=dict)  # by prior; only in prediction
    lags: tuple[Lag, ...] = ()
    imputed: Mapping[str, Imputed] = field(default_factory=dict)  # by likelihood
    hidden: frozenset[str] = frozenset()  # the priors that the spec does not name

    def table_of(self, dim: Dim) -> str | None:
        """The table whose rows are `dim`."""
        return next((name for name, rows in self.rows.items() if rows.dim is dim), None)


@dataclass(frozen=True, eq=False)
class Predicting:
    """Asks for the model of `fit` on other rows.

    A new table's rows follow the fitted ones, or replace those with the same key, so that series, lags and
    Gaussian processes carry on. Each likelihood's `rows` are those to predict, in the order in which they
    were given: `observed()` gives it over just them.

    `columns` sets `column` or `table.column` to one value in those rows, in the file's own units. With
    `scoring`, outcomes, weights and censoring are read as in a fit, to score rows that it did not see.
    """

    fit: Lowered
    columns: Mapping[str, str | float] = field(default_factory=dict)
    scoring: bool = False
