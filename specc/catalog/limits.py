"""Truncation, which limits the quantity, and censoring, which limits what is known of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from specc import catalog
from specc.catalog.bounds import is_on_edge, moved_inside, tails_anywhere, walled
from specc.catalog.domains import Condition, Domain, Support
from specc.catalog.entry import Parameter, Sampler
from specc.catalog.formulas import (
    Tails,
    absolute,
    equal,
    exp,
    log1mexp,
    log_between,
    log_normal,
    maximum,
    minimum,
    named,
    where,
)
from specc.catalog.inversion import draw_within
from specc.catalog.wrapper import HELD, Wrapper, draw_from
from specc.ir.build import add_all
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number, apply, is_exactly


@dataclass(frozen=True, kw_only=True)
class _OfTails(Wrapper):
    def objection(self, dist: Dist) -> str | None:
        (part,) = dist.parts
        reason = self.scalar_objection(dist)
        if reason is None and catalog.entry_of(part).log_tails(part, Number(0.0)) is None:
            return f"`{self.name}` needs a distribution function, and none is known for this `{part.family}`"
        return reason


def _tails_before(part: Dist, lower: Expr) -> Tails:
    """Of X < lower. Below 1 a count has only 0, whose density is far cheaper than a tail."""
    support = catalog.support(part)
    if is_exactly(lower, 1) and support.discrete and support.lower and is_exactly(support.lower, 0):
        at_zero = named("log_at_zero", catalog.log_density(part, Number(0.0)))
        return at_zero, log1mexp(at_zero)
    return catalog.log_tails(part, lower, strict=True)


def _log_mass(part: Dist, lower: Expr | None, upper: Expr | None) -> Expr:
    """log P(lower <= X <= upper)."""
    start = None if lower is None else _tails_before(part, lower)
    stop = None if upper is None else catalog.log_tails(part, upper)
    if start and stop:
        return log_between(start, stop)
    return start[1] if start else stop[0] if stop else Number(0.0)


def _limits(dist: Dist) -> Support:
    return Support(dist.args.get("lower"), dist.args.get("upper"))


def _is_flat(dist: Dist) -> bool:
    return dist.parts[0].family in ("Flat", "HalfFlat")


@dataclass(frozen=True, kw_only=True)
class Truncated(_OfTails):
    """A flat prior becomes uniform once it has two bounds, and otherwise stays improper."""

    def support(self, dist: Dist) -> Support:
        own, limits = catalog.support(dist.parts[0]), _limits(dist)
        lower = maximum(own.lower, limits.lower) if own.lower and limits.lower else own.lower or limits.lower
        upper = minimum(own.upper, limits.upper) if own.upper and limits.upper else own.upper or limits.upper
        return replace(own, lower=lower, upper=upper)

    def _uniform(self, dist: Dist) -> Dist | None:
        support = self.support(dist)
        if _is_flat(dist) and support.lower and support.upper:
            return Dist("Uniform", {"lower": support.lower, "upper": support.upper})
        return None

    def _log_kept(self, dist: Dist) -> Expr:
        if _is_flat(dist):
            return Number(0.0)
        return named("log_kept", _log_mass(dist.parts[0], dist.args.get("lower"), dist.args.get("upper")))

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        if uniform := self._uniform(dist):
            return catalog.log_density(uniform, x)
        return walled(catalog.log_density(dist.parts[0], x) - self._log_kept(dist), _limits(dist), x)

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails | None:
        if _is_flat(dist):
            uniform = self._uniform(dist)
            return catalog.log_tails(uniform, x, strict) if uniform else None
        (part,), limits, support = dist.parts, _limits(dist), self.support(dist)

        def inner(x: Expr) -> Tails:
            below, above = here = catalog.log_tails(part, x, strict and not support.discrete)
            if limits.lower is not None:
                below = log_between(catalog.log_tails(part, limits.lower, strict=True), here)
            if limits.upper is not None:
                above = log_between(here, catalog.log_tails(part, limits.upper))
            kept = self._log_kept(dist)
            return below - kept, above - kept

        return None if support.atom else tails_anywhere(support, x, strict, inner)

    def mean(self, dist: Dist) -> Expr | None:
        (part,) = dist.parts
        if part.family != "Normal":
            return None
        mu, sigma, kept = part.args["mu"], part.args["sigma"], self._log_kept(dist)
        signs = {"lower": 1, "upper": -1}
        pulls = (signs[name] * exp(log_normal(end, mu, sigma) - kept) for name, end in dist.args.items())
        return mu + sigma**2 * add_all(pulls)

    def is_normalised(self, dist: Dist) -> bool:
        return self._uniform(dist) is not None or super().is_normalised(dist)

    def can_draw(self, dist: Dist) -> bool:
        return self.is_normalised(dist)

    def objection(self, dist: Dist) -> str | None:
        return None if _is_flat(dist) else super().objection(dist)

    def conditions(self, dist: Dist) -> Iterator[Condition]:
        support = self.support(dist)
        if support.lower and support.upper and dist.args:
            holds = support.lower <= support.upper if support.discrete else support.lower < support.upper
            words = f"the bounds must leave some values that `{dist.parts[0].family}` can give"
            yield Condition(
                holds, "`lower` must be below `upper`, and " * (len(dist.args) - 1) + words, support.lower
            )

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        yield from catalog.value_conditions(dist.parts[0], x)
        if "lower" in dist.args:
            yield Condition(x >= dist.args["lower"], "it must be at least `lower`", x)
        if "upper" in dist.args:
            yield Condition(x <= dist.args["upper"], "it must be at most `upper`", x)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        if uniform := self._uniform(dist):
            return draw_from(uniform, dims, sampler)
        return draw_within(dist, dims, sampler)


def _censoring(dist: Dist, x: Expr) -> dict[str, Expr]:
    """The rows, as 0 or 1, that each argument censors."""
    return {name: arg > x if name == "until" else apply("!=", arg, 0) for name, arg in dist.args.items()}


@dataclass(frozen=True, kw_only=True)
class Censored(_OfTails):
    """Only the density is censored: the draws, the mean and the tails are those of the quantity itself."""

    def support(self, dist: Dist) -> Support:
        return catalog.support(dist.parts[0])

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        (part,), rows, support = dist.parts, _censoring(dist, x), self.support(dist)
        is_censored = add_all(rows.values())
        density = catalog.log_density(part, moved_inside(support, x, is_censored * is_on_edge(support, x)))
        if "until" in rows:
            # The other rows get a harmless interval.
            start = moved_inside(support, x, (1 - rows["until"]) * is_on_edge(support, x))
            stop = named("until", where(rows["until"], dist.args["until"], start + absolute(start) + 1))
            density = where(rows["until"], _log_mass(part, start, stop), density)
        if "right" in rows:
            density = where(rows["right"], _log_mass(part, x, None), density)
        if "left" in rows:
            density = where(rows["left"], _log_mass(part, None, x), density)
        return density

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails:
        return catalog.log_tails(dist.parts[0], x, strict)

    def mean(self, dist: Dist) -> Expr | None:
        return catalog.entry_of(dist.parts[0]).mean(dist.parts[0])

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        rows, support = _censoring(dist, x), self.support(dist)
        ways = add_all(rows.values())
        for condition in catalog.value_conditions(dist.parts[0], x):
            yield replace(condition, holds=maximum(condition.holds, ways > 0))
        if len(rows) > 1:
            yield Condition(ways <= 1, "a row may be censored in only one way", x)
        if support.lower or support.upper:
            yield Condition(
                _has_room(dist, x, support),
                f"its censoring must allow some value of `{dist.parts[0].family}`",
                x,
            )

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return draw_from(dist.parts[0], dims, sampler)


def _has_room(dist: Dist, x: Expr, support: Support) -> Expr:
    """Whether each censored row's range meets the support in more than a point without probability."""
    rows, empty = _censoring(dist, x), []
    before = "<" if support.discrete or support.atom else "<="
    for name, is_censored in rows.items():
        if support.lower is not None and name != "right":
            empty.append(
                is_censored * apply(before, dist.args["until"] if name == "until" else x, support.lower)
            )
        if support.upper is not None and name != "left":
            empty.append(is_censored * apply(before, support.upper, x))
    return equal(add_all(empty), 0)


CONDITION = Domain("a condition, or 0 or 1", 0, 1, closed=True, whole=True)

ENTRIES = (
    Truncated(
        name="Truncated",
        meaning="`d` within the bounds, which are included, and renormalised",
        parameters=(HELD, *(Parameter(name, by_name=True, optional=True) for name in ("lower", "upper"))),
    ),
    Censored(
        name="Censored",
        meaning=(
            "where the condition `left` or `right` holds, the quantity is at most or at least the outcome; "
            "where `until` exceeds the outcome, it lies between the two, both included"
        ),
        parameters=(
            HELD,
            *(Parameter(name, CONDITION, by_name=True, optional=True) for name in ("left", "right")),
            Parameter("until", by_name=True, optional=True),
        ),
    ),
)
