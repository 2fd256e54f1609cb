"""The discrete priors of a model, with the values that each can take and a number for each element."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from specc import catalog
from specc.catalog.discrete import previous_of, unnumbered, value_at
from specc.errors import SpecError
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import shape_of, size_of
from specc.ir.model import Dist, Model, Prior
from specc.ir.nodes import Expr
from specc.passes.ranges import Ranges

MOST_STATES = 100_000  # of the elements that are summed together


@dataclass(frozen=True, eq=False)
class Latent:
    """Each element takes one of `values` values, from `lowest` on. The elements are numbered from `start`."""

    prior: Prior
    start: int
    lowest: Expr
    values: int

    @property
    def name(self) -> str:
        return self.prior.name

    @property
    def elements(self) -> np.ndarray:
        return self.start + np.arange(size_of(self.prior.dims)).reshape(shape_of(self.prior.dims))

    @property
    def chain(self) -> Dist | None:
        dist = unnumbered(self.prior.dist)
        return dist if dist.family == "MarkovChain" else None

    @property
    def previous_name(self) -> str:
        """Stands for a chain's value at the element before. No name in a spec holds a backtick."""
        return f"`before {self.name}"

    @property
    def previous(self) -> np.ndarray:
        """The number of the element before each one, or -1."""
        if self.chain is None:
            return np.full_like(self.elements, -1)
        return np.where((before := previous_of(self.chain)) < 0, -1, self.elements[..., before])

    @property
    def dtype(self) -> np.dtype:
        """The smallest type that holds its values. It is signed, so that differences come out right."""
        if self.prior.dist.family == "Numbered":
            values = constant(self.prior.dist.args["numbers"])
        else:
            values = np.add.outer(constant(self.lowest), [0, self.values - 1])
        if (values % 1).any() or (largest := abs(values).max()) >= 2**31:
            return np.dtype(np.float64)
        return np.min_scalar_type(-int(largest) - 1)

    def value(self, position: Expr | float) -> Expr:
        return value_at(self.prior.dist, self.lowest + position)

    def values_at(self, positions: np.ndarray) -> np.ndarray:
        """`value` for an array (..., *its dims), in small integers, which is several times as fast."""
        if self.prior.dist.family == "Numbered":
            return constant(self.prior.dist.args["numbers"]).astype(self.dtype).take(positions)
        return np.asarray(positions + constant(build.spread(self.lowest, self.prior.dims)).astype(self.dtype))


def is_discrete(prior: Prior) -> bool:
    return catalog.support(prior.dist).discrete


def latents_of(model: Model) -> list[Latent]:
    latents, start = list[Latent](), 0
    priors = list(filter(is_discrete, model.priors))
    ranges = Ranges(model) if priors else None
    for prior in priors:
        assert ranges is not None
        latents.append(Latent(prior, start, *_range(prior, ranges)))
        start += size_of(prior.dims)
    return latents


def _range(prior: Prior, ranges: Ranges) -> tuple[Expr, int]:
    """A bound that depends on other priors is taken at its widest; the density rules out the rest."""
    support = catalog.support(unnumbered(prior.dist))
    assert support.lower is not None and support.upper is not None
    lowest = np.ceil(constant(support.lower) if support.lower.is_data else ranges(support.lower)[0])
    lower = build.data(f"{prior.name}_lowest", support.lower.dims if lowest.ndim else (), lowest)
    width = ranges(support.upper - lower)[1]
    if not math.isfinite(width):
        message = f"the bounds of `{prior.name}` must be known, so that its values can be summed out"
        raise SpecError(message, prior.dist.span, "use numbers, columns or other discrete priors for them")
    if width >= MOST_STATES:
        message = f"`{prior.name}` has {width + 1:,.0f} values to sum over; the limit is {MOST_STATES:,}"
        raise SpecError(message, prior.dist.span, "narrow its bounds, or give it a continuous prior")
    return lower, max(math.floor(width) + 1, 1)
