"""Finite mixtures, with the component summed out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np

from specc.catalog import lookup
from specc.catalog.bounds import IMPOSSIBLE, NEGLIGIBLE
from specc.catalog.calls import Call, Variable
from specc.catalog.categories import draw_positions, sums_to_one
from specc.catalog.domains import PROBABILITY, Condition, Support
from specc.catalog.entry import Parameter, Sampler, own_dim
from specc.catalog.formulas import Tails, equal, log, maximum, minimum, named, where
from specc.catalog.wrapper import HELD, Wrapper, call_of, draw_from, draws_of, is_categorical
from specc.ir.build import include, over, spread, stack, take, total
from specc.ir.dims import Dim, Dims, without
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number, is_exactly


def _per_component(dist: Dist, values: list[Expr]) -> Expr:
    return values[0] if len(values) == 1 else stack(values, own_dim(dist))


def _log_mix(dist: Dist, values: list[Expr]) -> Expr:
    terms = named("log_component", log(dist.args["w"]) + _per_component(dist, values))
    if not all(_is_positive_inside(part) for part in dist.parts):
        # The gradient of a sum of impossible terms is NaN, and must not reach an enclosing mixture's.
        terms = where(equal(terms, IMPOSSIBLE), IMPOSSIBLE, terms)
    return over("logsumexp", terms, own_dim(dist))


def _is_positive_inside(part: Dist) -> bool:
    """Whether it is certain that the density is never zero."""
    support = lookup.support(part)
    return not (part.parts or support.bounds or support.discrete)


def _log_component(part: Dist, x: Expr, is_inside: bool, joint: Dims) -> Expr:
    density = (lookup.log_density if is_inside else lookup.log_density_anywhere)(part, x)
    return total(density, tuple(dim for dim in joint if dim in density.dims))


def _is_shared(ends: list[Expr | None], dim: Dim) -> bool:
    """Whether all components have one bound, whatever the spec's numbers are."""
    first = ends[0]
    if isinstance(first, Number) and not first.written:
        return all(end is not None and is_exactly(end, first.value) for end in ends)
    return all(end is first for end in ends) and (first is None or (first.is_data and dim not in first.dims))


def _outermost(ends: list[Expr | None], dim: Dim, pair: Callable[..., Expr], reduction: str) -> Expr | None:
    bounds = [end for end in ends if end is not None]
    if len(bounds) < len(ends):
        return None
    bound = bounds[0] if _is_shared(ends, dim) else reduce(pair, bounds)
    return over(reduction, bound, dim) if dim in bound.dims else bound


class Mixture(Wrapper):
    """With the argument `each`, all the elements along that value's dim share their component."""

    def support(self, dist: Dist) -> Support:
        each, dim = list(map(lookup.support, dist.parts)), own_dim(dist)
        lower = _outermost([one.lower for one in each], dim, minimum, "min")
        upper = _outermost([one.upper for one in each], dim, maximum, "max")
        return Support(lower, upper, each[0].discrete, atom=any(one.atom for one in each))

    def joint_dims(self, dist: Dist) -> Dims:
        if "each" in dist.args:
            return dist.args["each"].dims
        return lookup.entry_of(dist.parts[0]).joint_dims(dist.parts[0])

    def _has_one_support(self, dist: Dist) -> bool:
        each, dim = list(map(lookup.support, dist.parts)), own_dim(dist)
        if is_categorical(dist):
            return True
        alike = len({part.family for part in dist.parts}) == 1 or each[0].discrete
        plain = not any(part.parts for part in dist.parts)
        same = _is_shared([one.lower for one in each], dim) and _is_shared([one.upper for one in each], dim)
        return same and ((alike and plain) or not (each[0].lower or each[0].upper))

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        is_inside, joint = self._has_one_support(dist), self.joint_dims(dist)
        return _log_mix(dist, [_log_component(part, x, is_inside, joint) for part in dist.parts])

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails | None:
        each = [tails for part in dist.parts if (tails := lookup.entry_of(part).log_tails(part, x, strict))]
        if len(each) < len(dist.parts):
            return None
        below, above = (
            _log_mix(dist, [maximum(tails[side], NEGLIGIBLE) for tails in each]) for side in (0, 1)
        )
        return below, above

    def mean(self, dist: Dist) -> Expr | None:
        means = [mean for part in dist.parts if (mean := lookup.entry_of(part).mean(part))]
        if len(means) < len(dist.parts):
            return None
        return total(dist.args["w"] * _per_component(dist, means), (own_dim(dist),))

    def objection(self, dist: Dist) -> str | None:
        dim, each = own_dim(dist), list(map(lookup.support, dist.parts))
        if len(dist.parts) not in (1, dim.size):
            return f"`Mixture` has {dim.size} weights but {len(dist.parts)} distributions"
        if len(dist.parts) > 1 and any(dim in arg.dims for part in dist.parts for arg in part.expressions()):
            return f"each distribution in the list is one component, so none may vary over `{dim.name}`"
        if len({(one.discrete, one.atom) for one in each}) > 1:
            return "`Mixture` cannot add a probability to a density: its components must be of one kind"
        shared = self.joint_dims(dist) if "each" in dist.args else ()
        kinds = {
            (is_categorical(part), lookup.entry_of(part).joint_dims(part) or shared) for part in dist.parts
        }
        if len(kinds) > 1:
            return "the components of `Mixture` must all give the same kind of value"
        for part, one in zip(dist.parts, each, strict=True):
            if one.joint:
                return f"`Mixture` cannot hold `{part.family}`, whose elements are constrained together"
            if part.over is dim:
                return f"`{dim.name}` cannot number both the components and the elements of `{part.family}`"
        return super().objection(dist)

    def conditions(self, dist: Dist) -> Iterator[Condition]:
        yield sums_to_one("the weights", dist.args["w"], own_dim(dist))

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        if self._has_one_support(dist):
            yield from lookup.value_conditions(dist.parts[0], x)
            return
        joint = self.joint_dims(dist)
        each = [lookup.holds_throughout(lookup.can_give(part, x), joint) for part in dist.parts]
        words = f"some component must be able to give {'its whole row' if joint else 'it'}"
        yield Condition(over("max", _per_component(dist, each), own_dim(dist)), words, x)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        dim, joint = own_dim(dist), self.joint_dims(dist)
        chosen = draw_positions(dist.args["w"], dim, without(dims, *joint), sampler)[
            (..., *(None for _ in joint))
        ]
        draws = np.full(sampler.shape(dims), np.nan)
        for at in range(dim.size):
            part = dist.parts[at % len(dist.parts)].map(partial(take, where={dim: at}))
            np.copyto(draws, draw_from(part, dims, sampler), where=chosen == at)
        return draws

    def _component(self, dist: Dist, variable: Variable) -> Variable:
        """One distribution for all components has their dim, just before its joint ones."""
        joint = self.joint_dims(dist)
        stacked = variable.over((*without(variable.dims, *joint), own_dim(dist), *joint))
        return stacked if len(dist.parts) == 1 else variable

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        dist = lookup.with_pinned_arguments(dist)
        dim, batch = own_dim(dist), without(variable.dims, *self.joint_dims(dist))
        parts = [call for part in dist.parts if (call := call_of(part, self._component(dist, variable)))]
        # Beyond a component's support, the libraries' gradients are NaN.
        if (
            len(parts) < len(dist.parts)
            or any(part.parts for part in dist.parts)
            or not self._has_one_support(dist)
        ):
            return None
        weights = variable.array(include(dist.args["w"], dim), (*batch, dim))
        if "each" in dist.args:
            if variable.backend == "pymc":  # Its components cannot be rows of independent values.
                return None
            parts = [Call("{d}.to_event(1)", {"d": part}) for part in parts]
        if variable.backend == "pymc":
            held = parts[0] if len(parts) == 1 else parts
            return Call("pm.Mixture(w={w}, comp_dists={d})", {"w": weights, "d": held})
        if len(parts) > 1 or not variable.is_observed:  # torch has no transform for a mixture's support
            return None
        spelling = "dist.MixtureSameFamily(dist.Categorical({w}).expand({size}), {d})"
        return Call(spelling, {"w": weights, "size": batch, "d": parts[0]})

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        dims = (*without(variable.dims, *self.joint_dims(dist)), own_dim(dist))
        draws = [draws_of(part, self._component(dist, variable)) for part in dist.parts]
        return Call(
            "draw_mixture({w}, {draws})",
            {"w": variable.array(spread(dist.args["w"], dims), dims), "draws": draws},
        )


ENTRIES = (
    Mixture(
        name="Mixture",
        meaning=(
            "a mixture with the weights `w`. `d` is a list of components, or one distribution that varies "
            "over the dim of `w`. Each row of an outcome has its own class, and so does each element of a "
            'prior. To change that, set `each` to `"cell"` or `"row"`'
        ),
        parameters=(
            Parameter("w", PROBABILITY, "vector"),
            HELD,
            Parameter("each", takes="label", by_name=True, optional=True),
        ),
        own_dim="consumes",
    ),
)
