"""What some distributions need from labels: categories, even steps, and edges."""

from __future__ import annotations

import numpy as np

from specc import catalog
from specc.catalog.entry import Entry
from specc.data import label_array, label_numbers, positions
from specc.errors import SpecError, counted, quoted
from specc.ir import build
from specc.ir.dims import Dim, Dims, without
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number
from specc.lower.arguments import Bound
from specc.lower.checks import Target, check_dims
from specc.lower.context import Context
from specc.lower.lookups import locate
from specc.lower.operators import as_dates
from specc.lower.problems import Skipped, shown
from specc.lower.site import Site
from specc.spec import syntax

SERIES = ("RandomWalk", "AR")


def dim_of_list(site: Site, entry: Entry, node: syntax.List, written: Bound, target: Target) -> Dim:
    """The dim of a list of probabilities, scores, cutpoints or weights."""
    if not entry.categorical or "cuts" in written:
        name = "cut" if entry.categorical else "component"
        return site.context.fresh_dim(name, np.arange(1, len(node.items) + 1))
    dim = site.context.dim(target.name)
    return (
        Dim(dim.name, np.delete(dim.labels, site.label(written["base"], dim))) if "base" in written else dim
    )


def likeliest(context: Context, dims: Dims, target: Target) -> Dim:
    """Of several dims that a distribution might consume, the one that was most likely meant."""
    own = [dim for dim in dims if target.name in (dim.name, *context.dim_sources.get(dim, ()))]
    free = [dim for dim in dims if dim not in context.dim_sources and not context.sheet_of((dim,))]
    return (own or free or list(dims))[-1]


def with_base(site: Site, scores: Expr, dim: Dim, node: syntax.Node, target: Target) -> tuple[Expr, Dim]:
    """The scores with a 0 in front, for the label `base`."""
    base = site.cells(node)
    if base.dims or not base.labels.distinct:
        raise SpecError("`base` must be one label", node.span, 'quote it, as in base="A"')
    label = base.labels.distinct[0]
    if positions([label], dim.labels)[0] >= 0:
        help = f'give the scores a dim that lacks it: `rival: without({dim.name}, "{label}")`'
        raise SpecError(f"the base `{label}` is also a label of `{dim.name}`", node.span, help)
    whole = site.context.fresh_dim(f"{target.name}_category", label_array([label, *dim.labels.tolist()]))
    return build.concat([(Number(0.0), None), (scores, dim)], whole), whole


def categories_of(context: Context, dist: Dist, name: str) -> Dim | None:
    """The labels that a category outcome may hold."""
    if not catalog.entry_of(dist).categorical or dist.over is None or dist.parts:
        found = [categories_of(context, part, name) for part in dist.parts]
        first = next(iter(found), None)
        if any(
            (a is None) != (first is None) or (a and first and list(a.labels) != list(first.labels))
            for a in found
        ):
            raise SpecError("the components differ in their categories", dist.span, "give them all the same")
        return first
    if "cuts" not in dist.args:
        return dist.over
    dim, coord = context.dim(name), context.names.spec.coords.get(name)
    if label_numbers(dim.labels) is None and not (coord and isinstance(coord.value, syntax.List)):
        help = f"list them from low to high under `coords`: `{name}: [{', '.join(map(str, dim.labels[:9]))}]`"
        raise SpecError(f"the labels of `{name}` are text, so their order is unknown", dist.span, help)
    if dist.over.size != dim.size - 1:
        message = f"`{name}` has {dim.size} categories, but there are {counted(dist.over.size, 'cutpoint')}"
        help = f"declare `{dist.over.name}: size({name}) - 1`, or list every category under `coords`"
        raise SpecError(message, dist.span, help)
    return dim


def trials(site: Site, dim: Dim) -> Expr:
    """The row sums of the outcome. In prediction, a row without counts cannot be drawn."""
    context = site.context
    counts = next(each.observed for each in context.outcomes.values() if each.likelihood == site.within)
    return context.compute(f"n_{site.within.name}", build.total(counts, (dim,)), without(counts.dims, dim))


def check_even_steps(context: Context, dim: Dim, node: syntax.Call) -> None:
    sheet = context.sheet_of((dim,))
    if sheet and sheet.spec.key is None:
        scales = [np.searchsorted(sheet.passed, sheet.kept).astype(float)]
    elif (numbers := label_numbers(dim.labels)) is not None:
        scales = [numbers]
    elif (dates := as_dates(dim.labels.tolist())) is not None:
        months = dates.astype("datetime64[M]")
        days = dates.astype("datetime64[D]")
        ends_month = (days + np.timedelta64(1, "D")).astype("datetime64[M]") > months
        same_day = (dates - months == (dates - months)[0]).all() or (
            ends_month.all() and (days == dates).all()
        )
        scales = [months.astype(np.int64).astype(float)] * bool(same_day) + [
            dates.astype(np.int64).astype(float)
        ]
    else:
        return
    steps = [np.diff(scale) for scale in scales]
    uneven = [(step <= 0) | ~np.isclose(step, step[:1], rtol=1e-6, atol=0) for step in steps]
    if all(each.any() for each in uneven):
        at = int(np.argmax(uneven[0]))
        pair = f"from `{dim.labels[at]}` to `{dim.labels[at + 1]}`"
        start = f" after going from `{dim.labels[0]}` to `{dim.labels[1]}`" * (at > 0)
        message = (
            f"`{node.function.name}` needs `{dim.name}` to rise in even steps, but it goes {pair}{start}"
        )
        help = "sort the rows, and give each step a row, even if its outcome is empty"
        raise SpecError(
            message,
            node.span,
            help
            if sheet or context.predicting
            else f"declare every step under `coords`, as in `{dim.name}: 1..20`",
        )


def icar(site: Site, node: syntax.Call, written: Bound, dim: Dim, target: Target) -> Dist:
    context, ends = site.context, [written["node1"], written["node2"]]
    columns = context.problems.each(site.cells, ends)
    if columns[0].dims != columns[1].dims or len(columns[0].dims) != 1:
        message = f"{shown(ends[0].text)} and {shown(ends[1].text)} are not two columns of one table"
        raise SpecError(message, node.span, "each row of that table names two neighbours")
    located = context.problems.each(
        lambda pair: locate(context, pair[0], dim, pair[1]), zip(columns, ends, strict=True)
    )
    if gaps := [gap for _, gap in located if gap is not None]:
        context.flaws.use(gaps)
        raise Skipped
    pairs = np.sort(np.column_stack([at.values for at, _ in located]), axis=1)
    if (loops := pairs[:, 0] == pairs[:, 1]).any():
        message = f"{quoted(dim.labels[pairs[loops, 0]])} cannot be its own neighbour"
        raise context.blame(message, columns[0].dims, loops, node.span, "remove those rows")
    pairs = np.unique(pairs, axis=0)
    edge = context.fresh_dim(f"{target.name}_edge", np.arange(1, len(pairs) + 1))
    args: dict[str, Expr] = {
        name: build.positions(f"{target.name}_{name}", (edge,), pairs[:, place])
        for place, name in enumerate(("node1", "node2"))
    }
    args["sigma"] = site.number(written["sigma"]) if "sigma" in written else Number(1.0)
    if "sigma" in written:
        whole = Target(f"the scale of {target.name}", without(target.dims, dim), is_outcome=True)
        check_dims(site, args["sigma"].dims, written["sigma"], whole)
    return Dist("ICAR", args, over=dim, span=node.span)
