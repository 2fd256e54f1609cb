"""Partial centring: each group effect is centred as far as the data inform it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specc.catalog.formulas import log, sqrt
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Block, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.passes.blocks import MOST_SMOOTH, Tunables, noise_of, tuned_blocks
from specc.passes.fields import Field, conditional_field
from specc.passes.nesting import is_paired, is_summed, parents_of
from specc.passes.rotate import Rotated
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

# The most elements, in all, of effects that get dense matrices of their own. Where each row reads one
# element, those serve only a short effect, whose scale is uncertain. Paired comparisons gain for longer.
_MOST_DENSE, _MOST_PAIRED, _MOST_SHORT = 250, 500, 100
_MOST_DENSE_BLOCKS = 12  # each is coupled to all before it, so the code grows as the square
# A diagonal block's coupling may have this many entries for each row of data, or this many in any case.
_COUPLING_PER_ROW, _COUPLING_ALWAYS = 12, 20_000
_COEFFICIENTS_PER_ROW = 100  # they matter most, and most of them cost as much in the design matrix


def centre_dense(model: Model) -> Model:
    """Standardises each effect `scale * standard` by a normal approximation to its conditional posterior.

    If the likelihood of an effect u is near exp(information * u - precision * u**2 / 2), then given `scale`,

        shrink = 1 / sqrt(1 + scale**2 * precision)
        standard = shrink * (z + shrink * scale * information)

    makes z a standard normal. So the effect is non-centred where the scale is small or the data are few,
    and centred where they are many. The map is affine in z and its log Jacobian is added, so it is exact
    for any `precision` and `information`; the executor tunes them.

    This pass takes the short effects, each given those before it, in the eigenbasis of its precision.
    There the mean of an effect, which is confounded with an intercept, is non-centred by itself.
    """
    mapped, taken = {each.dim for each in model.blocks if isinstance(each, Field)}, Counter[int]()
    for block, room in [(each, _room(model, each)) for each in _untuned(model) if each.dim not in mapped]:
        if taken[room] + block.dim.size <= room and len(tuned_blocks(model)) < _MOST_DENSE_BLOCKS:
            taken[room] += block.dim.size
            model = _centre(model, block.name, tuned_blocks(model), {}, is_diagonal=False)
    return model


def _room(model: Model, block: Block) -> int:
    """The most elements in all of dense effects of its kind. It grows as the data tie them together."""
    if isinstance(block, Rotated):
        return 0
    if block.is_smooth:
        return MOST_SMOOTH
    if block.dim.size <= _MOST_SHORT:
        return _MOST_DENSE
    if is_summed(model, block):
        # Beside a design matrix with twice as many rows as columns, a square one costs little.
        rows = sum(size_of(likelihood.dims) for likelihood in model.likelihoods)
        return MOST_SMOOTH if 2 * block.dim.size <= rows and not block.scale.dims else _MOST_DENSE
    return _MOST_PAIRED if is_paired(model, block) else 0


def centre_diagonal(model: Model) -> Model:
    """The same for the other effects, element by element, given the coefficients and the dense effects.

    Where one is nested in an earlier effect of any length, each element is given just its own parent.
    """
    rows = sum(size_of(likelihood.dims) for likelihood in model.likelihoods)
    for block in _untuned(model):
        size, parents = block.dim.size, _parents(model, block)
        room = max(_COUPLING_ALWAYS, _COUPLING_PER_ROW * rows) // size
        given: list[Block] = []
        for each in reversed(tuned_blocks(model)):
            most = room if each.standard else max(room, _COEFFICIENTS_PER_ROW * rows // size)
            if not each.is_diagonal and each.stem not in parents and each.dim.size <= most:
                given.insert(0, each)
                room -= each.dim.size
        model = _centre(model, block.name, given, parents, is_diagonal=True)
    return model


def _parents(model: Model, block: Block) -> dict[str, np.ndarray]:
    """A smooth effect's standard variable is no value for each label, unless it is a field's."""
    effects = [each for each in tuned_blocks(model) if each.standard and not block.is_smooth]
    found = {
        each.stem: parents_of(model, block.dim, each.dim)
        for each in effects
        if isinstance(each, Field) or not each.is_smooth
    }
    return {stem: at for stem, at in found.items() if at is not None}


def _untuned(model: Model) -> list[Block]:
    """Shortest first: the scale of a short effect is the least certain, so the others are given it."""
    blocks = (block for block in model.blocks if not block.tunables)
    return sorted(blocks, key=lambda block: (block.dim.size, not isinstance(block, Field)))


def _local_effect(model: Model, field: Field) -> Block | None:
    """An independent effect of the same areas, which no other field has claimed."""
    claimed = {each.local for each in model.blocks if isinstance(each, Field)}
    effects = (each for each in _untuned(model) if not each.is_smooth and each.stem not in claimed)
    return next((each for each in effects if each.dim is field.dim), None)


def _centre(
    model: Model, name: str, given: Sequence[Block], parents: Mapping[str, np.ndarray], *, is_diagonal: bool
) -> Model:
    (block,) = (each for each in model.blocks if each.name == name)
    (prior,) = (each for each in model.priors if each.name == name)
    stem, scale, noise = block.stem, block.scale, noise_of(model)
    tunables = Tunables(model, stem)
    rotates = not is_diagonal and not scale.dims
    axis = Dim.counted(f"{stem}_axis", block.dim.size) if rotates else block.dim
    basis = tunables.add("basis", (block.dim, axis), np.eye(axis.size)) if rotates else None

    precision, information = tunables.add("precision", (axis,)), tunables.offset(axis, given)
    for each in tuned_blocks(model):
        if each.stem in parents:
            at = build.positions(f"{stem}_{each.stem}", (axis,), parents[each.stem])
            value = each.value if each.dim is axis else build.take(each.value, {each.dim: at})
            information = information - tunables.add(f"on_{each.stem}", (axis,)) * value
    if block.shift is not None:
        shift = block.shift if basis is None else build.dot(block.shift, basis, block.dim)
        information = information - precision * shift
    ratio = Number(1.0) if noise is None else tunables.relative_precision(noise)
    z = Param(model.fresh(f"{stem}_z"), (axis,))
    information = Named(information, f"{stem}_information")
    if isinstance(block, Field):
        local = _local_effect(model, block)
        value, jacobian = conditional_field(block, tunables, z, information, ratio, local)
        block = replace(block, local=local.stem if local else None)
    elif block.root is not None and basis is not None:
        value, jacobian = _conditional(block, stem, z, basis, ratio * precision, ratio * information)
    else:
        weighted = scale if noise is None else Named(scale * ratio, f"{stem}_weighted_scale")
        comment = f"Centres `{block.label}` in part: not at all where this is 1, and fully as it nears 0."
        shrink = Named(1 / sqrt(1 + weighted * scale * precision), f"{stem}_shrink", comment)
        standard = shrink * (z + shrink * weighted * information)
        value, jacobian = standard if basis is None else build.dot(basis, standard, axis), log(shrink)
    if block.probe is not None:
        tunables.made["probe"] = block.probe

    factors = (prior_factor(prior), jacobian_factor(stem, jacobian))
    tuned = replace(
        block,
        name=z.name,
        is_diagonal=is_diagonal,
        given=tuple(each.name for each in given),
        parents=parents,
        tunables=tunables.made,
        noise=noise,
    )
    model = replace(model, blocks=tuple(each for each in model.blocks if each.name != name))
    model = substitute(
        model, [Substitution({name: value}, (Prior(z, FLAT, span=prior.span),), factors, (tuned,))]
    )
    text = "is centred as far as the data inform each of its elements, to avoid a funnel"
    return model.noting("centre", f"`{block.label}` {text}.")


def _conditional(
    block: Block, stem: str, z: Param, basis: Expr, precision: Expr, information: Expr
) -> tuple[Expr, Expr]:
    """The same map where the scale is a Cholesky factor: the standard variable, and the log Jacobian."""
    assert block.root is not None
    dim, (axis,) = block.dim, z.dims
    rotated = Named(build.rename(build.dot(basis, block.root, dim), dim.twin, dim), f"{stem}_rotated")
    total = build.identity(dim) + build.dot(precision * rotated, build.rename(rotated, dim, dim.twin), axis)
    comment = f"The Cholesky factor of the conditional precision of the standardised `{block.label}`."
    lower = Named(build.cholesky(total, dim), f"{stem}_lower", comment)
    inverse = Named(build.solve_lower(lower, build.identity(dim), dim), f"{stem}_inverse")
    projected = build.rename(build.dot(information, rotated, axis), dim, dim.twin)
    step = build.rename(z, axis, dim) + build.dot(inverse, projected, dim.twin)
    return build.rename(build.dot(step, inverse, dim), dim.twin, dim), -log(build.diagonal(lower, dim))
