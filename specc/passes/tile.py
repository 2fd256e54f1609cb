"""Factorises a large covariance matrix tile by tile, which makes its gradient cheaper."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc.catalog.covariance import scale_and_known
from specc.catalog.formulas import LOG_SQRT_2PI, log
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Factor, Likelihood, Model
from specc.ir.nodes import Expr, Named

_LEAST_ROWS = 120  # with fewer, the longer compilation costs more than this saves
_TILES = (
    3  # along each side, which halves a gradient's time. More are no faster, and the code grows as the cube
)


def tile(model: Model) -> Model:
    """Writes the density of each long `MvNormal` outcome by a blocked Cholesky factorisation.

    The libraries' derivative of a Cholesky factor ignores its zeros, and takes 12 times the factor's work.
    That of a product takes twice the product's, and a blocked factorisation consists mostly of products.
    """
    chosen = {
        each: seen
        for each in model.likelihoods
        if each.dist.family == "MvNormal" and _is_large(seen := each.observed())
    }
    factors = [Factor(each.name, _log_density(each), f"{each.name} ~ MvNormal") for each in chosen.values()]
    likelihoods = tuple(each for each in model.likelihoods if each not in chosen)
    return replace(model, likelihoods=likelihoods, factors=(*model.factors, *factors))


def _is_large(likelihood: Likelihood) -> bool:
    dim, cov = likelihood.dims[0], likelihood.dist.args.get("cov")
    is_vector = likelihood.dims == (likelihood.dist.over,) and likelihood.weights is None
    if cov is None or cov.is_data or not is_vector or set(cov.dims) != {dim, dim.twin}:
        return False
    return dim.size >= _LEAST_ROWS and scale_and_known(cov, dim) is None


def _log_density(likelihood: Likelihood) -> Expr:
    """Tile by tile, the density of its rows given all earlier ones."""
    name, (dim,), args = likelihood.name, likelihood.dims, likelihood.dist.args
    places = np.array_split(np.arange(dim.size), _TILES)
    dims = [Dim.counted(f"{name}_tile_{number}", len(own)) for number, own in enumerate(places, 1)]
    at = [build.positions(f"{own.name}_rows", (own,), rows) for own, rows in zip(dims, places, strict=True)]
    residual = likelihood.value - args["mu"]
    residuals = [build.take(residual, {dim: rows}) for rows in at]

    def as_column(node: Expr, i: int, j: int) -> Expr:
        return build.rename(node, dims[j], dims[j].twin) if i == j else node

    # The lower triangle of the covariance of the rows that are left, given the earlier ones.
    left = {
        (i, j): build.take(args["cov"], {dim: at[i], dim.twin: as_column(at[j], i, j)})
        for i in range(_TILES)
        for j in range(i + 1)
    }
    density = -build.count(dim) * LOG_SQRT_2PI
    for k, own in enumerate(dims):
        root = Named(build.cholesky(left[k, k], own), f"{own.name}_root")
        white = Named(build.solve_lower(root, residuals[k], own), f"{own.name}_white")
        density -= build.total(0.5 * white**2 + log(build.diagonal(root, own)), (own,))
        below = {
            i: Named(build.solve_lower(root, left[i, k], own), f"{own.name}_below_{i + 1}")
            for i in range(k + 1, _TILES)
        }
        for i, factor in below.items():
            residuals[i] -= build.dot(factor, white, own)
            for j in range(k + 1, i + 1):
                left[i, j] -= build.dot(factor, as_column(below[j], i, j), own)
    return density
