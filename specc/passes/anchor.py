"""Samples the intercept of a `Cox` model at the times that were recorded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from specc.catalog.entry import own_dim
from specc.catalog.formulas import log
from specc.catalog.hazards import i_splines
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import align
from specc.ir.model import Dist, Likelihood, Model, Prior
from specc.ir.nodes import Expr, Named, Param, is_exactly
from specc.ir.traverse import walk
from specc.passes.blocks import is_unbounded
from specc.passes.linear import linear_form
from specc.passes.ranges import Ranges
from specc.passes.substitute import FLAT, Substitution, ancestors, prior_factor, substitute


def anchor(model: Model) -> Model:
    """y ~ Cox(a + ..., w)   =>   a_anchored ~ Flat(),  a = a_anchored - log(c @ w)

    c @ w is the mean of the cumulative baseline hazard at the recorded times. The data fix exp(a) c @ w, so
    `a` itself lies on a curved ridge with the weights of late times, of which they say little. A shift by a
    function of other priors has the Jacobian 1.
    """
    for place in range(len(model.likelihoods)):
        likelihood = model.likelihoods[place].observed()
        dist = next(_hazards(likelihood.dist), None)
        if dist is None or (hazard := _mean_hazard(model, likelihood, dist)) is None:
            continue
        if prior := _intercept(model, dist.args["eta"], hazard):
            free = Param(model.fresh(f"{prior.name}_anchored"), ())
            shift = Named(log(hazard), f"{prior.name}_shift")
            priors = (Prior(free, FLAT, span=prior.span),)
            change = Substitution({prior.name: free - shift}, priors, (prior_factor(prior),))
            text = f"`{prior.name}` is sampled as the log cumulative hazard at the recorded times."
            model = substitute(model, [change]).noting("anchor", text)
    return model


def _hazards(dist: Dist) -> Iterator[Dist]:
    if dist.family == "Cox":
        yield dist
    for part in dist.parts:
        yield from _hazards(part)


def _mean_hazard(model: Model, likelihood: Likelihood, dist: Dist) -> Expr | None:
    """c @ w, summed over any strata, if the weights are one positive prior."""
    dim, times = own_dim(dist), likelihood.value
    weights = {node.name: node for node in walk([dist.args["baseline"]]) if isinstance(node, Param)}
    if len(weights) != 1 or not times.is_data:
        return None
    (baseline,), integrals = weights.values(), i_splines(dist, times)
    if dim not in baseline.dims or not integrals.is_data or not Ranges(model)(baseline)[0] >= 0:
        return None
    others = tuple(each for each in integrals.dims if each is not dim)
    values = align(constant(integrals)[None], integrals.dims, (*others, dim)).reshape(-1, dim.size)
    values = values[np.isfinite(values).all(axis=1) & (values >= 0).all(axis=1)]
    if not values.any():
        return None
    means = build.data(f"{baseline.name}_mean_integral", (dim,), values.mean(axis=0))
    return build.total(means * baseline, baseline.dims)


def _intercept(model: Model, eta: Expr, hazard: Expr) -> Prior | None:
    added = (part for part, coefficient in linear_form(eta).items() if is_exactly(coefficient, 1))
    names = {part.name for part in added if isinstance(part, Param) and not part.dims}
    names -= ancestors(model, hazard)
    return next((prior for prior in model.priors if prior.name in names and is_unbounded(prior)), None)
