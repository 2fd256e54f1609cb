"""A vector whose elements increase."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc.catalog import lookup
from specc.catalog.calls import Call, Variable
from specc.catalog.domains import Condition, Support
from specc.catalog.entry import Sampler, own_dim
from specc.catalog.formulas import lgamma
from specc.catalog.vectors import neighbours
from specc.catalog.wrapper import HELD, Wrapper, call_of, draw_from, draws_of
from specc.errors import SpecError
from specc.ir.build import count, total
from specc.ir.dims import Dim, Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr

_ROUNDS = 2000


def _is_exchangeable(dist: Dist) -> bool:
    (part,) = dist.parts
    varies = any(own_dim(dist) in arg.dims for arg in part.expressions())
    return not varies and not lookup.entry_of(part).joint_dims(part)


class Ordered(Wrapper):
    def support(self, dist: Dist) -> Support:
        return replace(lookup.support(dist.parts[0]), joint="ordered")

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        dim, each = own_dim(dist), lookup.log_density(dist.parts[0], x)
        density = total(each, (dim,)) if dim in each.dims else each
        return density + lgamma(count(dim) + 1) if self.is_normalised(dist) else density

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        (part,) = dist.parts
        is_plain = self.is_normalised(dist) and lookup.entry_of(part).location_scale
        inner = call_of(part, variable) if is_plain else None
        return inner and Call("Ordered({d})", {"d": inner})

    def unnamed_call(self, dist: Dist, variable: Variable) -> Call | None:
        return None  # the module's `Ordered` makes only named variables

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        (part,) = dist.parts
        if _is_exchangeable(dist):
            sort = variable.choose("pt.sort({draws})", "{draws}.sort().values")
            return Call(sort, {"draws": draws_of(part, variable)})
        candidates = variable.over((Dim.counted("candidate", _ROUNDS), *variable.dims))
        return Call("first_increasing({draws})", {"draws": draws_of(part, candidates)})

    def is_normalised(self, dist: Dist) -> bool:
        return _is_exchangeable(dist) and super().is_normalised(dist)

    def objection(self, dist: Dist) -> str | None:
        (part,) = dist.parts
        support = lookup.support(part)
        if support.discrete or support.atom:
            return f"`Ordered` needs a continuous distribution, but `{part.family}` can give ties"
        if support.joint:
            return f"`Ordered` cannot add to the constraint that `{part.family}` has already"
        if any(end and own_dim(dist) in end.dims for end in (support.lower, support.upper)):
            return f"`Ordered` needs the same bounds for all of `{own_dim(dist).name}`"
        return super().objection(dist)

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        yield from lookup.value_conditions(dist.parts[0], x)
        earlier, later = neighbours(own_dim(dist)).pair(x)
        yield Condition(earlier < later, f"it must increase along `{own_dim(dist).name}`", later)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        draws = draw_from(dist.parts[0], dims, sampler)
        if _is_exchangeable(dist):
            return np.sort(draws, axis=-1)
        for _ in range(_ROUNDS):
            unordered = (np.diff(draws, axis=-1) < 0).any(axis=-1, keepdims=True)
            if not unordered.any():
                return draws
            draws = np.where(unordered, draw_from(dist.parts[0], dims, sampler), draws)
        raise SpecError(
            f"this `Ordered` cannot be drawn: `{dist.parts[0].family}` hardly ever gives increasing values",
            dist.span,
            help="give all elements the same distribution, or move their means further apart",
        )


ENTRIES = (
    Ordered(
        name="Ordered",
        meaning=(
            "`d`, constrained to increase along the last dim. It is normalised only if all elements have "
            "the same proper distribution"
        ),
        parameters=(HELD,),
        own_dim="joint",
    ),
)
