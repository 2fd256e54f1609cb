"""Writes a curve for each group as one design matrix, which `collapse` can shrink."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Likelihood, Model
from specc.ir.nodes import Dot, Expr, Take
from specc.ir.traverse import Rewriter
from specc.passes.linear import linear_form

_ROWS_PER_COLUMN = 4  # with fewer, a QR decomposition gains little
_MOST_ELEMENTS = 20_000_000  # of the design: 160 MB


def unstack(model: Model) -> Model:
    """y ~ Normal((B @ w)[row, g], sigma)   =>   y ~ Normal(X @ flatten(w), sigma)

    Each row of X holds that row of B in the columns of its group, and zeros in the others.
    """
    return replace(model, likelihoods=tuple(map(_unstacked, model.likelihoods)))


def _unstacked(likelihood: Likelihood) -> Likelihood:
    args = likelihood.dist.args
    if likelihood.dist.family not in ("Normal", "LogNormal") or "mu" not in args or args["sigma"].dims:
        return likelihood
    looked_up = (part for part in linear_form(args["mu"]) if isinstance(part, Take) and len(part.dims) == 1)
    swaps: dict[Expr, Expr] = {part: value for part in looked_up if (value := _by_terms(part))}
    return likelihood.map(Rewriter(swaps=swaps)) if swaps else likelihood


def _by_terms(node: Take) -> Expr | None:
    """The look-up in each term of a sum, such as a spline's line and its curves."""
    if node.kept or len(node.over) != 2 or not all(at.is_data for at in node.positions):
        return None
    form, where = linear_form(node.source), dict(zip(node.over, node.positions, strict=True))
    products = {part: _as_product(node, part) if isinstance(part, Dot) else None for part in form}
    if not any(products.values()):
        return None
    terms = (
        build.take(scale, where) * (1 if part is None else products[part] or build.take(part, where))
        for part, scale in form.items()
    )
    return build.spread(build.add_all(terms), node.dims)


def _as_product(node: Take, curves: Dot) -> Expr | None:
    (basis, weights), (rows,) = curves.operands, node.dims
    if not basis.is_data or len(basis.dims) != 2 or len(weights.dims) != 2:
        return None
    (points,), (groups,) = ({*each.dims} - {curves.dim} for each in (basis, weights))
    width = size_of(weights.dims)
    if not (points.is_rows and _ROWS_PER_COLUMN * width <= rows.size <= _MOST_ELEMENTS // width):
        return None
    at = {
        dim: constant(build.spread(places, (rows,))).astype(np.intp)
        for dim, places in zip(node.over, node.positions, strict=True)
    }
    matrix = np.zeros((rows.size, groups.size, curves.dim.size))
    matrix[np.arange(rows.size), at[groups]] = constant(build.spread(basis, (points, curves.dim)))[at[points]]
    column = Dim.counted(f"{curves.dim.name}_by_{groups.name}", width)
    design = build.data(f"{column.name}_design", (rows, column), matrix.reshape(rows.size, width))
    return build.dot(design, build.flatten(weights, (groups, curves.dim), column), column)
