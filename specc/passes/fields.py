"""The change of variables of an ICAR on a large map, at a cost in proportion to its areas."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from specc.catalog.formulas import log, sqrt
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Block
from specc.ir.nodes import Expr, Named
from specc.passes.blocks import Tunables

if TYPE_CHECKING:
    from specc.passes.multilevel import Hierarchy


@dataclass(frozen=True, eq=False, kw_only=True)
class Field(Block):
    """A Gaussian Markov random field. Its standard variable is a free vector less the mean of each part.

    Those means are auxiliary variables, which nothing else reads.
    """

    hierarchy: Hierarchy
    part: Dim
    local: str | None = None  # the stem of an independent effect of the same areas

    def sums(self, values: Expr) -> Expr:
        """Over each connected part of the map."""
        parts, sizes = self.hierarchy.parts, self.hierarchy.sizes
        if sizes[0] == len(parts):
            return build.spread(build.total(values, (self.dim,)), (self.part,))
        # The lone areas come first, and each sum is a difference of running totals.
        ordered = _take(values, self.dim, f"{self.stem}_by_part", self.dim, np.argsort(parts, kind="stable"))
        running, stops = build.along("cumsum", ordered, self.dim), (parts < 0).sum() + np.cumsum(sizes)
        before = _take(running - ordered, self.dim, f"{self.stem}_first", self.part, stops - sizes)
        return _take(running, self.dim, f"{self.stem}_last", self.part, stops - 1) - before

    def spread(self, values: Expr) -> Expr:
        """Each part's value at its areas, and 0 at a lone one."""
        parts = self.hierarchy.parts
        if self.hierarchy.sizes[0] == len(parts):
            return build.total(values, (self.part,))
        is_joined = build.data(f"{self.stem}_is_joined", (self.dim,), parts >= 0)
        return is_joined * _take(values, self.part, f"{self.stem}_part", self.dim, parts.clip(0))

    @property
    def sizes(self) -> Expr:
        return build.data(f"{self.stem}_part_size", (self.part,), self.hierarchy.sizes)


def conditional_field(
    field: Field, tunables: Tunables, z: Expr, information: Expr, ratio: Expr, local: Block | None
) -> tuple[Expr, Expr]:
    """The free vector x, and the log Jacobian. From the coarsest level to the finest, with t = scale**2,

        x = (weighted mean of its parents) / (1 + t * leak) + shrink * (z + shrink * scale * information)
        shrink = 1 / sqrt(prior_precision + t * precision)

    which is triangular in z. So the field is non-centred where the data are weak, and centred where they are
    strong. `ratio` is the data's relative precision. `local` is an independent effect of the same areas, as
    in the BYM model. It is centred given the field, and so dilutes what the data say of the field.
    """
    stem, dim, part, hierarchy = field.stem, field.dim, field.part, field.hierarchy
    dilution: Expr = ratio
    if local is not None:
        dilution = ratio / (1 + ratio * local.scale**2 * tunables.add("local_precision", (dim,)))
    weighted = Named(field.scale * dilution, f"{stem}_weighted_scale")
    strength = Named(field.scale * weighted, f"{stem}_strength")
    precision = tunables.add("prior_precision", (dim,), 1.0) + strength * tunables.made["precision"]
    shrink = Named(1 / sqrt(precision), f"{stem}_shrink")
    own = Named(shrink * (z + shrink * weighted * information), f"{stem}_innovation")
    persistence = tunables.add("persistence", ()) / (1 + strength * tunables.add("leak", (dim,)))
    x = _refined(field, own, Named(persistence, f"{stem}_persistence"))

    # Conditioning by kriging: each part's sum is taken out along `direction`, whose own sum is 1, and is put
    # back evenly, times `stretch`. That is the determinant of this step.
    of_part = _take(strength, dim, f"{stem}_member", part, hierarchy.members)
    stretch = sqrt(
        tunables.add("sum_prior_precision", (part,), 1.0) + of_part * tunables.add("sum_precision", (part,))
    )
    sums, stretch = Named(field.sums(x), f"{stem}_sum"), Named(stretch, f"{stem}_stretch")
    direction = tunables.add("direction", (dim,), hierarchy.spread(1 / hierarchy.sizes))
    value = x - direction * field.spread(sums) + field.spread(stretch * sums / field.sizes)
    return value, build.total(log(shrink), (dim,)) + build.total(log(stretch), (part,))


def _refined(field: Field, own: Expr, persistence: Expr) -> Expr:
    """x = own + persistence * (weights @ x), solved one level at a time."""
    stem, dim, hierarchy = field.stem, field.dim, field.hierarchy
    known = Dim.counted(f"{stem}_root", len(hierarchy.roots))
    x = _take(own, dim, f"{stem}_roots", known, hierarchy.roots)
    for number, level in enumerate(hierarchy.levels, 1):
        name, (places, weights) = f"{stem}_level_{number}", hierarchy.parents(level)
        parent, new = Dim.counted(f"{name}_parent", places.shape[1]), Dim.counted(name, len(level.areas))
        parents = build.take(x, {known: build.positions(f"{name}_parents", (new, parent), places)})
        mean = build.total(build.data(f"{name}_weights", (new, parent), weights) * parents, (parent,))
        at = {dim: build.positions(f"{name}_areas", (new,), level.areas)}
        pieces = [(x, known), (build.take(own, at) + build.take(persistence, at) * mean, new)]
        known = Dim.counted(f"{name}_known", known.size + new.size)
        x = Named(build.concat(pieces, known), name)
    return Named(_take(x, known, f"{stem}_place", dim, np.argsort(hierarchy.order)), f"{stem}_refined")


def _take(values: Expr, dim: Dim, name: str, into: Dim, at: np.ndarray) -> Expr:
    return build.take(values, {dim: build.positions(name, (into,), at)})
