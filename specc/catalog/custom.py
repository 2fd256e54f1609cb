"""A density that the user writes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from specc.catalog.bounds import walled
from specc.catalog.domains import Condition, Support
from specc.catalog.entry import Entry, Parameter, Sampler
from specc.errors import SpecError
from specc.ir.build import include
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Param
from specc.ir.traverse import params_in


@dataclass(frozen=True, kw_only=True)
class LogDensity(Entry):
    def support(self, dist: Dist) -> Support:
        return Support(dist.args.get("lower"), dist.args.get("upper"))

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        """An expression that has summed its own variable counts once; any other, once for each element."""
        expr = dist.args["expr"]
        is_summed = isinstance(x, Param) and x.name in params_in(expr)
        return walled(expr if is_summed else include(expr, *x.dims), self.support(dist), x)

    def is_normalised(self, dist: Dist) -> bool:
        return False

    def conditions(self, dist: Dist) -> Iterator[Condition]:
        support = self.support(dist)
        if support.lower and support.upper:
            yield Condition(support.lower < support.upper, "`lower` must be below `upper`", support.lower)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        raise SpecError(
            "a `LogDensity` has no random draws",
            dist.span,
            help="write it with the named distributions to draw from it",
        )


ENTRIES = (
    LogDensity(
        name="LogDensity",
        meaning="`expr` is the log density, and may use the variable itself. It cannot be drawn from",
        parameters=(
            Parameter("expr"),
            *(Parameter(name, by_name=True, optional=True) for name in ("lower", "upper")),
        ),
    ),
)
