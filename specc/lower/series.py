"""`RandomWalk` and `AR` as the likelihood of a column: each row given the one before it."""

from __future__ import annotations

import numpy as np

from specc import catalog
from specc.errors import SpecError
from specc.ir import build
from specc.ir.model import Dist
from specc.ir.nodes import Expr, apply
from specc.lower.arguments import bind
from specc.lower.checks import Target, check_dims, check_domain
from specc.lower.lags import previous
from specc.lower.site import Site
from specc.lower.structures import check_even_steps
from specc.spec import syntax


def likelihood(site: Site, node: syntax.Call, outcome: Expr, target: Target) -> Dist:
    """A walk takes its first row as given. `AR` starts in its steady state."""
    (entry,), (dim,) = catalog.distributions()[node.function.text], target.dims
    written = bind(node, entry.parameters)
    if "first" in written:
        message = f"a `RandomWalk` of the column `{target.name}` takes its first row as given"
        raise SpecError(message, written["first"].span, "leave `first` out")
    check_even_steps(site.context, dim, node)
    args = dict(zip(written, site.numbers(written.values()), strict=True))
    for each in entry.parameters:
        if each.name in args:
            value, place = args[each.name], written[each.name]
            check_dims(site, value.dims, place, target)
            check_domain(site.context, value, each.domain, f"`{each.name}` of `{entry.name}`", place.span)
    if "rho" not in args:
        return Dist("Normal", {"mu": previous(site.context, node, outcome, np.nan), **args}, span=node.span)
    is_first = build.data("is_first", (dim,), np.arange(dim.size) == 0)
    mu = args["rho"] * previous(site.context, node, outcome, 0.0)
    sigma = args["sigma"] / apply("sqrt", 1 - is_first * args["rho"] ** 2)
    return Dist("Normal", {"mu": mu, "sigma": sigma}, span=node.span)
