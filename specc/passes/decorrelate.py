"""Samples the coefficients in a basis where they are uncorrelated."""

from __future__ import annotations

import math

import numpy as np

from specc import catalog
from specc.catalog.formulas import log, sqrt
from specc.errors import listing
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Block, Factor, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.passes.blocks import WeightSet, is_unbounded, noise_of, tuned_blocks
from specc.passes.constrain import FLAT
from specc.passes.noncentre import shaping
from specc.passes.substitute import Substitution, prior_factor, substitute

_MOST_ELEMENTS = 500


def decorrelate(model: Model) -> Model:
    """Samples all unbounded coefficients as one vector, given the group effects.

        coefficients = offset - coupling @ effects + basis @ z

    `basis` whitens them, and `coupling` trades each effect's mean against the intercept, and its trend
    against any predictor that is constant within groups. The map is invertible, and every prior is kept.
    """
    noise = noise_of(model)
    priors = _coefficients(model, noise)
    if not priors:
        return model
    given, stem = tuned_blocks(model), model.fresh("coefficients")
    size = sum(size_of(prior.dims) for prior in priors)
    dim, axis = Dim.counted("coefficient", size), Dim.counted("coefficient_axis", size)
    weights = WeightSet(stem)
    z = Param(model.fresh("coefficients_z"), (axis,))

    step: Expr = z
    jacobian: Expr = weights.add("log_determinant", ())
    if noise is not None:
        # The part of each axis that the data fix widens with the noise.
        share = weights.add("data_share", (axis,))
        width = Named(1 / sqrt(1 + share * (weights.gain(noise) - 1)), f"{stem}_width")
        step, jacobian = width * z, jacobian + build.total(log(width), (axis,))
    basis = weights.add("basis", (dim, axis), np.eye(size))
    vector = Named(weights.offset(dim, given) + build.dot(basis, step, axis), stem)

    starts = np.cumsum([0, *(size_of(prior.dims) for prior in priors)]).tolist()
    values = {
        prior.name: build.unflatten(vector, dim, prior.dims, at)
        for prior, at in zip(priors, starts, strict=False)
    }
    factors = [prior_factor(prior) for prior in priors if prior.dist.family != "Flat"]
    factors.append(Factor(f"{stem}_jacobian", jacobian, is_jacobian=True))
    names = listing(f"`{prior.name.removesuffix('_free').removesuffix('_first')}`" for prior in priors)
    block = Block(
        z.name,
        names,
        vector,
        _prior_sds(priors, dim),
        given=tuple(each.name for each in given),
        weights=weights.made,
        noise=noise,
    )
    model = substitute(model, [Substitution(values, (Prior(z, FLAT),), tuple(factors), (block,))])
    against = f", given {listing(f'`{each.label}`' for each in given)}" if given else ""
    return model.noting(
        "decorrelate", f"{names}: sampled in a basis that removes their correlations{against}."
    )


def _coefficients(model: Model, noise: Expr | None) -> list[Prior]:
    """Scalars first, so that the length of a last vector is no part of the code."""
    taken = shaping(model, *filter(None, [noise])) | {block.name for block in model.blocks}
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
