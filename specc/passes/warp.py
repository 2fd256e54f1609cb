"""Samples the scales of group effects on an axis where their posterior is nearly normal."""

from __future__ import annotations

import numpy as np

from specc import catalog
from specc.catalog.formulas import inv_logit, log, softplus
from specc.evaluate.space import bounded
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Model, Prior
from specc.ir.nodes import Named, Param
from specc.ir.traverse import params_in
from specc.passes.blocks import Tunables, Warped, scale_priors
from specc.passes.coefficients import split_vector, total_size
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

KNOTS = np.arange(-3.0, 4)  # in sds. Beyond them the map is linear
SHARPNESS = 3.0  # of the bend at a knot, which then reaches about as far as the next
_MOST_ELEMENTS = 12  # in all. More are local scales, as in a horseshoe, and each takes gradients to tune


def warp(model: Model) -> Model:
    """log(scale) = start + slope * z + sum(bend * softplus(z - knot)), and likewise for a bounded scale.

    Where a scale may be near zero, its logarithm has a long left tail and a wall on the right, and no step
    size suits both. This is exact for any increasing map, since the prior and the log Jacobian are kept. The
    executor fits it to the posterior's quantiles, so that z is near a standard normal.
    """
    names = scale_priors(model) - params_in(
        *(block.correlation for block in model.blocks if block.correlation)
    )
    priors: list[Prior] = []
    for prior in sorted(model.priors, key=lambda prior: size_of(prior.dims)):
        # `constrain` has made flat priors of some bounded ones.
        is_bounded = catalog.support(prior.dist).lower is not None or (
            prior.origin and prior.dist.family == "Flat"
        )
        if prior.name in names and is_bounded and total_size([*priors, prior]) <= _MOST_ELEMENTS:
            priors.append(prior)
    if not priors:
        return model
    stem = model.fresh("scales")
    dim, knot = Dim.counted(f"{stem}_element", total_size(priors)), Dim.counted(f"{stem}_knot", len(KNOTS))
    tunables, z = Tunables(model, stem), Param(model.fresh(f"{stem}_z"), (dim,))
    slope, bends = tunables.add("slope", (dim,), 1.0), tunables.add("bends", (dim, knot))
    past = Named(SHARPNESS * (z - build.data(f"{stem}_knots", (knot,), KNOTS)), f"{stem}_past_knot")
    line = tunables.add("start", (dim,)) + slope * z
    free = Named(
        line + build.total(bends * softplus(past), (knot,)) / SHARPNESS, stem, "The scales, unbounded."
    )
    jacobian = build.total(log(slope + build.total(bends * inv_logit(past), (knot,))), (dim,))
    values = split_vector(free, priors)
    for prior in priors:
        support = catalog.support(prior.dist)
        values[prior.name], own = bounded(values[prior.name], support.lower, support.upper)
        jacobian += build.total(own, prior.dims)
    factors = (
        *(prior_factor(prior) for prior in priors if prior.dist.family != "Flat"),
        jacobian_factor(stem, jacobian),
    )
    return substitute(model, [Substitution(values, (Warped(z, FLAT, tunables=tunables.made),), factors)])
