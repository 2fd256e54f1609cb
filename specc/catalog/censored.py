"""Censoring, which limits what is known of the quantity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc.catalog import lookup
from specc.catalog.bounds import is_on_edge, moved_inside
from specc.catalog.calls import Call, Variable
from specc.catalog.domains import Condition, Domain, Support
from specc.catalog.entry import Parameter, Sampler
from specc.catalog.formulas import Tails, absolute, equal, maximum, named, where
from specc.catalog.limits import OfTails, log_mass
from specc.catalog.wrapper import HELD, draw_from, draws_of
from specc.ir.build import add_all
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, apply


def _censoring(dist: Dist, x: Expr) -> dict[str, Expr]:
    """The rows, as 0 or 1, that each argument censors."""
    return {name: arg > x if name == "until" else apply("!=", arg, 0) for name, arg in dist.args.items()}


class Censored(OfTails):
    """Only the density is censored: the draws, the mean and the tails are those of the quantity itself."""

    def support(self, dist: Dist) -> Support:
        return lookup.support(dist.parts[0])

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        (part,), rows, support = dist.parts, _censoring(dist, x), self.support(dist)
        is_censored = add_all(rows.values())
        density = lookup.log_density(part, moved_inside(support, x, is_censored * is_on_edge(support, x)))
        if "until" in rows:
            # The other rows get a harmless interval.
            start = moved_inside(support, x, (1 - rows["until"]) * is_on_edge(support, x))
            stop = named("until", where(rows["until"], dist.args["until"], start + absolute(start) + 1))
            density = where(rows["until"], log_mass(part, start, stop), density)
        if "right" in rows:
            density = where(rows["right"], log_mass(part, x, None), density)
        if "left" in rows:
            density = where(rows["left"], log_mass(part, None, x), density)
        return density

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails:
        return lookup.log_tails(dist.parts[0], x, strict)

    def mean(self, dist: Dist) -> Expr | None:
        return lookup.entry_of(dist.parts[0]).mean(dist.parts[0])

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        rows, support = _censoring(dist, x), self.support(dist)
        ways = add_all(rows.values())
        for condition in lookup.value_conditions(dist.parts[0], x):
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

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        # `pm.Censored` would clip its draws at limits that only the censored rows have.
        return draws_of(dist.parts[0], variable)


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
    Censored(
        name="Censored",
        meaning=(
            "where the condition `right` holds, the true value is at least the outcome. Where `left` holds, "
            "it is at most the outcome. Where `until` exceeds the outcome, it lies between them, inclusive"
        ),
        parameters=(
            HELD,
            *(Parameter(name, CONDITION, by_name=True, optional=True) for name in ("left", "right")),
            Parameter("until", by_name=True, optional=True),
        ),
    ),
)
