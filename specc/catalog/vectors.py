"""What the distributions of vectors share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from specc.catalog.domains import Support
from specc.catalog.entry import Entry, Sampler, own_dim
from specc.errors import SpecError
from specc.ir.build import data, include, take
from specc.ir.dims import Dim, Dims
from specc.ir.model import Dist
from specc.ir.nodes import Data, Expr, Slice


def indices(dim: Dim) -> Data:
    """0, 1, 2, ... as numbers."""
    return data(f"{dim.name}_position", (dim,), np.arange(dim.size))


@dataclass(frozen=True)
class Neighbours:
    """The steps from each element of `dim` to the next."""

    dim: Dim
    steps: Dim

    def first(self, node: Expr) -> Expr:
        return take(node, {self.dim: 0})

    def later(self, node: Expr) -> Expr:
        """The value at the end of each step."""
        return Slice(node, self.dim, self.steps, 1) if self.dim in node.dims else node

    def pair(self, node: Expr) -> tuple[Expr, Expr]:
        node = include(node, self.dim)
        return Slice(node, self.dim, self.steps, None, -1), self.later(node)


def neighbours(dim: Dim) -> Neighbours:
    return Neighbours(dim, Dim(f"{dim.name}_step", dim.labels[1:]))


@dataclass(frozen=True, kw_only=True)
class Joint(Entry):
    """A distribution over the variable's last dim. An argument of one number holds for all of it."""

    own_dim: Literal["joint", "consumes"] | None = "joint"

    def support(self, dist: Dist) -> Support:
        return Support()

    def objection(self, dist: Dist) -> str | None:
        dim = own_dim(dist)
        for parameter in self.parameters:
            arg = dist.args.get(parameter.name)
            if arg is None:
                continue
            if parameter.takes == "number" and {dim, dim.twin} & set(arg.dims):
                return f"`{parameter.name}` of `{self.name}` must be one number for all of `{dim.name}`"
            if parameter.takes == "matrix" and set(arg.dims) != {dim, dim.twin}:
                return f"`{parameter.name}` of `{self.name}` must be a matrix over [{dim.name}, {dim.name}]"
        return None

    def extend(
        self, dist: Dist, dims: Dims, known_mask: np.ndarray, known_values: np.ndarray, sampler: Sampler
    ) -> np.ndarray:
        refuse_part_of_a_vector(dist, self.joint_dims(dist), dims, known_mask)
        return super().extend(dist, dims, known_mask, known_values, sampler)


def refuse_part_of_a_vector(dist: Dist, joint: Dims, dims: Dims, known_mask: np.ndarray) -> None:
    """Whole new vectors can always be drawn, but not every distribution can lengthen one."""
    known = np.broadcast_to(known_mask, [dim.size for dim in dims])
    axes = tuple(map(dims.index, joint))
    if (known.any(axis=axes) != known.all(axis=axes)).any():
        raise SpecError(
            f"`{dist.family}` ties the labels of `{joint[0].name}` together, so it cannot add a new one",
            dist.span,
            help="predict for labels that the fit has seen, or fit again with the new ones",
        )
