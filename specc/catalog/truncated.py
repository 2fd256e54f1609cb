"""Truncation, which limits the quantity itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc import catalog
from specc.catalog.bounds import tails_anywhere, walled
from specc.catalog.domains import Condition, Support
from specc.catalog.entry import BOUNDS, Idiom, Sampler, given_bounds, is_flat
from specc.catalog.formulas import Tails, exp, log_between, log_normal, maximum, minimum, named
from specc.catalog.inversion import draw_within
from specc.catalog.limits import OfTails, log_mass
from specc.catalog.wrapper import HELD, draw_from
from specc.ir.build import add_all
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number


class Truncated(OfTails):
    """A flat prior becomes uniform once it has two bounds, and otherwise stays improper."""

    def support(self, dist: Dist) -> Support:
        own, limits = catalog.support(dist.parts[0]), given_bounds(dist)
        lower = maximum(own.lower, limits.lower) if own.lower and limits.lower else own.lower or limits.lower
        upper = minimum(own.upper, limits.upper) if own.upper and limits.upper else own.upper or limits.upper
        return replace(own, lower=lower, upper=upper)

    def _uniform(self, dist: Dist) -> Dist | None:
        support = self.support(dist)
        if is_flat(dist.parts[0]) and support.lower and support.upper:
            return Dist("Uniform", {"lower": support.lower, "upper": support.upper})
        return None

    def _log_kept(self, dist: Dist) -> Expr:
        if is_flat(dist.parts[0]):
            return Number(0.0)
        return named("log_kept", log_mass(dist.parts[0], dist.args.get("lower"), dist.args.get("upper")))

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        if uniform := self._uniform(dist):
            return catalog.log_density(uniform, x)
        return walled(catalog.log_density(dist.parts[0], x) - self._log_kept(dist), given_bounds(dist), x)

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails | None:
        if is_flat(dist.parts[0]):
            uniform = self._uniform(dist)
            return catalog.log_tails(uniform, x, strict) if uniform else None
        (part,), limits, support = dist.parts, given_bounds(dist), self.support(dist)

        def inner(x: Expr) -> Tails:
            below, above = here = catalog.log_tails(part, x, strict and not support.discrete)
            if limits.lower is not None:
                below = log_between(catalog.log_tails(part, limits.lower, strict=True), here)
            if limits.upper is not None:
                above = log_between(here, catalog.log_tails(part, limits.upper))
            kept = self._log_kept(dist)
            return below - kept, above - kept

        return None if support.atom else tails_anywhere(support, x, strict, inner)

    def idiom(self, dist: Dist, dims: Dims, backend: str) -> Idiom | None:
        (part,) = dist.parts
        entry = catalog.entry_of(part)
        if backend != "pymc" or entry.pymc is None or not entry.location_scale:
            return None
        head, _, arguments = entry.pymc[:-1].partition("(")
        bounds, args = "".join(f", {name}={{{name}}}" for name in dist.args), {**part.args, **dist.args}
        if part.family == "Normal":
            return Idiom(f"pm.TruncatedNormal({arguments}{bounds})", args)
        # PyMC's other distribution functions may have no gradient.
        is_fixed = all(arg.is_data for arg in args.values())
        return Idiom(f"pm.Truncated({head}.dist({arguments}){bounds})", args) if is_fixed else None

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
        return None if is_flat(dist.parts[0]) else super().objection(dist)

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


ENTRIES = (
    Truncated(
        name="Truncated",
        meaning="`d` within the bounds, which are included, and renormalised",
        parameters=(HELD, *BOUNDS),
    ),
)
