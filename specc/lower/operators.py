"""Operators and elementwise functions, with the checks on the data that they are given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from specc.catalog.domains import REAL
from specc.catalog.functions import FUNCTIONS
from specc.data import positions
from specc.errors import SpeccError, SpecError, counted, did_you_mean, quoted
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dims, align, shape_of, union, without
from specc.ir.nodes import Apply, Data, Expr, Named, Number, apply
from specc.ir.traverse import Rewriter, walk
from specc.lower.cells import Cells, Value, is_text
from specc.lower.context import Context, Outcome
from specc.lower.flaws import Flaw
from specc.lower.limits import check_size
from specc.lower.problems import dim_names, shown
from specc.spec import syntax

if TYPE_CHECKING:
    from specc.lower.site import Site

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+)?)?")
_MAY_OVERFLOW = ("**", "exp", "expm1")


def unary(site: Site, node: syntax.Unary) -> Expr:
    operand = site.number(node.operand)
    if node.op == "not":
        return apply("==", operand, 0, span=node.span)
    if isinstance(operand, Number):
        return replace(operand, value=-operand.value, span=node.span)
    return apply("neg", operand, span=node.span)


def binary(site: Site, node: syntax.Binary) -> Expr:
    sides = (node.left, node.right)
    if node.op in COMPARISONS:
        return _compare(site, node)
    left, right = site.numbers(sides)
    if node.op == "@":
        return _product(left, right, node)
    if node.op in ("and", "or"):
        function = "*" if node.op == "and" else "maximum"
        return elementwise(site, function, [truth(left), truth(right)], node, sides)
    return elementwise(site, node.op, [left, right], node, sides)


def truth(node: Expr) -> Expr:
    """1 where `node` is not 0."""
    return node if isinstance(node, Apply) and node.function in COMPARISONS else apply("!=", node, 0)


def elementwise(
    site: Site, function: str, operands: Sequence[Expr], node: syntax.Node, written: Sequence[syntax.Node]
) -> Expr:
    check_size(union(operand.dims for operand in operands), shown(node.text), node.span)
    result = Apply(tuple(operands), function, span=node.span)
    domain, text = FUNCTIONS[function].domain, shown(written[-1].text)
    if (domain is not REAL or function == "/") and (last := site.observed(operands[-1])).is_data:
        values = constant(last)
        help = "correct the value" + (", or leave those rows out with `where`" if last.dims else "")
        if function == "/":
            _flag(site.context, result, last, values == 0, f"the divisor {text} is", help)
        else:
            message = f"the argument of `{function}` must be {domain.words}, but {text} is"
            _flag(site.context, result, last, ~domain.holds(values) & np.isfinite(values), message, help)
    if function in _MAY_OVERFLOW and (known := site.observed(result)).is_data:
        bad = ~np.isfinite(constant(known))
        for operand in known.children if bad.any() else ():
            bad = bad & align(np.isfinite(constant(operand)), operand.dims, known.dims)
        help = "it must be a finite number: rescale, and take no fractional power of a negative number"
        _flag(site.context, result, known, bad, f"{shown(node.text)} is", help)
    return result


def _flag(context: Context, result: Expr, about: Expr, bad: np.ndarray, message: str, help: str) -> None:
    """Marks `result` as flawed where `about` is `bad`. The first such value ends the message."""

    def error(used: np.ndarray) -> SpeccError:
        first = constant(build.spread(about, result.dims))[used][0]
        dims = tuple(dim for dim in result.dims if dim in about.dims)
        own = np.asarray(
            used.any(axis=tuple(axis for axis, dim in enumerate(result.dims) if dim not in dims))
        )
        column = about.name if isinstance(about, Data) else ""
        return context.blame(f"{message} {first:g}", dims, own, result.span, help, column)

    context.flaws.mark(result, Flaw(align(bad, about.dims, result.dims), error))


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


def _product(left: Expr, right: Expr, node: syntax.Binary) -> Expr:
    shared = tuple(dim for dim in left.dims if dim in right.dims)
    if len(shared) != 1:
        message = (
            f"`@` needs one dim that both sides have, but the left has {dim_names(left.dims)}"
            f" and the right has {dim_names(right.dims)}"
        )
        help = f"write sum({node.left.text} * {node.right.text}, {shared[-1].name})" if shared else None
        raise SpecError(message, node.span, help or "give both the same dim, as in `X[term]` and `b[term]`")
    dims = union([left.dims, right.dims])
    is_plain = max(len(left.dims), len(right.dims)) <= 2
    check_size(without(dims, *shared) if is_plain else dims, shown(node.text), node.span)
    return replace(build.dot(left, right, shared[0]), span=node.span)


def _compare(site: Site, node: syntax.Binary) -> Expr:
    sides = (node.left, node.right)
    values = site.context.problems.each(site.value, sides)
    if not any(map(is_text, values)) and not any(map(_is_code, sides)):
        return elementwise(site, node.op, list(map(site.as_number, values, sides)), node, sides)
    dated = (isinstance(value, Cells) and as_dates(value.labels.distinct) is not None for value in values)
    if (
        node.op not in ("==", "!=")
        and not any(isinstance(side, syntax.Text) for side in sides)
        and not all(dated)
    ):
        list(map(site.as_number, values, sides))  # Text among numbers is an error that shows the cell.
    left, right = (
        site.as_cells(value, side) if isinstance(value, Cells) or value.dims else site.cells(side)
        for value, side in zip(values, sides, strict=True)
    )
    dims = union([left.dims, right.dims])
    check_size(dims, shown(node.text), node.span)
    if node.op in ("==", "!="):
        _check_held(site, left, right, node.right)
        _check_held(site, right, left, node.left)
        ours, theirs = (
            left.labels.spread(positions(left.labels.distinct, right.labels.distinct), -1),
            right.codes,
        )
    else:
        ours, theirs = (_dates(cells, node) for cells in (left, right))
    pairs = zip((ours, theirs), (left, right), strict=True)
    result = FUNCTIONS[node.op].numpy(*(align(v.reshape(shape_of(c.dims)), c.dims, dims) for v, c in pairs))
    return from_labels(site.context, node.text, dims, result, [left, right])


def from_labels(context: Context, name: str, dims: Dims, values: np.ndarray, sources: list[Cells]) -> Data:
    """Numbers worked out from labels: NaN where one of `sources` has none."""
    data = build.data(name, dims, np.array(np.broadcast_to(values, shape_of(dims))))
    for cells in sources:
        empty = np.broadcast_to(align(cells.codes < 0, cells.dims, dims), shape_of(dims))
        data.values[empty] = np.nan
        mark_empty(context, data, empty, cells.name, cells.excused)
    return data


def _is_code(node: syntax.Node) -> bool:
    """Whether a number as typed can only be meant as a label: `007`, or an id that float64 would round."""
    return (
        isinstance(node, syntax.Number)
        and node.text.isdigit()
        and (node.value >= 2**53 or (node.text != "0" and node.text.startswith("0")))
    )


def _check_held(site: Site, column: Cells, literal: Cells, node: syntax.Node) -> None:
    if site.context.replayed or literal.dims or not column.dims:
        return
    held = column.labels.distinct
    if literal.labels.distinct and positions(literal.labels.distinct, held)[0] >= 0:
        return
    label = "".join(literal.labels.distinct)
    help = did_you_mean(label, held[:1000]) or f"it holds {quoted(held) or 'nothing'}"
    raise SpecError(f"`{column.name}` never holds the label `{label}`", node.span, help)


def _dates(cells: Cells, node: syntax.Binary) -> np.ndarray:
    dates = as_dates(cells.labels.distinct)
    if dates is None:
        message = f"`{node.op}` needs numbers, or dates like 2024-01-31, but `{cells.name}` is other text"
        raise SpecError(
            message, node.span, "compare labels with == or !=, or turn them into numbers with `map`"
        )
    return cells.labels.spread(dates.astype("datetime64[us]").astype(np.int64), 0)


def as_dates(labels: Sequence[str]) -> np.ndarray | None:
    try:
        return np.array(labels, dtype="datetime64") if all(map(ISO_DATE.fullmatch, labels)) else None
    except ValueError:
        return None


def choose(site: Site, node: syntax.Call, written: Sequence[syntax.Node]) -> Value:
    """`where(condition, a, b)`, whose branches may be labels."""
    values = site.context.problems.each(site.value, written)
    if not any(isinstance(value, Cells) and value.read_numbers is None for value in values[1:]):
        return elementwise(site, "where", list(map(site.as_number, values, written)), node, written)
    condition = site.data(written[0], "the condition that chooses between labels")
    yes, no = (site.as_cells(value, each) for value, each in zip(values[1:], written[1:], strict=True))
    dims = union([condition.dims, yes.dims, no.dims])
    check_size(dims, shown(node.text), node.span)
    holds = site.context.compute("condition", condition, dims).values
    places = np.where(holds != 0, yes.places(dims), no.places(dims) + len(yes.labels))
    labels = yes.labels.concat(no.labels).at(np.where(np.isnan(holds), -1, places))
    return Cells(node.text, dims, lambda: labels)
