"""Samples the coefficients in a basis where they are uncorrelated."""

from __future__ import annotations

import math

import numpy as np

from specc import catalog
from specc.catalog.formulas import log, sqrt
from specc.errors import listing
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Block, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.passes.blocks import Tunables, is_unbounded, noise_of, scale_priors, tuned_blocks
from specc.passes.coefficients import split_vector
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

_MOST_ELEMENTS = 500  # the basis is dense, so its cost per gradient is the square of this


def decorrelate(model: Model) -> Model:
    """Samples all unbounded coefficients as one whitened vector, given the group effects.

        coefficients = offset - coupling @ effects + basis @ z

    `basis` whitens them. `coupling` is their regression on the effects, which removes the correlation of
    an effect's mean with the intercept, and of its trend with any predictor that is constant within groups.
    This is exact for any invertible `basis`: every prior is kept, and the log Jacobian is added.
    """
    noise = noise_of(model)
    priors = _coefficients(model, noise)
    if not priors:
        return model
    given, stem = tuned_blocks(model), model.fresh("coefficients")
    size = sum(size_of(prior.dims) for prior in priors)
    dim, axis = Dim.counted("coefficient", size), Dim.counted("coefficient_axis", size)
    tunables = Tunables(model, stem)
    z = Param(model.fresh("coefficients_z"), (axis,))

    step: Expr = z
    jacobian: Expr = tunables.add("log_determinant", ())
    if noise is not None:
        # `share` of each axis's precision comes from the data, and so scales with 1 / noise**2.
        share = tunables.add("data_share", (axis,))
        width = Named(1 / sqrt(1 + share * (tunables.relative_precision(noise) - 1)), f"{stem}_width")
        step, jacobian = width * z, jacobian + build.total(log(width), (axis,))
    basis = tunables.add("basis", (dim, axis), np.eye(size))
    comment = f"The coefficients, from the nearly uncorrelated `{z.name}`."
    vector = Named(tunables.offset(dim, given) + build.dot(basis, step, axis), stem, comment)

    values = split_vector(vector, priors)
    factors = [prior_factor(prior) for prior in priors if prior.dist.family != "Flat"]
    factors.append(jacobian_factor(stem, jacobian))
    names = listing(dict.fromkeys(f"`{prior.origin or prior.name}`" for prior in priors))
    block = Block(
        z.name,
        stem,
        names,
        vector,
        _prior_sds(priors, dim),
        given=tuple(each.name for each in given),
        tunables=tunables.made,
        noise=noise,
    )
    model = substitute(model, [Substitution(values, (Prior(z, FLAT),), tuple(factors), (block,))])
    against = f", given {listing(f'`{each.label}`' for each in given)}" if given else ""
    return model.noting(
        "decorrelate", f"{names}: sampled in a basis that removes their correlations{against}."
    )


def _coefficients(model: Model, noise: Expr | None) -> list[Prior]:
    """Scalars first, so that the length of a last vector is no part of the code."""
    taken = scale_priors(model, *filter(None, [noise])) | {block.name for block in model.blocks}
    taken.update(model.standardised_series())
    chosen, room = [], _MOST_ELEMENTS
    for prior in sorted(model.priors, key=lambda prior: bool(prior.dims)):
        is_fixed = all(arg.is_data for arg in prior.dist.expressions()) or not prior.dims
        if prior.name not in taken and is_fixed and is_unbounded(prior) and 0 < size_of(prior.dims) <= room:
            chosen.append(prior)
            room -= size_of(prior.dims)
    return chosen


def _prior_sds(priors: list[Prior], dim: Dim) -> Expr:
    parts = []
    for prior in priors:
        sigma = prior.dist.args["sigma"] if catalog.entry_of(prior.dist).location_scale else Number(math.inf)
        flat = Dim.counted("element", size_of(prior.dims))
        parts.append((build.flatten(sigma, prior.dims, flat) if sigma.dims else sigma, flat))
    return build.concat(parts, dim)
