"""Sufficient statistics of a Normal or LogNormal likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from specc.catalog.formulas import log
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims
from specc.ir.model import Likelihood
from specc.ir.nodes import Expr, Named
from specc.passes.design import Design
from specc.passes.linear import ONE, linear_form
from specc.passes.merge import Collapsed, Groups

_QR_CHUNK = 20_000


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
        count = constant(build.include(likelihood.weights or ONE, rows))
        if not count.any():
            return None
        y = constant(likelihood.value)
        offset = -0.5 * math.log(2 * math.pi) * count.sum()
        if dist.family == "LogNormal":
            y = np.log(y)
            offset -= count @ y
        # A known factor of sigma, such as a standard error, only weighs the rows.
        (sigma, known), *rest = linear_form(dist.args["sigma"]).items()
        factor = constant(build.include(known, rows))
        if rest or not (factor > 0).all():
            sigma, factor = dist.args["sigma"], np.ones(rows.size)
        offset -= count @ np.log(factor)
        return cls(likelihood.name, rows, y, dist.args["mu"], sigma or ONE, count, count / factor**2, offset)


def collapse_gaussian(likelihood: Likelihood) -> Collapsed | None:
    gaussian = GaussianRows.of(likelihood)
    if gaussian is None:
        return None
    design = Design.of(linear_form(gaussian.mu), gaussian.rows)
    if design.pieces and not design.rest.keys() - {None} and not gaussian.sigma.dims:
        return _by_qr(gaussian, design)
    return _by_groups(gaussian)


def _by_qr(gaussian: GaussianRows, design: Design) -> Collapsed:
    """With [X, y] = QR, the residuals of R have the same length as those of the data."""
    matrix, root = design.matrix(), np.sqrt(gaussian.precision)
    y = gaussian.y - (constant(design.rest[None]) if design.rest else 0)
    upper = np.empty((0, design.width + 1))
    for start in range(0, len(y), _QR_CHUNK):
        chunk = slice(start, start + _QR_CHUNK)
        block = np.column_stack([matrix[chunk], y[chunk]]) * root[chunk, None]
        upper = np.asarray(np.linalg.qr(np.vstack([upper, block]), mode="r"))
    name = gaussian.name
    rows, column = Dim.counted(f"{name}_row", len(upper)), Dim.counted(f"{name}_column", design.width)
    fitted = build.dot(
        build.data(f"{name}_r", (rows, column), upper[:, :-1]), design.coefficients(column), column
    )
    comment = "With X = QR, the residuals of R against Q'y have the sum of squares of all the rows."
    residual = Named(build.data(f"{name}_qty", (rows,), upper[:, -1]) - fitted, f"{name}_residual", comment)
    value = _density(
        gaussian, build.total(residual**2, (rows,)), build.data(f"{name}_count", (), gaussian.count.sum())
    )
    return Collapsed(value, rows.size, "by a QR decomposition of the design")


def _by_groups(gaussian: GaussianRows) -> Collapsed:
    """Each group of equal predictors keeps its count, its mean and its sum of squares about that mean."""
    name, members = gaussian.name, np.flatnonzero(gaussian.count)
    groups = Groups.of([gaussian.mu, gaussian.sigma], gaussian.rows, members, f"{name}_row")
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
