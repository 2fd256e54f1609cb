"""What the catalog knows about one form of a distribution."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from specc.catalog.domains import REAL, Domain, Support
from specc.ir.dims import Dims, shape_of
from specc.ir.model import Dist
from specc.ir.nodes import Expr


@dataclass(frozen=True)
class Parameter:
    """An argument as users write it.

    `takes` says what stands there: a number for each element; a `vector` over the entry's own dim; a `matrix`
    over that dim and its twin; a `distribution`, or a list of them, which go to `Dist.parts`; or a `label`.
    """

    name: str
    domain: Domain = REAL
    takes: Literal["number", "vector", "matrix", "distribution", "label"] = "number"
    by_name: bool = False  # it cannot be given by position
    optional: bool = False


@dataclass(frozen=True)
class Sampler:
    """What drawing needs: `values(node, dims)` evaluates a node so that it broadcasts to (count, *dims)."""

    rng: np.random.Generator
    count: int
    values: Callable[[Expr, Dims], np.ndarray]

    def shape(self, dims: Dims) -> tuple[int, ...]:
        return (self.count, *shape_of(dims))


@dataclass(frozen=True, kw_only=True)
class Entry(ABC):
    """One form of a distribution. Its density is a formula in the IR, so every backend gets the same one.

    `own_dim` says what `Dist.over` is: the variable's last dim, over which the distribution is `joint`, or a
    dim of the arguments that it `consumes`.

    `pymc` and `pyro` spell the backend's own class, with `{name}` for each argument. An entry has none where
    that class is missing or inexact, and the formula is printed instead.
    """

    name: str
    meaning: str
    parameters: tuple[Parameter, ...] = ()
    own_dim: Literal["joint", "consumes"] | None = None
    pymc: str | None = None
    pyro: str | None = None
    # `mu + sigma * x` has this distribution when x has it with mu 0 and sigma 1.
    location_scale: bool = False

    @abstractmethod
    def support(self, dist: Dist) -> Support: ...

    @abstractmethod
    def log_density(self, dist: Dist, x: Expr) -> Expr:
        """With its constants, for x within the support, over all of x's dims but a joint one."""

    @abstractmethod
    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        """Independent draws, in the shape (count, *dims)."""

    def log_cdf(self, dist: Dist, x: Expr) -> Expr | None:
        """log P(X <= x), where it is known."""
        return None

    def log_ccdf(self, dist: Dist, x: Expr) -> Expr | None:
        """log P(X > x), where it is known."""
        return None

    def mean(self, dist: Dist) -> Expr | None:
        return None

    def is_normalised(self, dist: Dist) -> bool:
        """Whether the density is known to integrate to 1."""
        return True
