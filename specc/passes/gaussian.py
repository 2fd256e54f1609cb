"""Sufficient statistics of a Normal or LogNormal likelihood."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from specc.catalog.formulas import log
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, shape_of, size_of
from specc.ir.model import Likelihood
from specc.ir.nodes import Expr, Named
from specc.passes.block_qr import GroupedColumn, IllConditioned, block_qr, chunks, triangle
from specc.passes.design import Design, Piece, columns_of, width_of
from specc.passes.grouping import Grouping, groupings, row_cost, shared_columns
from specc.passes.linear import ONE, linear_form
from specc.passes.merge import Collapsed, Groups, select_rows

_SAMPLE = 100_000  # rows
# Costs are rough, so a QR by group must beat merging equal rows by a margin: in all, and as a share.
_LEAST_SAVING, _MOST_COST = 300, 0.8


@dataclass(frozen=True)
class GaussianRows:
    """The density is `offset - count @ log(sigma) - precision @ ((y - mu) / sigma)**2 / 2`."""

    name: str
    rows: Dim
    y: np.ndarray
    mu: Expr
    sigma: Expr
    count: np.ndarray
    precision: np.ndarray
    offset: float

    @classmethod
    def of(cls, likelihood: Likelihood) -> GaussianRows | None:
        dist, (rows, *others) = likelihood.dist, likelihood.dims
        if dist.family not in ("Normal", "LogNormal") or others or not likelihood.value.is_data:
            return None
        weights = constant(likelihood.weights or ONE)
        count = np.broadcast_to(weights, rows.size)  # what is the same in all rows takes no memory
        if not weights.any():
            return None
        y = constant(likelihood.value)
        offset = -0.5 * math.log(2 * math.pi) * count.sum()
        if dist.family == "LogNormal":
            y = np.log(y)
            offset -= count @ y
        # A known factor of sigma, such as a standard error, only weighs the rows.
        (sigma, known), *rest = linear_form(dist.args["sigma"]).items()
        factor = constant(known)
        if rest or not (factor > 0).all():
            sigma, factor = dist.args["sigma"], np.ones(())
        offset -= np.broadcast_to(weights * np.log(factor), rows.size).sum()
        precision = np.broadcast_to(weights / factor**2, rows.size)
        return cls(likelihood.name, rows, y, dist.args["mu"], sigma or ONE, count, precision, offset)


def collapse_gaussian(likelihood: Likelihood) -> Collapsed | None:
    gaussian = GaussianRows.of(likelihood)
    if gaussian is None:
        return None
    design = Design.of(linear_form(gaussian.mu), gaussian.rows)
    effects, sigma = design.effects(), gaussian.sigma
    if design.pieces and not effects and not sigma.dims:
        return _by_qr(gaussian, design)
    members = np.flatnonzero(gaussian.count)

    @cache
    def distinct(step: int) -> Groups:
        return Groups.of([gaussian.mu, sigma], gaussian.rows, members[::step], f"{gaussian.name}_row")

    # Finding the distinct rows sorts them, and a sample often shows that they are too many.
    steps, cost = (len(members) // _SAMPLE + 1, 1), row_cost(effects, design.width, bool(sigma.dims))
    for grouping in sorted(groupings(design, effects, sigma, members), key=lambda each: each.cost):
        if any(grouping.cost + _LEAST_SAVING < _MOST_COST * cost * distinct(step).dim.size for step in steps):
            with suppress(IllConditioned):
                return _by_block_qr(gaussian, grouping)
    return _by_groups(gaussian, distinct(1))


def _by_qr(gaussian: GaussianRows, design: Design) -> Collapsed:
    """With [X, y] = QR, the residuals of R have the same length as those of the data."""
    matrix, y = design.matrix(), _outcome(gaussian, design)
    upper = triangle(
        np.column_stack([matrix[at], y[at]]) * np.sqrt(gaussian.precision[at, None]) for at in chunks(len(y))
    )
    rows = Dim.counted(f"{gaussian.name}_row", len(upper))
    squares = build.total(_residual(gaussian.name, rows, upper, [], design.pieces) ** 2, (rows,))
    value = _density(gaussian, squares, build.data(f"{gaussian.name}_count", (), gaussian.count.sum()))
    return Collapsed(value, rows.size, "by a QR decomposition of the design")


def _by_block_qr(gaussian: GaussianRows, grouping: Grouping) -> Collapsed:
    """The same with group effects. A row of R belongs to one group, so it looks them up as the data do."""
    name, groups, strata = gaussian.name, grouping.groups, grouping.strata
    members = slice(None) if len(groups.members) == gaussian.rows.size else groups.members
    root = None if (gaussian.precision == 1).all() else np.sqrt(gaussian.precision[members])

    def weighted(column: np.ndarray) -> np.ndarray:
        return column if root is None else root * column[members]

    def columns(pieces: list[Piece]) -> list[np.ndarray]:
        return [weighted(column) for piece in pieces for column in columns_of(piece, gaussian.rows).T]

    inner = shared_columns(grouping.inner)
    crossed = [GroupedColumn(own, column) for piece, own in grouping.crossed for column in columns([piece])]
    dense = [*columns(grouping.dense.pieces), weighted(_outcome(gaussian, grouping.dense))]
    upper, chosen = block_qr(groups, columns(inner), crossed, dense, strata)

    select = select_rows(gaussian.rows, chosen, f"{name}_row")
    rows, effects = select.into, [(values, select(effect), dim) for values, effect, dim in inner]
    shared = [*(_over_levels(*each) for each in grouping.crossed), *grouping.dense.pieces]
    residual = _residual(name, rows, upper, effects, shared)
    if strata is None:
        count = build.data(f"{name}_count", (), gaussian.count.sum())
        value = _density(gaussian, build.total(residual**2, (rows,)), count)
    else:
        count = build.data(f"{name}_count", (strata.dim,), strata.sum(gaussian.count[members]))
        squares = build.total((residual / select(gaussian.sigma)) ** 2, (rows,))
        logs = build.total(count * log(strata.select(gaussian.sigma)), count.dims)
        value = _density(gaussian, squares, count, ONE) - logs
    return Collapsed(value, rows.size, "by a QR decomposition of the design, group by group")


def _outcome(gaussian: GaussianRows, design: Design) -> np.ndarray:
    return gaussian.y - constant(design.rest[None]) if None in design.rest else gaussian.y


def _over_levels(piece: Piece, levels: Groups) -> Piece:
    """With one coefficient for each level, as in a design of indicator columns."""
    columns, effect, dim = piece
    dims = (levels.dim,) if dim is None else (dim, levels.dim)
    flat = Dim.counted("level", size_of(dims))
    return columns, build.flatten(levels.select(effect), dims, flat), flat


def _residual(name: str, rows: Dim, upper: np.ndarray, effects: list[Piece], shared: list[Piece]) -> Expr:
    """The columns of `upper` are those of `effects`, those of `shared`, and the outcome."""
    terms, start = [], 0
    for piece in effects:
        (_, effect, dim), stop = piece, start + width_of([piece])
        own = () if dim is None else (dim,)
        values = upper[:, start:stop].reshape(shape_of((rows, *own)))
        terms.append(build.total(build.data(f"{name}_r", (rows, *own), values) * effect, own))
        start = stop
    if shared:
        column = Dim.counted(f"{name}_column", width_of(shared))
        matrix = build.data(f"{name}_r", (rows, column), upper[:, start:-1])
        terms.append(build.dot(matrix, Design(rows, shared, {}).coefficients(column), column))
    comment = "With X = QR, the residuals of R against Q'y have the sum of squares of all the rows."
    residual = build.data(f"{name}_qty", (rows,), upper[:, -1]) - build.add_all(terms)
    return Named(residual, f"{name}_residual", comment)


def _by_groups(gaussian: GaussianRows, groups: Groups) -> Collapsed:
    """Each group of equal predictors keeps its count, its mean and its sum of squares about that mean."""
    name, members = gaussian.name, groups.members
    weights, y = gaussian.precision[members], gaussian.y[members]
    precision = groups.sum(weights)
    mean = groups.sum(weights * y) / precision
    within, count = groups.sum(weights * (y - mean[groups.labels]) ** 2), groups.sum(gaussian.count[members])

    over: Dims = (groups.dim,)
    residual = build.data(f"{name}_mean", over, mean) - groups.select(gaussian.mu)
    squares = build.data(f"{name}_weight", over, precision) * residual**2
    if not gaussian.sigma.dims:
        squares, over = build.total(squares, over), ()
        within, count = within.sum(), count.sum()
    squares = squares + build.data(f"{name}_within", over, within)
    value = _density(
        gaussian, squares, build.data(f"{name}_count", over, count), groups.select(gaussian.sigma)
    )
    return Collapsed(
        value, groups.dim.size, "by keeping a count, a mean and a sum of squares for equal predictors"
    )


def _density(gaussian: GaussianRows, squares: Expr, count: Expr, sigma: Expr | None = None) -> Expr:
    sigma = sigma or gaussian.sigma
    value = -0.5 * Named(squares, f"{gaussian.name}_squares")
    if sigma is not ONE:
        value = value / sigma**2 - count * log(sigma)
    return build.total(value, value.dims) + build.data(f"{gaussian.name}_constant", (), gaussian.offset)
