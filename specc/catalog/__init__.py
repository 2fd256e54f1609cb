"""One entry for each distribution and function, read by the checker, both backends and the evaluator."""

from __future__ import annotations

from functools import cache

from specc.catalog.domains import Support
from specc.catalog.entry import Entry
from specc.ir.model import Dist
from specc.ir.nodes import Expr


@cache
def distributions() -> dict[str, tuple[Entry, ...]]:
    """The forms of each distribution, the first form first."""
    # Late, because wrappers look up the distributions that they hold.
    from specc.catalog import real

    forms: dict[str, tuple[Entry, ...]] = {}
    for module in (real,):
        for entry in module.ENTRIES:
            forms[entry.name] = (*forms.get(entry.name, ()), entry)
    return forms


def entry_of(dist: Dist) -> Entry:
    """The form that has the arguments of `dist`."""
    for entry in distributions()[dist.family]:
        values = [parameter for parameter in entry.parameters if parameter.takes != "distribution"]
        required = {parameter.name for parameter in values if not parameter.optional}
        if required <= dist.args.keys() <= {parameter.name for parameter in values}:
            return entry
    raise LookupError(f"{dist.family} has no form with {', '.join(dist.args)}")


def support(dist: Dist) -> Support:
    return entry_of(dist).support(dist)


def log_density(dist: Dist, x: Expr) -> Expr:
    return entry_of(dist).log_density(dist, x)
