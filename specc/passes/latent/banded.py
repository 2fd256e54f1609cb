"""The LDL' factorisation of a banded least-squares problem, as one loop over the steps of some series.

It is a square-root information filter, by Givens rotations without square roots (Gentleman 1973). The
precision matrix is never formed, so no digits are lost where the prior or the data are far the tighter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from specc.catalog.formulas import log, sqrt
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Expr, Named, Number

Column = tuple[int, int]  # a series, and a lag from the current step
TARGET: Column = (-1, 0)
INTERCEPT: Column = (-2, 0)  # one number that any step may read, and that is not eliminated


@dataclass(frozen=True)
class Row:
    """The square `weight * (entries[TARGET] - sum(entries[column] * x[column])) ** 2`, at each step."""

    weight: Expr
    entries: Mapping[Column, Expr]

    def values(self) -> list[Expr]:
        return [self.weight, *self.entries.values()]

    def residual(self, intercept: Expr) -> Expr:
        """Less the series' part."""
        target = self.entries.get(TARGET, Number(0.0))
        return target - self.entries[INTERCEPT] * intercept if INTERCEPT in self.entries else target


@dataclass(frozen=True)
class Banded:
    """Each series has an order, its longest lag, and `rows` begin with one for each, which is 1 at lag 0.

    Elements before the first step are standard normals that no row should read, and the last `max(orders)`
    steps should hold only such elements too, since they are never eliminated.
    """

    name: str
    step: Dim
    orders: Sequence[int]
    rows: Sequence[Row]

    def leftovers(self) -> list[Row]:
        """What is left of the other rows once the series are eliminated: their squares sum to the minimum."""
        slots = map(self._slot, range(len(self._slots), self._states.dims[1].size))
        return [
            Row(next(slots), {column: next(slots) for column in self._fixed})
            for _ in self.rows[len(self.orders) :]
        ]

    def pivots(self) -> list[Expr]:
        """D, for each series: the precision of an element given the later ones."""
        return [self._entry(column, column) for column in self._eliminated]

    def log_determinant(self) -> Expr:
        """Of the precision matrix."""
        return build.add_all(build.total(log(pivot), (self.step,)) for pivot in self.pivots())

    def solve(self, normals: Sequence[Expr], intercept: Expr) -> list[Expr]:
        """The minimiser plus a root of the covariance times `normals`: one flat vector for each series."""
        last, state = self.step.size - 1, Dim.counted(f"{self.name}_lag", len(self._columns))
        back = Dim.counted(f"{self.name}_step_back", self.step.size)
        steps = build.positions(f"{self.name}_reversed", (back,), np.arange(last, -1, -1))
        inputs = {}
        for column in reversed(self._eliminated):
            (dim,) = (normal := normals[column[0]]).dims
            at = (np.arange(self.step.size) - column[1]).clip(0, dim.size - 1)
            noise = build.take(normal, {dim: build.positions(f"{self.name}_index", (self.step,), at)})
            row = Row(self._entry(column, column), {each: self._entry(column, each) for each in self._fixed})
            inputs[column, TARGET] = row.residual(intercept) + noise / sqrt(row.weight)
            inputs |= {(column, other): self._entry(column, other) for other in self._after(column)}

        def substitute(previous: Expr, *values: Expr) -> Expr:
            later = {column: build.take(previous, {state: at}) for at, column in enumerate(self._columns)}
            known = {(series, lag - 1): later[series, lag] for series, lag in self._carried}
            for (column, other), value in zip(inputs, values, strict=True):
                known[column] = value if other == TARGET else known[column] - value * known[other]
            return build.stack([known[column] for column in self._columns], state)

        sequences = [build.take(each, {self.step: steps}) for each in inputs.values()]
        states = build.scan(back, substitute, build.stack([0.0] * state.size, state), *sequences)
        solved = []
        for series, (normal, order) in enumerate(zip(normals, self.orders, strict=True)):
            at = last - order - np.arange(normal.dims[0].size)
            values = build.take(states, {state: self._columns.index((series, order))})
            solved.append(build.take(values, {back: build.positions(f"{self.name}_index", normal.dims, at)}))
        return solved

    @cached_property
    def _columns(self) -> list[Column]:
        """In the order in which they are eliminated."""
        columns = [(series, lag) for series, order in enumerate(self.orders) for lag in range(order + 1)]
        return sorted(columns, key=lambda column: self.orders[column[0]] - column[1])

    @property
    def _eliminated(self) -> list[Column]:
        return self._columns[: len(self.orders)]

    @property
    def _carried(self) -> list[Column]:
        return [column for column in self._columns if column[1]]

    @cached_property
    def _fixed(self) -> list[Column]:
        return [TARGET, INTERCEPT] if any(INTERCEPT in row.entries for row in self.rows) else [TARGET]

    def _after(self, column: Column) -> list[Column]:
        return self._columns[self._columns.index(column) + 1 :]

    @cached_property
    def _slots(self) -> list[tuple[Column, Column]]:
        """The loop's state is the triangle after a step, with D on its diagonal; then the leftovers."""
        return [(row, column) for row in self._columns for column in (row, *self._after(row), *self._fixed)]

    def _entry(self, row: Column, column: Column) -> Expr:
        return self._slot(self._slots.index((row, column)))

    def _slot(self, at: int) -> Expr:
        return build.take(self._states, {self._states.dims[1]: at})

    @cached_property
    def _states(self) -> Expr:
        spare = (len(self.rows) - len(self.orders)) * (1 + len(self._fixed))
        slot = Dim.counted(f"{self.name}_slot", len(self._slots) + spare)
        varying = list(dict.fromkeys(value for row in self.rows for value in row.values() if value.dims))

        def advance(previous: Expr, *elements: Expr) -> Expr:
            def read(row: Column, column: Column) -> Expr:
                before = [each if each in self._fixed else (each[0], each[1] - 1) for each in (row, column)]
                return build.take(previous, {slot: self._slots.index((before[0], before[1]))})

            triangle = {
                row: {column: read(row, column) for column in (row, *self._carried[at + 1 :], *self._fixed)}
                for at, row in enumerate(self._carried)
            }
            now = dict(zip(varying, elements, strict=True))
            left = []
            for row in self.rows:
                entries = {column: now.get(value, value) for column, value in row.entries.items()}
                left.extend(self._rotate(triangle, now.get(row.weight, row.weight), entries))
            values = [triangle[row].get(column, Number(0.0)) for row, column in self._slots]
            return build.stack([*values, *left], slot)

        start = build.stack([*(float(row == column) for row, column in self._slots), *[0.0] * spare], slot)
        comment = "A square-root information filter: its triangular factor after each step."
        return Named(build.scan(self.step, advance, start, *varying), f"{self.name}_filter", comment)

    def _rotate(
        self, triangle: dict[Column, dict[Column, Expr]], weight: Expr, entries: dict[Column, Expr]
    ) -> list[Expr]:
        """Rotates a row into the triangle, and gives the weight and the entries that are left of it."""
        for column in self._columns:
            if (lead := entries.pop(column, None)) is None:
                continue
            if column not in triangle:
                triangle[column] = {column: weight, **entries}
                return []
            old, weighted = triangle[column], weight * lead
            pivot = old[column] + weighted * lead
            kept, gain = old.pop(column) / pivot, weighted / pivot
            new = {other: kept * value for other, value in old.items()}
            new |= {other: new.get(other, Number(0.0)) + gain * value for other, value in entries.items()}
            entries |= {other: entries.get(other, Number(0.0)) - lead * value for other, value in old.items()}
            triangle[column], weight = {column: pivot, **new}, weight * kept
        return [weight, *(entries[column] for column in self._fixed)]
