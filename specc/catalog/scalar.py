"""A distribution of independent elements, declared as data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specc.catalog.domains import Support
from specc.catalog.entry import Entry, Sampler
from specc.ir.build import include
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number, Operand, as_expr

# Each takes the arguments by name; those of a value take it first.
Formula = Callable[..., Operand]


@dataclass(frozen=True, kw_only=True)
class Scalar(Entry):
    """A bound is a number or the name of an argument. `random` takes a generator and a shape first."""

    logp: Formula
    random: Callable[..., np.ndarray] | None = None  # None: improper
    logcdf: Formula | None = None
    logccdf: Formula | None = None
    expected: Formula | None = None
    lower: float | str | None = None
    upper: float | str | None = None
    discrete: bool = False

    def support(self, dist: Dist) -> Support:
        def bound(value: float | str | None) -> Expr | None:
            return None if value is None else dist.args[value] if isinstance(value, str) else Number(value)

        return Support(bound(self.lower), bound(self.upper), self.discrete)

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        return include(self.logp(x, **dist.args), *x.dims)

    def log_cdf(self, dist: Dist, x: Expr) -> Expr | None:
        return None if self.logcdf is None else as_expr(self.logcdf(x, **dist.args))

    def log_ccdf(self, dist: Dist, x: Expr) -> Expr | None:
        return None if self.logccdf is None else as_expr(self.logccdf(x, **dist.args))

    def mean(self, dist: Dist) -> Expr | None:
        return None if self.expected is None else as_expr(self.expected(**dist.args))

    def is_normalised(self, dist: Dist) -> bool:
        return self.random is not None

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        assert self.random is not None, f"{self.name} is improper"
        args = {name: sampler.values(arg, dims) for name, arg in dist.args.items()}
        return np.asarray(self.random(sampler.rng, sampler.shape(dims), **args), dtype=np.float64)
