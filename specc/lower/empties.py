"""Values that lack some cells: marking the gaps, and undoing the imputation of outcomes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from specc.errors import SpeccError, SpecError, counted
from specc.ir import build
from specc.ir.dims import Dims, align, shape_of
from specc.ir.nodes import Apply, Data, Expr, Named
from specc.ir.traverse import Rewriter, walk
from specc.lower.cells import Cells
from specc.lower.context import Context, Outcome
from specc.lower.flaws import Flaw

if TYPE_CHECKING:
    pass


def mark_empty(context: Context, node: Expr, empty: np.ndarray, name: str, excused: bool = False) -> None:
    """Records that `node`, which comes from the column `name`, has no value at `empty`."""
    sheet = context.sheet_of(node.dims)

    def error(used: np.ndarray) -> SpeccError:
        if sheet and name in sheet.absent:
            message = f"the model needs the column `{name}`, which {sheet.table.origin} lacks"
            return SpecError(message, help=f"add it, or give it one value with --set-column {name}=VALUE")
        help = "fill them in"
        if any(column.name == name for column in context.plan.outcomes):
            help += "; an outcome is imputed only where another entry uses it as a number"
        elif sheet and sheet.spec.missing != "drop" and not context.predicting:
            help += f", or set `missing: drop` on `{sheet.spec.name}`; numbers with a likelihood are imputed"
        message = f"`{name}` has {counted(int(used.sum()), 'empty cell')} that the model needs"
        return context.blame(message, node.dims, used, None, help, name)

    if sheet and name not in sheet.absent:
        # What `missing: drop` has left is read only by `lag`; a fitted row may be beyond prediction.
        as_fitted = context.predicting is not None and sheet.asked is None
        excused = excused or as_fitted or sheet.spec.missing == "drop"
    context.flaws.mark(node, Flaw(empty, error, empty=True, excused=excused))


def from_labels(context: Context, name: str, dims: Dims, values: np.ndarray, sources: list[Cells]) -> Data:
    """Numbers worked out from labels: NaN where one of `sources` has none."""
    data = build.data(name, dims, np.array(np.broadcast_to(values, shape_of(dims))))
    for cells in sources:
        empty = np.broadcast_to(align(cells.codes < 0, cells.dims, dims), shape_of(dims))
        data.values[empty] = np.nan
        mark_empty(context, data, empty, cells.name, cells.excused)
    return data


def unimputed(context: Context, node: Expr, outcomes: Iterable[Outcome] | None = None) -> Expr:
    """`node` with the empty cells of those outcomes, or of all, left empty."""
    chosen = context.outcomes.values() if outcomes is None else outcomes
    swaps = {outcome.filled: outcome.observed for outcome in chosen if outcome.param is not None}
    return swapped(context, node, swaps) if swaps and not node.is_data else node


def swapped(context: Context, node: Expr, swaps: dict[Expr, Expr]) -> Expr:
    """`node` with the given replacements. What they change keeps its flaws, but not its name."""
    before = set(walk([node], lambda each: not each.is_data))
    if before.isdisjoint(swaps):
        return node
    fixed = {each: each for each in before if each.is_data}
    rewrite = Rewriter(
        lambda new: new.operand if isinstance(new, Named) and new not in before else new, fixed | swaps
    )
    result = rewrite(node)
    for old in before:
        if isinstance(old, Apply):
            context.flaws.copy(old, rewrite(old))
    return result
