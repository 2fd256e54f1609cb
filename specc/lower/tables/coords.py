"""The labels of each dim: listed, counted, or learned from columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from specc.data import distinct_labels, fitted_positions, label_array
from specc.data.times import days_between
from specc.errors import SpecError
from specc.ir.dims import Dim
from specc.lower.expressions import Site, bind, site_of
from specc.lower.expressions.signatures import form
from specc.lower.scope import Cells, Key, Scope, limits, shown
from specc.spec import syntax

_DATE = r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4})"
_RANGE_OF_TIMES = re.compile(rf"{_DATE}\.\..*|.*\.\.{_DATE}|\d{{4}}-\d\d\.\.\d{{4}}-\d\d")


def lower_dim(scope: Scope, key: Key) -> Dim:
    names, site = scope.names, site_of(scope, key)
    if key.name in names.row_dims:
        return scope.inputs.frames[names.row_dims[key.name]].dim
    if key.name in names.matrix_dims:
        return scope.value(names.matrix_dims[key.name]).dims[-1]
    if key.name in names.spec.coords:
        return _declared(site, names.spec.coords[key.name].value)
    columns = names.columns_named(key.name)
    return _of_columns(site, [column_cells(scope, column) for column in columns])


def column_cells(scope: Scope, column: Key) -> Cells:
    value = scope.value(column)
    return value if isinstance(value, Cells) else site_of(scope, column).labels_of(value, column.name)


def _declared(site: Site, node: syntax.Expr) -> Dim:
    name = site.within.name
    match node:
        case syntax.List():
            return _fixed(site, _listed(name, node))
        case syntax.Range() if _RANGE_OF_TIMES.fullmatch(f"{node.first.text}..{node.last.text}"):
            return _fixed(site, _days(node))
        case syntax.Range():
            first, last = (site.whole(end, "the end of a range") for end in (node.first, node.last))
            return _counted(site, first, last, node)
        case syntax.Call(function=syntax.Name(name="union")):
            if node.keywords or not node.args:
                raise SpecError("`union` takes one or more columns", node.span, "write union(home, away)")
            return _of_columns(site, site.scope.problems.each(site.cells, node.args))
        case syntax.Call(function=syntax.Name(name="without")):
            written = bind(node, form("dim", "label"))
            whole = site.dim(written["dim"])
            return _learned(site, np.delete(whole.labels, site.label(written["label"], whole)))
    value = site.value(node)
    if not value.dims:
        return _counted(site, 1, site.whole(node, f"the size of `{name}`", 1), node)
    if isinstance(node, syntax.Name) and site.scope.names.value(node, site.within).kind == "dim":
        return _learned(site, value.dims[0].labels)
    return _of_columns(site, [site.as_cells(value, node)])


def _listed(dim: str, node: syntax.List) -> np.ndarray:
    labels: dict[object, None] = {}
    for item in node.items:
        if (label := getattr(item, "value", item.text)) in labels:
            raise SpecError(f"`{dim}` has the label `{label}` twice", item.span, "each label stands once")
        labels[label] = None
    if not labels:
        raise SpecError(f"`{dim}` has no labels", node.span, "a dim needs at least one")
    return label_array(list(labels))


def _days(node: syntax.Range) -> np.ndarray:
    """The ends are read as typed, since as expressions they would be subtractions."""
    days = days_between(node.first.text, node.last.text)
    if days is None or not len(days):
        help = "write two dates, the earlier first, as in 2024-01-31..2024-03-01; or list the labels"
        raise SpecError(f"{shown(node.text)} is not a range of days", node.span, help)
    return label_array(days.astype(str))


def _counted(site: Site, first: int, last: int, node: syntax.Node) -> Dim:
    name = site.within.name
    if last < first:
        message = f"the range {shown(node.text)} is empty: it runs from {first} to {last}"
        raise SpecError(message, node.span, "the first end cannot be above the last")
    limits.refuse_over(limits.LABELS, last - first + 1, f"`{name}`", "labels", node.span, "use a smaller dim")
    if max(-first, last) >= 2**53:
        raise SpecError("the ends of a range must be below 2^53", node.span, "list the labels instead")
    return _fixed(site, np.arange(first, last + 1))


def _fixed(site: Site, labels: np.ndarray) -> Dim:
    return Dim(site.within.name, site.scope.frozen.label_set(site.within.name, lambda: labels))


def _of_columns(site: Site, columns: Sequence[Cells]) -> Dim:
    outcomes = {column.name for column in site.scope.inputs.plan.outcomes}
    is_outcome = all(cells.name in outcomes for cells in columns)
    dim = _learned(site, distinct_labels(*(cells.labels for cells in columns)), grows=not is_outcome)
    site.scope.built.dim_sources[dim] = [cells.name for cells in columns]
    return dim


def _learned(site: Site, found: np.ndarray, grows: bool = True) -> Dim:
    """The frozen labels, extended by those of `found` that are not among them."""
    scope, dim = site.scope, _fixed(site, found)
    if not dim.size:
        message = f"`{dim.name}` has no labels"
        raise SpecError(message, scope.names.span(site.within), "a dim needs at least one")
    if not grows or not (unseen := fitted_positions(found, dim.labels) < 0).any():
        return dim
    longer = Dim(dim.name, label_array([*dim.labels.tolist(), *found[unseen].tolist()]))
    scope.frozen.sizes[longer] = dim.size
    return longer
