"""`RandomWalk` and `AR` in time: the order of their steps, and the length of each."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from specc import catalog
from specc.catalog.domains import NON_NEGATIVE
from specc.data.times import days_between
from specc.errors import SpecError
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Prior
from specc.ir.nodes import Expr, Named, Param, apply
from specc.lower.expressions import Bound, Definition, Site, bind, check_domain, read_argument
from specc.lower.expressions.lags import previous
from specc.lower.expressions.order import sequence_of, timeline_of
from specc.lower.expressions.signatures import form
from specc.lower.scope import Scope
from specc.lower.scope.plan import SERIES
from specc.lower.scope.timelines import STEP_TOLERANCE, Sequence, Timeline
from specc.lower.tables.coords import column_cells
from specc.spec import syntax

__all__ = ["SERIES", "add_prior", "likelihood", "over_steps"]

_GAPS = ("scale", "ignore")


def likelihood(site: Site, node: syntax.Call, outcome: Expr, target: Definition) -> Dist:
    """Each row given the one before. A walk takes its first row as given; `AR` starts in its steady state."""
    scope, (entry,), (dim,) = site.scope, catalog.distributions()[node.function.text], target.dims
    written = bind(node, (*entry.parameters, *form("by=?")))
    if "first" in written:
        message = f"a `RandomWalk` of the column `{target.name}` takes its first row as given"
        raise SpecError(message, written["first"].span, "leave `first` out")
    gaps = _gaps(written)
    sequence = sequence_of(site, node, written, dim, scope, allows_gaps=gaps == "scale")
    domains = {each.name: each.domain for each in entry.parameters if each.takes == "number"}
    read = scope.problems.each(
        lambda name: read_argument(site, node, written, name, domains[name], target), domains
    )
    args = _with_lengths(scope, sequence, gaps, dict(zip(domains, read, strict=True)), dim)
    earlier = sequence.earlier(np.array(1), id(node) in scope.inputs.steady)
    if "rho" not in args:
        return Dist("Normal", {"mu": previous(scope, node, outcome, earlier, np.nan), **args}, span=node.span)
    is_first = build.data("is_first", (dim,), earlier < 0)
    mu = args["rho"] * previous(scope, node, outcome, earlier, 0.0)
    sigma = args["sigma"] / apply("sqrt", 1 - is_first * args["rho"] ** 2)
    return Dist("Normal", {"mu": mu, "sigma": sigma}, span=node.span)


def over_steps(
    site: Site, node: syntax.Call, written: Bound, args: dict[str, Expr], dim: Dim
) -> dict[str, Expr]:
    """The arguments of a series along `dim`, once its steps have been checked."""
    scope, gaps = site.scope, _gaps(written)
    timeline = sequence_of(site, node, {}, dim, scope, allows_gaps=True).timeline
    if not timeline.scales and dim in scope.built.dim_sources:
        scope.log.lints.append(partial(_check_declared, scope, dim, node))
    firsts, places = _distinct_times(timeline)
    times = replace(
        timeline,
        keys=np.arange(len(firsts), dtype=np.float64),
        scales=[scale[firsts] for scale in timeline.scales],
        labels=timeline.labels[firsts],
        scenarios=np.minimum(timeline.scenarios[firsts], 0),
    )
    sequence = Sequence(node, times, np.zeros(len(firsts), dtype=np.intp), allows_gaps=gaps == "scale")
    scope.built.sequences.append(sequence)
    return _with_lengths(scope, sequence, gaps, args, dim, places)


def add_prior(site: Site, prior: Prior) -> Expr:
    """The prior itself if its labels are its steps; otherwise a look-up in a hidden prior over those."""
    scope, dim = site.scope, prior.dims[-1]
    firsts, places = _distinct_times(timeline_of(site, dim))
    if np.array_equal(places, np.arange(dim.size)):
        scope.add_prior(prior, site.within)
        return prior.param
    step = scope.fresh_dim(f"{prior.name}_step", dim.labels[firsts])
    at = build.positions(f"{step.name}_index", (step,), firsts)
    param = Param(scope.fresh_name(f"{prior.name}_values"), (*prior.dims[:-1], step), span=prior.span)
    dist = replace(prior.dist.map(lambda node: build.take(node, {dim: at})), over=step)
    init = None if prior.init is None else prior.init[..., firsts]
    scope.add_prior(replace(prior, param=param, dist=dist, init=init, description=None), site.within)
    value = build.take(param, {step: build.positions(f"{prior.name}_index", (dim,), places)})
    named = Named(build.spread(value, prior.dims), prior.name, prior.description, span=prior.span)
    scope.built.named[prior.name] = named
    return named


def _distinct_times(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The first label at each time, the fitted times before the others; and each label's place among them."""
    _, firsts, places = np.unique(timeline.keys, return_index=True, return_inverse=True)
    order = np.argsort(timeline.is_new[firsts], kind="stable")
    return firsts[order], np.argsort(order)[places]


def _gaps(written: Bound) -> str | None:
    if (node := written.get("gaps")) is None:
        return None
    if not isinstance(node, syntax.Text) or node.value not in _GAPS:
        help = 'write gaps="scale" if the length of a step counts, or gaps="ignore" if all count alike'
        raise SpecError('`gaps` must be "scale" or "ignore", in quotes', node.span, help)
    return node.value


def _with_lengths(
    scope: Scope,
    sequence: Sequence,
    gaps: str | None,
    args: dict[str, Expr],
    dim: Dim,
    places: np.ndarray | slice = slice(None),
) -> dict[str, Expr]:
    """The exact transition over each step: Brownian motion for a walk, and Ornstein-Uhlenbeck for `AR`."""
    if gaps is None:
        _check_even(scope, sequence)
    if gaps != "scale":
        return args
    lengths = _lengths(sequence)
    length = build.data(f"{dim.name}_step_length", (dim,), lengths[places])
    if "rho" not in args:
        return {"sigma": args["sigma"] * apply("sqrt", length)}
    if (lengths != np.rint(lengths)).any():
        _check_not_negative(scope, args["rho"], sequence.call)
    rho = args["rho"] ** length
    return {"rho": rho, "sigma": args["sigma"] * apply("sqrt", (1 - rho**2) / (1 - args["rho"] ** 2))}


def _lengths(sequence: Sequence) -> np.ndarray:
    """1 where a series starts."""
    name, call = sequence.timeline.name, sequence.call
    lengths = np.where(sequence.previous < 0, 1, sequence.steps()[-1]) if sequence.timeline.scales else np.nan
    if np.isnan(lengths).any():
        message = f'gaps="scale" needs the time of each step, but `{name}` does not give it'
        raise SpecError(
            message, call.span, "give every row a number or a date, and name that column in `order`"
        )
    if (np.asarray(lengths) <= 0).any():
        help = "each step needs a later time than the one before, and new ones come after the fitted ones"
        goes = _step_text(sequence, int(np.argmax(np.asarray(lengths) <= 0)))
        raise SpecError(f"`{call.function.name}` needs `{name}` to rise, but it goes {goes}", call.span, help)
    return np.asarray(lengths)


def _check_not_negative(scope: Scope, rho: Expr, node: syntax.Call) -> None:
    what = "with steps that are not whole numbers, `rho` of `AR`"
    check_domain(scope, rho, NON_NEGATIVE, what, node.span)
    if isinstance(param := build.unnamed(rho), Param) and param.name in scope.built.priors:
        lower = catalog.support(scope.built.priors[param.name].dist).lower
        if lower is None or (lower.is_data and (constant(lower) < 0).any()):
            raise SpecError(f"{what} cannot be negative", node.span, "give it a prior such as Beta(2, 2)")


def _check_even(scope: Scope, sequence: Sequence) -> None:
    timeline, scales = sequence.timeline, sequence.steps()
    if not scales or not len(known := sequence.in_order[~np.isnan(scales[0][sequence.in_order])]):
        return
    uneven = [
        (steps[known] <= 0) | ~np.isclose(steps[known], steps[known[0]], STEP_TOLERANCE, 0)
        for steps in scales
    ]
    if not all(each.any() for each in uneven):
        return
    at, function = known[np.argmax(uneven[0])], sequence.call.function.name
    start = f" after going {_step_text(sequence, known[0])}" * int(at != known[0])
    goes = f"{_step_text(sequence, at)}{start}"
    message = f"`{function}` needs `{timeline.name}` to rise in even steps, but it goes {goes}"
    help = "give each step a row, even if its outcome is empty"
    if not timeline.table and not timeline.is_new.any():
        ends = [timeline.shown(place) for place in sequence.in_order[[0, -1]]]
        steps = "1..20" if days_between(*ends) is None else "..".join(ends)
        help += (
            f"; or declare every step, and any to forecast, under `coords`, as in `{timeline.name}: {steps}`"
        )
    if timeline.is_file_order and scales[0][at] < 0:
        help = "sort the rows, or name their times in the table's `order`"
    elif not timeline.is_new.any():
        help += '; or write gaps="scale" if the length of a step counts, or gaps="ignore" if it does not'
    raise SpecError(message, sequence.call.span, help)


def _step_text(sequence: Sequence, at: int) -> str:
    return f"from `{sequence.timeline.shown(sequence.previous[at])}` to `{sequence.timeline.shown(at)}`"


def _check_declared(scope: Scope, dim: Dim, node: syntax.Call) -> None:
    """Text in alphabetical order is rarely in the order of time."""
    columns = (key for name in scope.built.dim_sources[dim] for key in scope.names.columns_named(name))
    if not any(column_cells(scope, key).labels.ranks is not None for key in columns):
        listed = ", ".join(map(str, dim.labels[:9])) + ", ..." * (dim.size > 9)
        message = f"`{node.function.name}` runs along `{dim.name}`, whose labels are text in no known order"
        raise SpecError(
            message, node.span, f"list them from first to last under `coords`: `{dim.name}: [{listed}]`"
        )
