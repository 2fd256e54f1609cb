"""Turns sums of products into matrix products."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from specc.evaluate.expressions import Evaluator
from specc.ir import build
from specc.ir.dims import Dim, without
from specc.ir.model import Model
from specc.ir.nodes import Apply, Dot, Expr, Named, Reduce
from specc.ir.traverse import Rewriter, walk
from specc.passes.linear import LinearForm, as_sum, is_linear, linear_form


def hoist(model: Model) -> Model:
    """Gathers a predictor's columns into one design matrix, computed once.

    a + b * log(x) + sum(c * Z, k) + u[g]   =>   design @ [a, b, c...] + u[g]
    """
    model = model.map(Rewriter(_sum_as_product))
    roots = list(model.density_expressions())
    whole = {*roots, *(child for node in walk(roots) if not is_linear(node) for child in node.children)}
    rewrite = Rewriter()
    owners = _owners(model)
    for node in walk(roots):
        if node in whole and is_linear(node) and len(node.dims) == 1:
            form = linear_form(node, partial(_opens, node, whole))
            design = Design.of({part and rewrite(part): value for part, value in form.items()}, node.dims[0])
            if len(design.pieces) > 1:
                owner = owners[node]
                name = node.name if isinstance(node, Named) else f"{owner}_predictor"
                label = f"`{name}`" if isinstance(node, Named) else f"The predictor of `{owner}`"
                rewrite.swap(node, _as_product(node, name, design))
                text = f"{design.width:,} terms became one matrix product, which is faster than their sum"
                model = model.noting("hoist", f"{label}: {text}.")
    return model.map(rewrite)


def _opens(top: Expr, whole: set[Expr], node: Expr) -> bool:
    return node is top or node not in whole


def _owners(model: Model) -> dict[Expr, str]:
    """For each node, a variable whose density reads it."""
    uses = [(each.guards or each.name, [each.value]) for each in model.factors]
    uses += [(each.name, list(each.dist.expressions())) for each in model.priors]
    uses += [(each.name, list(each.expressions())) for each in model.likelihoods]
    return {node: name for name, roots in uses for node in walk(roots)}


def _sum_as_product(node: Expr) -> Expr:
    if not isinstance(node, Reduce) or node.function != "sum" or node.is_data:
        return node
    form = linear_form(node.operand)
    (part, coefficient), *others = form.items()
    if part is not None and not others and set(part.dims + coefficient.dims) == set(node.operand.dims):
        if node.dim in coefficient.dims:
            return build.spread(build.dot(coefficient, part, node.dim), node.dims)
        if isinstance(part, Apply) and part.function == "*" and not coefficient.dims:
            left, right = part.operands
            return build.spread(coefficient * build.dot(left, right, node.dim), node.dims)
    return node


def _as_product(node: Expr, name: str, design: Design) -> Expr:
    column = Dim.counted(f"{name}_column", design.width)
    matrix = build.data(f"{name}_design", (design.rows, column), design.matrix())
    product = build.dot(matrix, Named(design.coefficients(column), f"{name}_coefficients"), column)
    return Named(as_sum(design.rest, product), name, getattr(node, "description", None))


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
