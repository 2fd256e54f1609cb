"""The ways to arrange a linear predictor's group effects for `block_qr`, and what a gradient then costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from specc.ir.dims import Dim
from specc.ir.nodes import Expr
from specc.ir.rows import row_sources
from specc.passes.design import Design, Piece, width_of
from specc.passes.merge import Groups

# Measured times in a gradient, where an entry of a dense matrix takes 1.
_ROW_COST, _LOOK_UP_COST = 3, 2
# A cross-table with more entries leaves the processor's cache, and each then takes this much longer.
_MOST_CACHED, _UNCACHED_COST = 2_000_000, 3


@dataclass(frozen=True)
class Grouping:
    """The coefficients of `inner` are constant within `groups`, and sigma within `strata`, if it varies."""

    groups: Groups
    inner: list[Piece]
    crossed: list[tuple[Piece, Groups]]
    dense: Design
    strata: Groups | None

    @property
    def cost(self) -> int:
        rank = width_of(shared_columns(self.inner))
        width = self.dense.width + sum(width_of([piece]) * own.dim.size for piece, own in self.crossed)
        rows = rank * self.groups.dim.size + (width + 1) * (self.strata.dim.size if self.strata else 1)
        cost = rows * row_cost(self.inner, width, self.strata is not None)
        return cost * _UNCACHED_COST if self.crossed and rows * width > _MOST_CACHED else cost


def row_cost(effects: Sequence[Piece], width: int, sigma_varies: bool) -> int:
    return _ROW_COST + _LOOK_UP_COST * (width_of(effects) + sigma_varies) + width


def shared_columns(pieces: Sequence[Piece]) -> list[Piece]:
    """`x * u[g] + x * v[h]` as `x * (u[g] + v[h])`."""
    sums: dict[tuple[Expr, Dim | None], Expr] = {}
    for columns, coefficients, dim in pieces:
        sums[columns, dim] = sums[columns, dim] + coefficients if (columns, dim) in sums else coefficients
    return [(columns, coefficients, dim) for (columns, dim), coefficients in sums.items()]


def groupings(dense: Design, effects: list[Piece], sigma: Expr, members: np.ndarray) -> Iterator[Grouping]:
    """By the cells of all the factors; and by the largest factor, with the others crossed."""
    rows, roots = dense.rows, [coefficients for _, coefficients, _ in effects]
    if not all(source.is_data for source in row_sources([*roots, sigma], rows)):
        return
    known: dict[frozenset[Expr], Groups] = {}

    def groups_of(*nodes: Expr) -> Groups:
        if (sources := frozenset(row_sources(list(nodes), rows))) not in known:
            known[sources] = Groups.of(list(nodes), rows, members, f"{rows.name}_group")
        return known[sources]

    yield Grouping(groups_of(*roots, sigma), effects, [], dense, groups_of(sigma) if sigma.dims else None)
    if effects and not sigma.dims:
        factors = [(piece, groups_of(root)) for piece, root in zip(effects, roots, strict=True)]
        largest = max((own for _, own in factors), key=lambda own: own.dim.size)
        is_inner = [largest.refines(own) for _, own in factors]
        inner = [piece for piece, within in zip(effects, is_inner, strict=True) if within]
        if crossed := [factor for factor, within in zip(factors, is_inner, strict=True) if not within]:
            yield Grouping(largest, inner, crossed, dense, None)
