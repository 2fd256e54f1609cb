"""Integrates a long `MvNormal` vector out of a Normal likelihood: an animal model, or a Gaussian process."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from specc.catalog.covariance import root_of, scale_and_known
from specc.catalog.formulas import sqrt, where
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Factor, Likelihood, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param, Take
from specc.ir.traverse import Rewriter, params_in
from specc.passes.latent.shares import lacks_replicates
from specc.passes.linear import as_sum, linear_form
from specc.passes.regression import WIDE, Regression
from specc.passes.substitute import STANDARD_NORMAL, Substitution, substitute

_LEAST_POINTS = 30  # of a Gaussian process. With fewer, sampling it costs as little
_MOST_ROWS_PER_POINT = 1.5  # the covariance of the rows is factorised at each gradient


def integrate_covariances(model: Model) -> Model:
    """For each vector that only the likelihoods read, and whose covariance has parameters."""
    for name in [each.name for each in model.priors if each.dist.family == "MvNormal"]:
        (prior,) = (each for each in model.priors if each.name == name)
        cov, others = prior.dist.args.get("cov"), replace(model, likelihoods=()).density_expressions()
        if (
            cov is None
            or cov.is_data
            or len(prior.dims) != 1
            or prior.centered is not None
            or name in params_in(*others)
        ):
            continue
        (dim,), readers = (
            prior.dims,
            [each for each in model.likelihoods if name in params_in(*each.expressions())],
        )
        if scaled := scale_and_known(cov, dim):
            if dim.size > WIDE:
                model = _as_regression(model, prior, *scaled)
            elif dim.size >= _LEAST_POINTS and len(readers) == 1:
                model = _if_saturated(_as_regression(model, prior, *scaled), readers[0].name, dim) or model
        elif dim.size >= _LEAST_POINTS and len(readers) == 1 and readers[0].dist.family == "Normal":
            model = _as_covariance(model, prior, readers[0]) or model
    return model


def _as_regression(model: Model, prior: Prior, variance: Expr, known: Expr) -> Model:
    """u ~ MvNormal(mu, variance * L L')   =>   u = mu + L w,  w ~ Normal(0, sqrt(variance))

    The rows of L are then predictors. One decomposition serves `integrate_wide` under a Normal likelihood,
    and `rotate` under any other.
    """
    (dim,), mu = prior.dims, prior.dist.args["mu"]

    axis = Dim.counted(f"{prior.name}_axis", dim.size)
    root = build.data(f"{prior.name}_root", (dim, axis), constant(root_of(known, dim)))
    w = Param(model.fresh(f"{prior.name}_white"), (axis,))

    def looked_up(node: Expr) -> Expr:
        if not (isinstance(node, Take) and _is_param(node.source, prior) and node.positions[0].is_data):
            return node
        at = {dim: node.positions[0]}
        return build.take(mu, at) + build.dot(build.take(root, at), w, axis)

    white = Prior(w, Dist("Normal", {"mu": Number(0.0), "sigma": sqrt(variance)}), span=prior.span)
    substitution = Substitution({prior.name: mu + build.dot(root, w, axis)}, (white,))
    return substitute(model.map(Rewriter(looked_up)), [substitution])


def _if_saturated(model: Model, name: str, dim: Dim) -> Model | None:
    """Even a short vector is integrated out if it can pass through every row, as the noise may near zero."""
    (likelihood,) = (each for each in model.likelihoods if each.name == name)
    found = Regression.of(model, likelihood)
    if found is None or likelihood.dist.args["sigma"].is_data:
        return None
    return found.integrated() if lacks_replicates(likelihood.observed().dims[0].size, dim.size) else None


def _as_covariance(model: Model, prior: Prior, likelihood: Likelihood) -> Model | None:
    """u ~ MvNormal(mu, K),  y ~ Normal(m + Z u, sigma)   =>   y ~ MvNormal(m + Z mu, Z K Z' + sigma^2)

    Afterwards u is drawn from its conditional by Matheron's rule: a draw of the prior, corrected by kriging.
    """
    (dim,), mu, cov, seen = prior.dims, prior.dist.args["mu"], prior.dist.args["cov"], likelihood.observed()
    (rows, *others), sigma, form = seen.dims, seen.dist.args["sigma"], linear_form(seen.dist.args["mu"])
    parts = [part for part in form if part is not None and prior.name in params_in(part)]
    is_plain = seen.weights is None and seen.value.is_data and not others
    if not is_plain or len(parts) != 1 or prior.name in params_in(sigma):
        return None
    places = _places(parts[0], prior)
    if places is None or places.dims != (rows,) or not 0 < rows.size <= _MOST_ROWS_PER_POINT * dim.size:
        return None

    name, row = prior.name, Dim.counted(f"{likelihood.name}_row", rows.size)
    at, scale = (
        build.positions(f"{name}_point", (row,), constant(places)),
        build.rename(form.pop(parts[0]), rows, row),
    )
    mean = build.include(build.rename(as_sum(form), rows, row) + scale * build.take(mu, {dim: at}), row)
    cross = scale * build.take(cov, {dim.twin: at})
    between = build.rename(scale, row, row.twin) * build.take(cross, {dim: build.rename(at, row, row.twin)})
    sigma = build.rename(sigma, rows, row)
    noise = sigma**2 * build.identity(row)
    total = Named(build.spread(between + noise, (row, row.twin)), f"{likelihood.name}_covariance")
    y = build.rename(seen.value, rows, row)
    marginal = replace(seen, value=y, dist=Dist("MvNormal", {"mu": mean, "cov": total}, over=row))

    names, lower = model.names(), Named(build.cholesky(cov, dim), f"{name}_root")
    z, error = Param(names.claim(f"{name}_z"), (dim,)), Param(names.claim(f"{name}_error_z"), (row,))
    unconditional = Named(build.dot(lower, build.rename(z, dim, dim.twin), dim.twin), f"{name}_unconditional")
    miss = y - mean - scale * build.take(unconditional, {dim: at}) - sigma * error
    root = Named(build.cholesky(total, row), f"{likelihood.name}_root")
    correction = build.dot(build.solve_lower(root, cross, row), build.solve_lower(root, miss, row), row)

    # The noise may make the sum positive definite where K is not, and then its factor is NaN.
    has_root = build.total(lower, lower.dims) < math.inf
    is_valid = Factor(f"{name}_is_definite", where(has_root, 0, -math.inf), guards=name)
    standards = tuple(Prior(each, STANDARD_NORMAL, span=prior.span) for each in (z, error))
    model = replace(
        model, likelihoods=tuple(marginal if each is likelihood else each for each in model.likelihoods)
    )
    model = substitute(model, [Substitution({name: mu + unconditional + correction}, standards, (is_valid,))])
    text = f"`{name}`: integrated out of `{likelihood.name}`, and drawn from its Normal conditional."
    return model.noting("regression", text)


def _places(node: Expr, prior: Prior) -> Expr | None:
    """The positions of the elements of `prior` that `node` consists of."""
    node = build.unnamed(node)
    if _is_param(node, prior):
        return build.positions("places", prior.dims, np.arange(prior.dims[0].size))
    if isinstance(node, Take) and all(at.is_data for at in node.positions):
        inner = _places(node.source, prior)
        return inner and build.take(inner, dict(zip(node.over, node.positions, strict=True)))
    return None


def _is_param(node: Expr, prior: Prior) -> bool:
    return isinstance(bare := build.unnamed(node), Param) and bare.name == prior.name
