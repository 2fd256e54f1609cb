"""A linear predictor as a design matrix times coefficients, for `hoist` and `collapse`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, without
from specc.ir.nodes import Dot, Expr, Reduce
from specc.passes.linear import ONE, LinearForm, linear_form

Piece = tuple[Expr, Expr, Dim | None]  # columns, their coefficients, and the dim over both


@dataclass(frozen=True)
class Design:
    """A predictor over `rows`: columns of data times coefficients, plus a `rest` of another form."""

    rows: Dim
    pieces: list[Piece]
    rest: LinearForm

    @classmethod
    def of(cls, form: LinearForm, rows: Dim) -> Design:
        design = cls(rows, [], {})
        for part, scale in form.items():
            if part is not None and not part.dims:
                design.pieces.append((scale, part, None))
            elif isinstance(part, Dot) and (split := matrix_and_vector(part, rows)):
                design.pieces.append((scale * split[0], split[1], part.dim))
            else:
                design.rest[part] = scale
        return design

    @property
    def width(self) -> int:
        return width_of(self.pieces)

    def effects(self) -> list[Piece]:
        """The `rest` that has parameters, as pieces whose coefficients vary over the rows."""
        pieces: list[Piece] = []
        for part, scale in self.rest.items():
            if part is not None:
                pieces += [(scale * columns, effect, dim) for columns, effect, dim in _products(part)]
        return pieces

    def coefficients(self, column: Dim) -> Expr:
        if len(self.pieces) == 1 and (own := self.pieces[0][2]) is not None:
            return build.rename(self.pieces[0][1], own, column)
        return build.concat([(vector, dim) for _, vector, dim in self.pieces], column)

    def matrix(self) -> np.ndarray:
        blocks = [columns_of(piece, self.rows) for piece in self.pieces]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=np.float64)


def columns_of(piece: Piece, rows: Dim) -> np.ndarray:
    return constant(build.spread(piece[0], (rows, piece[2] or Dim.counted("one", 1))))


def width_of(pieces: Iterable[Piece]) -> int:
    return sum(1 if dim is None else dim.size for *_, dim in pieces)


def _products(part: Expr) -> list[Piece]:
    """`sum(X * b[g], k)` has a column for each `k`."""
    if isinstance(part, Reduce) and part.calls("sum"):
        form = linear_form(part.operand)
        if None not in form and all(part.dim in columns.dims for columns in form.values()):
            return [(columns, effect, part.dim) for effect, columns in form.items() if effect is not None]
    return [(*_factored(part), None)]


def _factored(node: Expr) -> tuple[Expr, Expr]:
    """`x * s * u[g]` as `x` times `s * u[g]`. Sums are not multiplied out, since their terms could cancel."""
    (part, columns), *others = linear_form(node).items()
    if others or part is None:
        return ONE, node
    if not part.calls("*"):
        return columns, part
    (first, left), (second, right) = map(_factored, part.children)
    return columns * first * second, left * right


def matrix_and_vector(product: Dot, rows: Dim) -> tuple[Expr, Expr] | None:
    for matrix, vector in (product.operands, product.operands[::-1]):
        if matrix.is_data and vector.dims == (product.dim,) and without(matrix.dims, product.dim) == (rows,):
            return matrix, vector
    return None
