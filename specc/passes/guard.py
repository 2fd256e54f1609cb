"""Rejects points at which an argument leaves its domain, or an outcome its support."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc import catalog
from specc.catalog.formulas import where
from specc.evaluate.expressions import constant
from specc.ir.model import Dist, Factor, Model
from specc.ir.nodes import Along, Apply, Concat, Dot, Expr, Named, Number, Param, Reduce, Slice, Spread, Take
from specc.ir.traverse import walk

Range = tuple[float, float]
_ANY: Range = (-math.inf, math.inf)
_RANGES: dict[str, Range] = {
    **dict.fromkeys(("exp", "softplus", "sqrt", "abs", "sd"), (0, math.inf)),
    **dict.fromkeys(("inv_logit", "normal_cdf", "softmax", "==", "!=", "<", "<=", ">", ">="), (0, 1)),
    **dict.fromkeys(("sin", "cos", "tanh", "erf"), (-1, 1)),
}


def guard(model: Model) -> Model:
    """Adds a factor of minus infinity for each condition that the priors' supports do not already secure.

        y ~ Poisson(a + b * x)   =>   a factor where(a + b * x >= 0, 0, -inf)

    A formula alone may stay finite outside its domain: Poisson's does, at a count of 0.
    """
    ranges = _Ranges(model)
    factors = []
    uses = [(prior.name, prior.dist, None) for prior in model.priors]
    observed = [likelihood.observed() for likelihood in model.likelihoods]
    for name, dist, value in [*uses, *((each.name, each.dist, each.value) for each in observed)]:
        for condition in _conditions(dist, value, ranges):
            factors.append(Factor(f"{name}_is_valid", where(condition, 0, -math.inf)))
    return replace(model, factors=(*model.factors, *factors))


def _conditions(dist: Dist, value: Expr | None, ranges: _Ranges) -> Iterator[Expr]:
    for parameter in catalog.entry_of(dist).parameters:
        arg = dist.args.get(parameter.name)
        if arg is not None and not arg.is_data:
            lowest, highest = ranges(arg)
            if lowest < parameter.domain.lower:
                yield arg >= parameter.domain.lower
            if highest > parameter.domain.upper:
                yield arg <= parameter.domain.upper
    for part in dist.parts:
        yield from _conditions(part, None, ranges)
    if value is not None:
        support = catalog.support(dist)
        if support.lower is not None and not (support.lower.is_data and value.is_data):
            yield value >= support.lower
        if support.upper is not None and not (support.upper.is_data and value.is_data):
            yield value <= support.upper


class _Ranges:
    """Bounds on every element of an expression, by interval arithmetic."""

    def __init__(self, model: Model) -> None:
        self._known: dict[Expr, Range] = {}
        self._priors: dict[str, Range] = {}
        for prior in model.priors:
            support = catalog.support(prior.dist)
            lower = -math.inf if support.lower is None else self(support.lower)[0]
            upper = math.inf if support.upper is None else self(support.upper)[1]
            self._priors[prior.name] = (lower, upper)

    def __call__(self, root: Expr) -> Range:
        for node in walk([root], lambda node: not node.is_data and node not in self._known):
            if node not in self._known:
                self._known[node] = self._range(node)
        return self._known[root]

    def _range(self, node: Expr) -> Range:
        if node.is_data:
            values = constant(node).astype(np.float64, copy=False)
            return float(np.nanmin(values, initial=math.inf)), float(np.nanmax(values, initial=-math.inf))
        if isinstance(node, Param):
            return self._priors.get(node.name, _ANY)
        parts = [self._known[child] for child in node.children]
        function = getattr(node, "function", None)
        if isinstance(node, Named | Slice | Spread | Take) or function in ("mean", "min", "max"):
            return parts[0]
        if isinstance(node, Concat) or function in ("where", "minimum", "maximum"):
            lows, highs = zip(*parts[function == "where" :], strict=True)
            return max(lows) if function == "maximum" else min(lows), max(highs)
        if isinstance(node, Apply | Reduce | Along) and node.function in _RANGES:
            return _RANGES[node.function]
        if isinstance(node, Apply) and function in ("+", "-"):
            (a, b), (c, d) = parts
            return (a + c, b + d) if function == "+" else (a - d, b - c)
        if function == "**" and isinstance(power := node.children[1], Number) and power.value % 2 == 0:
            return 0, math.inf
        if all(low >= 0 for low, _ in parts):
            if function in ("*", "prod"):
                return 0, 1 if all(high <= 1 for _, high in parts) else math.inf
            if isinstance(node, Dot) or function in ("/", "**", "sum", "cumsum"):
                return 0, math.inf
        return _ANY
