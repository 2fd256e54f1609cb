"""Rejects points at which an argument leaves its domain, or an outcome its support."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from specc import catalog
from specc.catalog.formulas import where
from specc.ir.model import Dist, Factor, Model
from specc.ir.nodes import Expr
from specc.passes.ranges import Ranges


def guard(model: Model) -> Model:
    """Adds a factor of minus infinity for each condition that the priors' supports do not already secure.

        y ~ Poisson(a + b * x)   =>   a factor where(a + b * x >= 0, 0, -inf)

    A formula alone may stay finite outside its domain: Poisson's does, at a count of 0.
    """
    ranges = Ranges(model)
    factors = []
    uses = [(prior.name, prior.dist, None) for prior in model.priors]
    observed = [likelihood.observed() for likelihood in model.likelihoods]
    for name, dist, value in [*uses, *((each.name, each.dist, each.value) for each in observed)]:
        for condition in _conditions(dist, value, ranges):
            factors.append(Factor(f"{name}_is_valid", where(condition, 0, -math.inf)))
    return replace(model, factors=(*model.factors, *factors))


def _conditions(dist: Dist, value: Expr | None, ranges: Ranges) -> Iterator[Expr]:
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
