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
from specc.passes.linear import ONE, as_sum, linear_form
from specc.passes.regression import WIDE, Regression
from specc.passes.substitute import Substitution, substitute

_LEAST_POINTS = 30  # of a Gaussian process. With fewer, sampling it costs as little
_MOST_ROWS_PER_POINT = 1.5  # the covariance of the rows is factorised at each gradient


def integrate_covariances(model: Model) -> Model:
    """For each vector that only the mean of one Normal likelihood reads, and that linearly."""
    for name in [
        each.name for each in model.priors if each.dist.family == "MvNormal" and each.centered is None
    ]:
        prior = next((each for each in model.priors if each.name == name), None)
        if prior is None or "cov" not in prior.dist.args or len(prior.dims) != 1:
            continue
        readers = [each for each in model.likelihoods if name in params_in(*each.expressions())]
        if len(readers) != 1 or name in params_in(*replace(model, likelihoods=()).density_expressions()):
            continue
        (likelihood,), (dim,) = readers, prior.dims
        if likelihood.dist.family not in ("Normal", "LogNormal"):
            continue
        if scaled := scale_and_known(prior.dist.args["cov"], dim):
            model = (dim.size > WIDE and _as_regression(model, prior, likelihood, *scaled)) or model
        elif dim.size >= _LEAST_POINTS and not prior.dist.args["cov"].is_data:
            model = _as_covariance(model, prior, likelihood) or model
    return model


def _as_regression(
    model: Model, prior: Prior, likelihood: Likelihood, variance: Expr, known: Expr
) -> Model | None:
    """u ~ MvNormal(mu, variance * L L')   =>   u = mu + L w,  w ~ Normal(0, sqrt(variance))

    The rows of L are then predictors, and `Regression` integrates w out by one decomposition.
    """
    (dim,), mu = prior.dims, prior.dist.args["mu"]
    root = build.data(f"{prior.name}_root", (dim, dim.twin), constant(root_of(known, dim)))
    axis = Dim.counted(f"{prior.name}_axis", dim.size)
    root, w = build.rename(root, dim.twin, axis), Param(model.fresh(f"{prior.name}_white"), (axis,))

    def looked_up(node: Expr) -> Expr:
        if not (isinstance(node, Take) and _is_param(node.source, prior) and node.positions[0].is_data):
            return node
        at = {dim: node.positions[0]}
        return build.take(mu, at) + build.dot(build.take(root, at), w, axis)

    place = model.likelihoods.index(likelihood)
    model = _with_likelihood(model, likelihood, likelihood.map(Rewriter(looked_up)))
    white = Prior(w, Dist("Normal", {"mu": Number(0.0), "sigma": sqrt(variance)}), span=prior.span)
    model = substitute(model, [Substitution({prior.name: mu + build.dot(root, w, axis)}, (white,))])
    found = Regression.of(model, model.likelihoods[place])
    return found.integrated() if found and any(each.param is w for each in found.normal) else None


def _as_covariance(model: Model, prior: Prior, likelihood: Likelihood) -> Model | None:
    """u ~ MvNormal(mu, K),  y ~ Normal(m + Z u, sigma)   =>   y ~ MvNormal(m + Z mu, Z K Z' + sigma^2)

    Afterwards u is drawn from its conditional by Matheron's rule: a draw of the prior, corrected by kriging.
    """
    (dim,), mu, cov, seen = prior.dims, prior.dist.args["mu"], prior.dist.args["cov"], likelihood.observed()
    (rows, *others), sigma, form = seen.dims, seen.dist.args["sigma"], linear_form(seen.dist.args["mu"])
    parts = [part for part in form if part is not None and prior.name in params_in(part)]
    is_plain = seen.dist.family == "Normal" and seen.weights is None and seen.value.is_data and not others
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
    standards = tuple(
        Prior(each, Dist("Normal", {"mu": Number(0.0), "sigma": ONE}), span=prior.span) for each in (z, error)
    )
    model = _with_likelihood(model, likelihood, marginal)
    model = substitute(model, [Substitution({name: mu + unconditional + correction}, standards, (is_valid,))])
    text = f"`{name}`: integrated out of `{likelihood.name}`, and drawn from its Normal conditional."
    return model.noting("regression", text)


def _with_likelihood(model: Model, old: Likelihood, new: Likelihood) -> Model:
    return replace(model, likelihoods=tuple(new if each is old else each for each in model.likelihoods))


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
