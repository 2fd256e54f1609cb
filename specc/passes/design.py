"""A linear predictor as a design matrix times coefficients, for `hoist` and `collapse`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from specc.evaluate.expressions import Evaluator
from specc.ir import build
from specc.ir.dims import Dim, without
from specc.ir.nodes import Dot, Expr
from specc.passes.linear import LinearForm


@dataclass(frozen=True)
class Design:
    """A predictor over `rows`: columns of data times coefficients, plus a `rest` of another form."""

    rows: Dim
    pieces: list[tuple[Expr, Expr, Dim | None]]  # columns, their coefficients, and the dim over both
    rest: LinearForm

    @classmethod
    def of(cls, form: LinearForm, rows: Dim) -> Design:
        design = cls(rows, [], {})
        for part, scale in form.items():
            if part is not None and not part.dims:
                design.pieces.append((scale, part, None))
            elif isinstance(part, Dot) and (split := _matrix_and_vector(part, rows)):
                design.pieces.append((scale * split[0], split[1], part.dim))
            else:
                design.rest[part] = scale
        return design

    @property
    def width(self) -> int:
        return sum(1 if dim is None else dim.size for *_, dim in self.pieces)

    def coefficients(self, column: Dim) -> Expr:
        if len(self.pieces) == 1 and (own := self.pieces[0][2]) is not None:
            return build.rename(self.pieces[0][1], own, column)
        return build.concat([(vector, dim) for _, vector, dim in self.pieces], column)

    def matrix(self) -> np.ndarray:
        if len(self.pieces) == 1 and (own := self.pieces[0][2]) is not None:
            return Evaluator()(build.spread(self.pieces[0][0], (self.rows, own)))[0]
        matrix, start = np.empty((self.rows.size, self.width)), 0
        for columns, _, dim in self.pieces:
            own = dim or Dim.counted("one", 1)
            matrix[:, start : start + own.size] = Evaluator()(columns, (self.rows, own))[0]
            start += own.size
        return matrix


def _matrix_and_vector(product: Dot, rows: Dim) -> tuple[Expr, Expr] | None:
    for matrix, vector in (product.operands, product.operands[::-1]):
        if matrix.is_data and vector.dims == (product.dim,) and without(matrix.dims, product.dim) == (rows,):
            return matrix, vector
    return None
