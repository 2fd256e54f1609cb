"""Samples a group's total covariance, where the data cannot tell its effects from the noise."""

from __future__ import annotations

import numpy as np

from specc import catalog
from specc.catalog.formulas import exp, log, softplus, sqrt
from specc.errors import quoted
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Model, Prior
from specc.ir.nodes import Expr, Named, Param, is_exactly
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

_SQUARINGS = 30  # the error of the least eigenvalue is under 2 ** -this, even where two are nearly equal


def by_total_covariance(model: Model, effects: Prior, noise: Expr, design: np.ndarray) -> Model:
    """With u[g] ~ MvNormal(sd, corr) and one row for each effect, the data tell only V = R S R' + noise^2 I.

    That leaves a thin curved ridge in (sd, corr, noise). So sample V, by its Cholesky factor, and the noise
    as a share of the most that V allows, which is the root of its least eigenvalue. `design` is R.
    """
    priors: dict[Expr | None, Prior] = {prior.param: prior for prior in model.priors}
    term, args = effects.dist.over, effects.dist.args
    found = [priors.get(node) for node in (args.get("sigma"), args.get("corr"), noise)]
    if term is None or not design.diagonal().all() or None in found:
        return model
    sd, corr, sigma = filter(None, found)
    is_free = _is_positive(sd) and _is_positive(sigma) and catalog.support(corr.dist).joint == "correlation"
    if not is_free or sd.dims != (term,) or corr.dims != (term, term.twin):
        return model

    stem, size = f"{effects.name}_total", term.size
    rows, columns = np.tril_indices(size)
    cell, places = Dim.counted(f"{stem}_cell", len(rows)), np.zeros((size, size))
    places[rows, columns] = np.arange(cell.size)
    free, share = Param(model.fresh(f"{stem}_free"), (cell,)), Param(model.fresh(f"{sigma.name}_share"), ())
    cells = build.take(free, {cell: build.positions(f"{stem}_index", corr.dims, places)})
    log_diagonal = build.diagonal(cells, term)
    unit = build.data("below", corr.dims, np.tri(size, k=-1)) * cells + build.identity(term)
    lower = Named(build.spread(exp(log_diagonal) * unit, corr.dims), f"{stem}_root")
    log_sigma = Named(0.5 * log(_least_eigenvalue(lower, term)) - softplus(-share), f"log_{sigma.name}")

    inverse = np.linalg.inv(design)
    root = _product(build.data(f"{stem}_inverse", corr.dims, inverse), lower, term)
    of_noise = build.data(f"{stem}_noise", corr.dims, inverse @ inverse.T)
    covariance = Named(_outer(root, term) - exp(2 * log_sigma) * of_noise, f"{effects.name}_covariance")
    sds = sqrt(build.diagonal(covariance, term))
    values = {
        sd.name: sds,
        corr.name: covariance / sds / build.rename(sds, term, term.twin),
        sigma.name: exp(log_sigma),
    }
    # From `free` to V, from V to S, from S to the sds and correlations, and from `share` to the noise.
    volume = (size + 1) * np.linalg.slogdet(inverse)[1]
    jacobian = build.total((build.count(term) + 1) * log_diagonal - build.count(term) * log(sds), (term,))
    jacobian += build.data(f"{stem}_volume", (), volume) + log_sigma - softplus(share)
    factors = (*map(prior_factor, (sd, corr, sigma)), jacobian_factor(stem, jacobian))
    model = substitute(model, [Substitution(values, (Prior(free, FLAT), Prior(share, FLAT)), factors)])
    text = "the data tell only the covariance that they make together, so that is what is sampled"
    return model.noting("marginalise", f"{quoted(values)}: {text}.")


def _is_positive(prior: Prior) -> bool:
    support = catalog.support(prior.dist)
    is_plain = support.joint is None and support.upper is None
    return is_plain and support.lower is not None and is_exactly(support.lower, 0)


def _least_eigenvalue(lower: Expr, dim: Dim) -> Expr:
    """Of `lower @ lower.T`. Repeated squaring of its inverse leaves the projection on that eigenvector."""

    def squared(matrix: Expr) -> Expr:
        square = _product(matrix, matrix, dim)
        return square / build.total(square * eye, square.dims)

    eye, steps = build.identity(dim), Dim.counted("squaring", _SQUARINGS)
    inverse = _outer(build.solve_lower(lower, eye, dim), dim)  # it has the eigenvalues of the inverse
    projection = build.take(build.scan(steps, squared, inverse), {steps: _SQUARINGS - 1})
    return 1 / build.total(projection * inverse, inverse.dims)


def _product(left: Expr, right: Expr, dim: Dim) -> Expr:
    inner = Dim("inner", dim.labels)
    return build.dot(build.rename(left, dim.twin, inner), build.rename(right, dim, inner), inner)


def _outer(root: Expr, dim: Dim) -> Expr:
    inner = Dim("inner", dim.labels)
    left = build.rename(root, dim.twin, inner)
    return build.dot(left, build.rename(left, dim, dim.twin), inner)
