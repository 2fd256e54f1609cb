"""The priors of Gaussian series, as the rows of a banded least-squares problem."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from specc.catalog.formulas import LOG_SQRT_2PI, log, where
from specc.catalog.series import first_of
from specc.catalog.vectors import neighbours
from specc.ir import build
from specc.ir.dims import Dim, Dims, shape_of, size_of
from specc.ir.model import Prior
from specc.ir.nodes import Along, Expr, Number, Param
from specc.ir.traverse import Rewriter, params_in
from specc.passes.latent.affine import Term
from specc.passes.latent.banded import TARGET, Column, Row
from specc.passes.linear import ONE

# The precision of a flat start, relative to that of a step: below rounding, but it can be divided by.
DIFFUSE = 1e-30


@dataclass
class Walks:
    """Priors over the same dims, each a series along the last. They are flattened, series after series.

    The unknown for each is its deepest running sum, such as `cumsum(slope)`, of which it is a difference.
    That map has a Jacobian of 1.
    """

    priors: Sequence[Prior]
    sums: list[list[Expr]] = field(init=False)  # for each prior: itself, then stand-ins for its running sums

    def __post_init__(self) -> None:
        self.sums = [[prior.param] for prior in self.priors]
        self.standing_in = Rewriter(self._stand_in)

    @property
    def dims(self) -> Dims:
        return self.priors[0].dims

    @property
    def name(self) -> str:
        return self.priors[0].name

    @cached_property
    def flat(self) -> Dim:
        return Dim.counted(f"{self.name}_element", size_of(self.dims))

    def terms(self) -> dict[Expr, list[Term]]:
        """Of each prior and running sum that `standing_in` has met."""
        places = np.arange(self.flat.size).reshape(shape_of(self.dims))
        found: dict[Expr, list[Term]] = {}
        for series, sums in enumerate(self.sums):
            for depth, node in enumerate(reversed(sums)):
                found[node] = []
                for lag in range(depth + 1):
                    at = np.where(places % self.dims[-1].size >= lag, places - lag, -1)
                    position = build.positions(f"{self.name}_index", self.dims, at)
                    found[node].append(Term(series, Number(_difference(depth, lag)), position))
        return found

    def at_zero(self, node: Expr) -> Expr:
        return Rewriter(swaps={each: build.spread(0, self.dims) for sums in self.sums for each in sums})(node)

    def restored(self, node: Expr) -> Expr:
        """With the running sums in place of their stand-ins."""
        swaps = {}
        for value, *sums in self.sums:
            for each in sums:
                value = swaps[each] = build.along("cumsum", value, self.dims[-1])
        return Rewriter(swaps=swaps)(node)

    def values(self, unknowns: Sequence[Expr]) -> dict[str, Expr]:
        """The priors, from the flat unknowns."""
        time, found = self.dims[-1], {}
        steps = neighbours(time)
        for prior, sums, unknown in zip(self.priors, self.sums, unknowns, strict=True):
            value = build.unflatten(unknown, self.flat, self.dims)
            for _ in sums[1:]:
                earlier, later = steps.pair(value)
                value = build.concat([(steps.first(value), None), (later - earlier, steps.steps)], time)
            found[prior.name] = value
        return found

    def log_constant(self) -> Expr:
        """The priors' log density less their squares, plus log(2 pi) / 2 for each element."""
        constant: Expr = Number(0.0)
        for prior in self.priors:
            steps, first = neighbours(self.dims[-1]), _first(prior)[1]
            later = build.total(log(steps.later(prior.dist.args["sigma"])), (*self.dims[:-1], steps.steps))
            constant -= later + build.total(-LOG_SQRT_2PI if first is None else log(first), self.dims[:-1])
        return constant

    def _stand_in(self, node: Expr) -> Expr:
        if isinstance(node, Param):
            return next((prior.param for prior in self.priors if prior.name == node.name), node)
        if isinstance(node, Along) and node.calls("cumsum") and node.dim is self.dims[-1]:
            return self._running_sum(node.operand) if self.is_read_by(node) else node
        return node

    def is_read_by(self, node: Expr) -> bool:
        return not params_in(node).isdisjoint(prior.name for prior in self.priors)

    def _running_sum(self, node: Expr) -> Expr:
        time, node = self.dims[-1], build.unnamed(node)
        for prior, sums in zip(self.priors, self.sums, strict=True):
            if node in sums:
                if node is sums[-1]:
                    sums.append(Param(prior.name, self.dims))
                return sums[sums.index(node) + 1]
        if self.is_read_by(node) and node.calls("+", "-", "neg"):
            return node.with_children(tuple(map(self._running_sum, node.children)))
        if (
            self.is_read_by(node)
            and node.calls("*")
            and sum(time in each.dims for each in node.children) == 1
        ):
            parts = (self._running_sum(each) if time in each.dims else each for each in node.children)
            return node.with_children(tuple(parts))
        return build.along("cumsum", node, time)

    def prior_row(self, series: int, step: Dim) -> Row:
        """(1 - rho B) (1 - B) ** depth x, for the backshift B. The steps that pad the end are unrelated."""
        prior, depth, length = self.priors[series], len(self.sums[series]) - 1, self.dims[-1].size
        places = np.arange(step.size)
        times = np.where(places < self.flat.size, places % length, -1)
        index = np.unravel_index(places.clip(max=self.flat.size - 1), shape_of(self.dims))
        at = {
            dim: build.positions(f"{dim.name}_index", (step,), each)
            for dim, each in zip(self.dims, index, strict=True)
        }
        is_first = build.data("is_first", (step,), times == 0)
        is_later = build.data("is_later", (step,), times > 0)

        def by_step(first: Expr, later: Expr, padding: float) -> Expr:
            others = where(is_later, build.take(later, at), padding)
            return where(is_first, build.take(first, at), others)

        args, (first_mu, first_sigma) = prior.dist.args, _first(prior)
        precision = args["sigma"] ** -2
        start = DIFFUSE * precision if first_sigma is None else first_sigma**-2
        entries: dict[Column, Expr] = {(series, 0): ONE}
        is_series = prior.dist.family != "Normal"
        for lag in range(1, depth + is_series + 1):
            rho = build.take(args.get("rho", ONE), at) if is_series else Number(0.0)
            entry = _difference(depth, lag) - rho * _difference(depth, lag - 1)
            entries[series, lag] = build.data("has_lag", (step,), times >= lag) * entry
        if first_sigma is not None and prior.dist.family != "AR":
            entries[TARGET] = by_step(first_mu, args.get("mu", Number(0.0)), 0.0)
        return Row(by_step(start, precision, 1.0), entries)


def is_gaussian(prior: Prior) -> bool:
    family = prior.dist.family
    return family in ("Normal", "AR") or (
        family == "RandomWalk" and first_of(prior.dist).family in ("Normal", "Flat")
    )


def has_flat_start(prior: Prior) -> bool:
    return _first(prior)[1] is None


def _first(prior: Prior) -> tuple[Expr, Expr | None]:
    """The mean and sd of each series' first element. A flat one has no sd."""
    dist = prior.dist
    first = dist.map(neighbours(prior.dims[-1]).first) if dist.family == "Normal" else first_of(dist)
    return first.args.get("mu", Number(0.0)), first.args.get("sigma")


def _difference(depth: int, lag: int) -> float:
    """The coefficient of B ** lag in (1 - B) ** depth."""
    return float((-1) ** lag * math.comb(depth, lag))
