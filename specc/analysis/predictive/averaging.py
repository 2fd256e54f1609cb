"""Weighted means over groups of rows, taken within each draw and a bounded chunk of rows at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from specc.analysis.predictive.figures import rows_in_a_run, weighted_sum
from specc.analysis.predictive.request import Request
from specc.analysis.predictive.roles import Roles
from specc.analysis.predictive.rows import Rows, Shown, filled
from specc.analysis.predictive.targets import Predictand
from specc.data import positions
from specc.errors import DataError, SpecError, counted
from specc.evaluate.expressions import constant
from specc.executor.progress import Progress
from specc.ir.build import include
from specc.ir.dims import shape_of
from specc.lower import Lowered, find_column
from specc.threads import in_runs

_MOST_NEW_LABELS = 3  # that are named for a group
# Stratified draws of a mediator: at most so many for a row, enough for a group, and the most for all rows.
_MOST_REPEATS, _FOR_A_GROUP, _FOR_ALL_ROWS = 64, 1_000, 100_000


@dataclass(frozen=True, eq=False)
class Groups:
    """The input `rows` that have any weight, sorted by their group's `codes`. Weights sum to 1 in each."""

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    shown: Shown  # a row for each group
    is_weighted: bool
    note: str | None

    @property
    def size(self) -> int:
        return self.shown.table.size

    @property
    def repeats(self) -> int:
        """How often to draw each row's mediators, so that their noise is lost in the smallest group."""
        fewest = 1 / np.bincount(self.codes, np.square(self.weights)).max()
        return max(1, min(_MOST_REPEATS, round(_FOR_A_GROUP / fewest), _FOR_ALL_ROWS // len(self.rows)))

    def means(self, target: Predictand, count: int, progress: Progress) -> np.ndarray:
        """As (draws, groups, *elements)."""
        totals = np.zeros((self.size, count, *shape_of(target.elements)))

        def work(run: slice) -> tuple[slice, list[tuple[int, np.ndarray]]]:
            values, codes, weights = target.draws(self.rows[run]), self.codes[run], self.weights[run]
            ends = pairwise([0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)])
            return run, [(codes[a], weighted_sum(values[:, a:b], weights[a:b])) for a, b in ends]

        progress.stage(f"averaging {target.name}", len(self.rows))
        for run, sums in in_runs(work, len(self.rows), rows_in_a_run(target, count)):
            for code, values in sums:
                totals[code] += values
            progress.advance(run.stop)
        return np.moveaxis(totals, 0, 1)

    def new_labels(self, target: Predictand) -> np.ndarray | None:
        if target.new_labels is None:
            return None
        found: list[dict[str, None]] = [{} for _ in range(self.size)]
        for code, text in zip(self.codes.tolist(), target.new_labels[self.rows].tolist(), strict=True):
            found[code].update(dict.fromkeys(filter(None, text.split(", "))))
        texts = ([*list(each)[:_MOST_NEW_LABELS], *"…" * (len(each) > _MOST_NEW_LABELS)] for each in found)
        return np.array(list(map(", ".join, texts)), dtype=object)


def groups_of(target: Predictand, rows: Rows, roles: Roles, request: Request, grid: Sequence[str]) -> Groups:
    """By the columns of `by`, then by those of the `grid` that is among the rows."""
    if target.table is None:
        message = f"`{target.name}` has no value for each row, so there is nothing to average"
        raise SpecError(message, help="leave out --mean, --by and --typical")
    shown, keys = rows.beside(target.table), dict[str, np.ndarray]()
    is_each_row = request.typical and not (request.mean or request.by) and shown.origin is not None
    places = {}
    for text in grid if rows.grid and target.table in rows.grid.tables else ():
        column = find_column(rows.fit, text)
        places[text if text in shown.table else column.name] = rows.grid.axes[column]  # type: ignore[union-attr]
    for text in request.by:
        column, table = rows.column(target.table, text, "--by")
        labels = table.labels(column.name)
        codes = positions(labels, known := roles.in_order(column, labels))
        keys[text] = places.get(text, np.where(codes < 0, len(known), codes))
        if text not in shown.table:
            cells = {**shown.table.columns, text: table.columns[column.name]}
            shown = replace(shown, table=replace(shown.table, columns=cells))
    keys |= places
    names = list(keys)
    if is_each_row and shown.origin is not None:
        keys = {"": shown.origin, **keys}
        names = list(
            dict.fromkeys([*(each for each in shown.table.names if each not in shown.changed), *names])
        )
    weights = weights_of(target, rows, request)
    is_weighted, weights = weights is not None, np.ones(shown.table.size) if weights is None else weights
    every = np.column_stack([np.zeros(shown.table.size, np.intp), *keys.values()])
    if not len(used := target.rows[weights[target.rows] > 0]):
        raise DataError("every row has a weight of 0, so there is no mean", help="check the weights")
    _, first, codes = np.unique(every[used], axis=0, return_index=True, return_inverse=True)
    order, codes = np.argsort(codes.ravel(), kind="stable"), codes.ravel()
    shares = weights[used] / np.bincount(codes, weights[used])[codes]
    lost = len(np.unique(every[target.rows], axis=0)) - len(first) if len(used) < len(target.rows) else 0
    note = (
        f"the mean of `{target.name}` is left out for {counted(lost, 'group')} of no weight" if lost else None
    )
    beside = shown.select(used[first], names, is_pooled=not is_each_row)
    return Groups(used[order], codes[order], shares[order], beside, is_weighted, note)


def weights_of(target: Predictand, rows: Rows, request: Request) -> np.ndarray | None:
    """Of each input row."""
    if target.table is None:
        return None
    if request.weights is None:
        return None if target.table in rows.tables else fitted_weights(rows.fit, target.table, target.name)
    column, table = rows.column(target.table, request.weights, "--weights")
    weights = np.zeros(table.size)
    weights[target.rows] = filled(table, column.name, target.rows, "a weight")
    if (weights < 0).any():
        raise DataError("a weight cannot be negative", table.place(column.name, weights < 0), "correct it")
    return weights


def fitted_weights(fit: Lowered, table: str, outcome: str | None = None) -> np.ndarray | None:
    """Those of that likelihood, or of those of the table if they agree, in each row that met `where`."""
    frame = fit.rows[table]
    on_table = [each for each in fit.model.likelihoods if each.dims[0] is frame.dim]
    own = [each for each in on_table if each.name == outcome] or on_table
    found = [np.nan_to_num(constant(include(each.weights, frame.dim))) for each in own if each.weights]
    if not found or not all(np.array_equal(each, found[0]) for each in found):
        return None
    weights = np.zeros(len(frame.passed))
    weights[np.searchsorted(frame.passed, frame.kept)] = found[0]
    return weights
