"""Numbers from dates: differences, comparisons, and the parts of the calendar."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from specc.data import as_times
from specc.data.times import parse_stamp
from specc.errors import SpecError
from specc.ir.dims import align, union
from specc.ir.nodes import Expr
from specc.lower.expressions.signatures import Bound
from specc.lower.expressions.site import Site
from specc.lower.scope import Cells, Scope, Value, check_size, shown
from specc.lower.scope.cells import is_text
from specc.lower.scope.empties import from_labels
from specc.spec import syntax

_DAY = 86_400e6  # times are counted in microseconds since 1970
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, three days after a Monday


def _count(times: np.ndarray, unit: str) -> np.ndarray:
    return times.astype(f"datetime64[{unit}]").astype(np.int64)


PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "year": lambda times: _count(times, "Y") + 1970,
    "month": lambda times: _count(times, "M") % 12 + 1,
    "weekday": lambda times: (_count(times, "D") + _EPOCH_WEEKDAY) % 7 + 1,
    "day_of_year": lambda times: _count(times, "D") - _count(times.astype("datetime64[Y]"), "D") + 1,
    "hour": lambda times: _count(times, "h") % 24,
}


def holds_dates(value: Value) -> bool:
    """Whether its first label is a date or a period, so that the others must be."""
    return isinstance(value, Cells) and is_text(value) and _dates(value.labels.distinct[:1]) is not None


def part(site: Site, node: syntax.Call, written: Bound) -> Expr:
    """`year(d)` and the like, as the stamp's own clock shows them."""
    cells = site.cells(written["date"])
    values = PARTS[node.function.name](_read(site.scope, cells, node, local=True))
    return _of_cells(site, node, cells.labels.spread(values, np.nan).reshape(cells.codes.shape), [cells])


def days(site: Site, node: syntax.Node, written: Bound) -> Expr:
    cells = site.cells(written["date"])
    times = _microseconds(site.scope, cells, node)
    if not np.isfinite(times).any():
        raise SpecError(f"`{cells.name}` holds no date", node.span, "fill it in")
    first = site.freeze(node, "first", lambda: np.nanmin(times))
    return _of_cells(site, node, (times - first) / _DAY, [cells])


def difference(site: Site, node: syntax.Node, values: Sequence[Value]) -> Expr | None:
    """In days, if both sides are dates."""
    left, right = values
    if not (
        isinstance(left, Cells) and isinstance(right, Cells) and holds_dates(left) and holds_dates(right)
    ):
        return None
    dims = union([left.dims, right.dims])
    check_size(dims, shown(node.text), node.span)
    later, earlier = comparable(site, node, left, right)
    elapsed = align(later, left.dims, dims) - align(earlier, right.dims, dims)
    return _of_cells(site, node, elapsed / _DAY, [left, right])


def comparable(site: Site, node: syntax.Node, left: Cells, right: Cells) -> list[np.ndarray]:
    """The times of both sides: instants if both have offsets, and otherwise as their clocks show them."""
    stamps = (parse_stamp(label) for cells in (left, right) for label in cells.labels.distinct[:1])
    local = not all(stamp and stamp.tzinfo for stamp in stamps)
    return [_microseconds(site.scope, cells, node, local) for cells in (left, right)]


def _of_cells(site: Site, node: syntax.Node, values: np.ndarray, sources: list[Cells]) -> Expr:
    for cells in sources:
        site.refuse_drawn(cells, node)
    return from_labels(site.scope, node.text, union(cells.dims for cells in sources), values, sources)


def _microseconds(scope: Scope, cells: Cells, node: syntax.Node, local: bool = False) -> np.ndarray:
    counts = _count(_read(scope, cells, node, local), "us")
    return cells.labels.spread(counts, np.nan).reshape(cells.codes.shape)


def _dates(labels: Sequence[str]) -> np.ndarray | None:
    times = as_times(labels)
    return times if times is not None and times.dtype.kind == "M" else None


def _read(scope: Scope, cells: Cells, node: syntax.Node, local: bool) -> np.ndarray:
    """The time of each distinct label."""
    labels = cells.labels.distinct
    if not labels:
        return np.zeros(0, dtype="datetime64[us]")
    times = as_times(labels, local=True) if local else cells.labels.times
    if times is not None and times.dtype.kind == "M":
        return times
    if isinstance(node, syntax.Binary) and not holds_dates(cells):
        message = f"`{node.op}` needs numbers, or dates like 2024-01-31, but `{cells.name}` is other text"
        help = "compare labels with == or !=, or turn them into numbers with `map`"
        raise SpecError(message, node.span, help)
    odd = next((at for at, label in enumerate(labels) if _dates([labels[0], label]) is None), 0)
    message = f"{shown(node.text)} needs dates, but `{cells.name}` holds `{labels[odd]}`"
    help = f"write all of them alike, as in {labels[0] if odd else '2024-01-31'}"
    raise scope.blame(message, cells.dims, cells.codes == odd, node.span, help, cells.name)
