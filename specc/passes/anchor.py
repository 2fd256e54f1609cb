"""Samples the intercepts of a `Cox` model at the times that were recorded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from specc.catalog.entry import own_dim
from specc.catalog.formulas import log
from specc.catalog.hazards import i_splines
from specc.errors import quoted
from specc.evaluate.expressions import Evaluator, constant
from specc.ir import build
from specc.ir.dims import shape_of, size_of, without
from specc.ir.model import Dist, Likelihood, Model, Prior
from specc.ir.nodes import Expr, Named, Param
from specc.ir.traverse import walk
from specc.passes.affine import dense_params, matrix_rows
from specc.passes.blocks import is_unbounded
from specc.passes.coefficients import total_size
from specc.passes.linear import as_sum, linear_form
from specc.passes.ranges import Ranges
from specc.passes.substitute import FLAT, Substitution, ancestors, prior_factor, substitute

_MOST_COEFFICIENTS = 200  # whose cross-products are formed
_ROUNDING = 1e-6  # in a shift's effect on the log hazard


def anchor(model: Model) -> Model:
    """y ~ Cox(a + ..., w)   =>   a_anchored ~ Flat(),  a = a_anchored - log(c @ w)

    c @ w is the mean of the cumulative baseline hazard at the recorded times. The data fix exp(a) c @ w, so
    `a` itself lies on a curved ridge with the weights of late times, of which they say little. With strata,
    the coefficients are shifted by the regression of each row's log(c @ w) on their columns.
    A shift by a function of other priors has the Jacobian 1.
    """
    for place in range(len(model.likelihoods)):
        likelihood = model.likelihoods[place].observed()
        dist = next(_hazards(likelihood.dist), None)
        if dist and (shifts := _shifts(model, likelihood, dist)):
            model = substitute(model, [_shifted(model, prior, shift) for prior, shift in shifts.items()])
            names = quoted(prior.name for prior in shifts)
            model = model.noting(
                "anchor", f"{names}: sampled for the cumulative hazard at the recorded times."
            )
    return model


def _hazards(dist: Dist) -> Iterator[Dist]:
    if dist.family == "Cox":
        yield dist
    for part in dist.parts:
        yield from _hazards(part)


def _shifts(model: Model, likelihood: Likelihood, dist: Dist) -> dict[Prior, Expr]:
    if (baseline := _weights(model, likelihood, dist)) is None:
        return {}
    priors, predictor = _coefficients(model, dist.args["eta"], baseline)
    if not priors:
        return {}
    strata, logs = _log_hazards(likelihood, dist, baseline)
    slopes = _regression(build.spread(predictor, likelihood.dims), priors, strata, size_of(logs.dims))
    shifts, start = dict[Prior, Expr](), 0
    for prior in priors:
        if (own := slopes[start : (start := start + size_of(prior.dims))]).any():
            dims = (*prior.dims, *logs.dims)
            weights = build.data(f"{prior.name}_shift_weight", dims, own.reshape(shape_of(dims)))
            shifts[prior] = Named(build.total(weights * logs, logs.dims), f"{prior.name}_shift")
    return shifts


def _shifted(model: Model, prior: Prior, shift: Expr) -> Substitution:
    free = Param(model.fresh(f"{prior.name}_anchored"), prior.dims)
    return Substitution(
        {prior.name: free - shift}, (Prior(free, FLAT, span=prior.span),), (prior_factor(prior),)
    )


def _weights(model: Model, likelihood: Likelihood, dist: Dist) -> Param | None:
    """The baseline's, if they are one positive prior, or a look-up in one."""
    given, dim = dist.args["baseline"], own_dim(dist)
    params = {node.name: node for node in walk([given]) if isinstance(node, Param)}
    if len(params) != 1 or len(likelihood.dims) != 1 or not likelihood.value.is_data:
        return None
    (weights,) = params.values()
    is_plain = dim in weights.dims and {*given.dims, *dist.args["eta"].dims} <= {*likelihood.dims, dim}
    return (
        weights if is_plain and dim not in dist.args["eta"].dims and Ranges(model)(weights)[0] >= 0 else None
    )


def _coefficients(model: Model, eta: Expr, baseline: Param) -> tuple[list[Prior], Expr]:
    """The unbounded priors that multiply columns of data, and their part of `eta`."""
    form, chosen = linear_form(eta), dict[str, Prior]()
    params, barred = dense_params(form), ancestors(model, baseline)
    names = {param.name for param in params.values() if {*param.dims}.isdisjoint(baseline.dims)} - barred
    for prior in sorted(model.priors, key=lambda each: size_of(each.dims)):
        has_room = total_size([*chosen.values(), prior]) <= _MOST_COEFFICIENTS
        if prior.name in names and has_room and is_unbounded(prior) and not prior.parents:
            chosen[prior.name] = prior
    return [*chosen.values()], as_sum({part: form[part] for part in params if params[part].name in chosen})


def _log_hazards(likelihood: Likelihood, dist: Dist, baseline: Param) -> tuple[np.ndarray, Expr]:
    """The stratum of each row, and log(c @ w) in each stratum."""
    dim, (rows,) = own_dim(dist), likelihood.dims
    dims = without(baseline.dims, dim)
    count = size_of(dims)
    numbers = build.data("stratum", dims, np.arange(count).reshape(shape_of(dims)))
    numbered = Evaluator({baseline.name: constant(build.spread(numbers, baseline.dims))[None]})
    strata = numbered(build.spread(dist.args["baseline"], (rows, dim)))[0, :, 0]
    strata = np.nan_to_num(strata).clip(0, count - 1).astype(np.intp)
    integrals = constant(build.spread(i_splines(dist, likelihood.value), (rows, dim)))
    sums = np.zeros((count, dim.size))
    np.add.at(sums, strata, np.nan_to_num(integrals, posinf=0).clip(0))
    means = sums / np.bincount(strata, minlength=count).clip(1)[:, None]
    means[~means.any(axis=1)] = 1  # A stratum without rows needs a finite logarithm too.
    known = build.data(f"{baseline.name}_mean_integral", (*dims, dim), means.reshape(*shape_of(dims), -1))
    return strata, Named(log(build.total(known * baseline, (dim,))), f"{baseline.name}_log_hazard")


def _regression(predictor: Expr, priors: list[Prior], strata: np.ndarray, count: int) -> np.ndarray:
    """Of each stratum's indicator on the columns of the priors, as (coefficients, strata)."""
    size, start = total_size(priors), 0
    products, sums = np.zeros((size, size)), np.zeros((count, size))
    for chunk in matrix_rows(predictor, priors):
        columns = np.nan_to_num(chunk[:, :-1], posinf=0, neginf=0)
        products += columns.T @ columns
        np.add.at(sums, strata[start : (start := start + len(columns))], columns)
    norms = np.sqrt(np.where(products.diagonal(), products.diagonal(), 1))[:, None]
    slopes = np.linalg.lstsq(products / norms / norms.T, sums.T / norms)[0]
    return np.where(abs(slopes) > _ROUNDING * np.sqrt(len(strata)), slopes, 0) / norms
