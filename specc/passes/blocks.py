"""What `noncentre`, `centre` and `decorrelate` share: blocks, and the tunable constants of their maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from specc import catalog
from specc.ir import build
from specc.ir.dims import Dim, Dims, shape_of
from specc.ir.model import Block, Model, Prior
from specc.ir.names import fresh
from specc.ir.nodes import Expr, Named, Tunable
from specc.ir.traverse import params_in
from specc.passes.ranges import is_bounded
from specc.passes.substitute import ancestors

# The most elements of series, areas and Gaussian processes for which dense matrices save more than they cost.
MOST_SMOOTH = 1_200


@dataclass
class Tunables:
    """Makes a block's tunable constants. They start at the values that make its map the identity."""

    model: Model
    prefix: str
    made: dict[str, Tunable] = field(default_factory=dict)

    def add(self, role: str, dims: Dims, values: ArrayLike = 0.0) -> Tunable:
        # A run saves them by name.
        taken = {node.name for block in self.model.blocks for node in block.tunables.values()}
        name = fresh(f"{self.prefix}_{role}", taken.__contains__)
        self.made[role] = Tunable(name, dims, np.full(shape_of(dims), values, np.float64))
        return self.made[role]

    def offset(self, dim: Dim, given: Sequence[Block]) -> Expr:
        """An affine function of the blocks `given`."""
        offset = self.add("offset", (dim,))
        if not given:
            return offset
        if len(given) == 1:
            column = Dim(f"{self.prefix}_given", given[0].dim.labels)
            values = build.rename(given[0].value, given[0].dim, column)
        else:
            column = Dim.counted(f"{self.prefix}_given", sum(block.dim.size for block in given))
            values = build.concat([(block.value, block.dim) for block in given], column)
        return offset - build.dot(self.add("coupling", (dim, column)), values, column)

    def relative_precision(self, noise: Expr) -> Expr:
        """The data's precision at this noise sd, relative to that at which the constants were tuned."""
        return Named((self.add("noise", (), 1.0) / noise) ** 2, f"{self.prefix}_precision_ratio")


@dataclass(frozen=True, eq=False, kw_only=True)
class Warped(Prior):
    """What `warp` samples in place of some scales."""

    tunables: Mapping[str, Tunable]  # by role


def scale_priors(model: Model, *others: Expr) -> set[str]:
    """The priors on which the blocks' scales, or `others`, depend: directly or through other priors."""
    nodes = [node for block in model.blocks for node in (block.scale, block.correlation) if node is not None]
    return ancestors(model, *nodes, *others)


def tuned_blocks(model: Model) -> list[Block]:
    return [block for block in model.blocks if block.tunables]


def noise_of(model: Model) -> Expr | None:
    """The one unknown sd of the model's only likelihood, if it has one that no block depends on."""
    if tuned := tuned_blocks(model):
        return tuned[0].noise
    if len(model.likelihoods) != 1:
        return None
    dist = model.likelihoods[0].dist
    sigma = dist.args["sigma"] if dist.family in ("Normal", "LogNormal", "StudentT") else None
    if sigma is None or sigma.dims or sigma.is_data:
        return None
    return None if scale_priors(model, sigma) & {block.name for block in model.blocks} else sigma


def is_unbounded(prior: Prior) -> bool:
    is_free = (
        not (is_bounded(prior.dist) or isinstance(prior, Warped))
        and catalog.support(prior.dist).joint is None
    )
    return is_free and prior.name not in params_in(*prior.dist.expressions())
