"""Lowering an expression, at its place in the spec."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from specc.data import label_numbers, positions
from specc.errors import SpecError, counted, quoted
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, union
from specc.ir.nodes import Expr, Number
from specc.lower import calls, lookups, operators
from specc.lower.cells import Cells, Value, dim_cells, number_cells, text_cells
from specc.lower.context import Context
from specc.lower.empties import unimputed
from specc.lower.limits import check_size
from specc.lower.names import BUILT_IN, Key
from specc.lower.wording import shown
from specc.spec import syntax


@dataclass(frozen=True, eq=False)
class Site:
    """`within` is the entry that is being lowered, and lists run over `list_dim`."""

    context: Context
    within: Key
    list_dim: Dim | None = None
    itself: Expr | None = None  # the prior, for a `LogDensity` that mentions it
    reducing: Dims = ()  # the dims of the enclosing reductions
    dims_of: dict[int, Dims] = field(default_factory=dict)  # by the id of a syntax node, to place errors

    def listing(self, dim: Dim | None) -> Site:
        return replace(self, list_dim=dim)

    def value(self, node: syntax.Node) -> Value:
        value = self._lower(node)
        self.dims_of[id(node)] = value.dims
        return value

    def number(self, node: syntax.Node) -> Expr:
        return self.as_number(self.value(node), node)

    def numbers(self, nodes: Iterable[syntax.Node]) -> list[Expr]:
        return self.context.problems.each(self.number, nodes)

    def as_number(self, value: Value, node: syntax.Node) -> Expr:
        self.check_not_shadowed(node)
        if isinstance(value, Expr):
            return value
        if value.read_numbers is None:
            help = f'compare it with a label, as in `{value.name} == "..."`, or look something up by it'
            if isinstance(node, syntax.Text):
                help = "write numbers and names without quotes; a column with an odd name takes backticks"
            raise SpecError(f"{shown(node.text)} is text, but a number is needed here", node.span, help)
        return value.numbers

    def data(self, node: syntax.Node, what: str) -> Expr:
        """A number that may not depend on priors; `what` names its role."""
        return self.fixed(self.number(node), node, what)

    def whole(self, node: syntax.Node, what: str, least: int | None = None) -> int:
        value = self.data(node, what)
        number = np.nan if value.dims else float(constant(value))
        if not number.is_integer() or (least is not None and number < least):
            wanted = "a whole number" + ("" if least is None else f", {least} or more")
            found = f"has a value for each `{value.dims[0].name}`" if value.dims else f"is {number:g}"
            raise SpecError(f"{what} must be {wanted}, but it {found}", node.span, "write one such as 3")
        return int(number)

    def cells(self, node: syntax.Node, what: str = "a label") -> Cells:
        """`node` as labels."""
        literal = node.operand if isinstance(node, syntax.Unary) and node.op == "-" else node
        if isinstance(literal, syntax.Number):
            return text_cells(literal.text if literal is node else f"-{literal.text}")
        return self.as_cells(self.value(node), node, what)

    def as_cells(self, value: Value, node: syntax.Node, what: str = "a label") -> Cells:
        if isinstance(value, Cells):
            return value
        return self.labels_of(self.fixed(self.observed(value), node, what), getattr(value, "name", node.text))

    def labels_of(self, value: Expr, name: str) -> Cells:
        """Known numbers as labels."""
        return number_cells(self.context.compute(name, self.observed(value), value.dims))

    def observed(self, node: Expr) -> Expr:
        """`node` with the empty cells of outcomes left empty."""
        return unimputed(self.context, node)

    def label(self, node: syntax.Node, dim: Dim) -> int:
        """Where the one label `node` stands in `dim`."""
        cells = self.cells(node)
        if cells.dims:
            raise SpecError(f"{shown(node.text)} is not a single label", node.span, 'quote one, as in "A"')
        return lookups.literal_position(cells, dim, node)

    def dim(self, node: syntax.Node) -> Dim:
        if not isinstance(node, syntax.Name):
            raise SpecError(f"{shown(node.text)} is not the name of a dim", node.span, "write a bare name")
        return self.context.dim(self.context.names.dim(node).name)

    def declared(self, names: Sequence[syntax.Name]) -> Dims:
        """The dims on the left of an entry. A dim that stands twice is the two sides of a square."""
        dims: list[Dim] = []
        for name, dim in zip(names, self.context.problems.each(self.dim, names), strict=True):
            if dim in dims and dim.twin in dims:
                raise SpecError(f"`{dim.name}` stands three times", name.span, "twice makes a square matrix")
            dims.append(dim.twin if dim in dims else dim)
        return tuple(dims)

    def frozen_name(self, node: syntax.Node, part: str = "") -> str:
        return f"{self.within}: {' '.join(node.text.split())}{part and ': '}{part}"

    def fixed(self, value: Expr, node: syntax.Node, what: str) -> Expr:
        if not value.is_data:
            message = f"{what} must be known before fitting, but {shown(node.text)} is not"
            raise SpecError(message, node.span, "use only constants and columns without empty cells here")
        return value

    def _lower(self, node: syntax.Node) -> Value:
        match node:
            case syntax.Number():
                return Number(float(node.value), written=True, span=node.span)
            case syntax.Text():
                return text_cells(node.value)
            case syntax.Name():
                return self._name(node)
            case syntax.Unary():
                return operators.unary(self, node)
            case syntax.Binary():
                return operators.binary(self, node)
            case syntax.Index():
                return lookups.index(self, node)
            case syntax.Call():
                return calls.call(self, node)
            case syntax.List():
                return self._list(node)
        raise SpecError(f"{shown(node.text)} is not a value", node.span, "a range belongs under `coords`")

    def _name(self, node: syntax.Name) -> Value:
        context = self.context
        key = context.names.value(node, self.within)
        if key.kind == "constant":
            written = context.names.spec.constants.get(key.name)
            return Number(float(written.value if written else BUILT_IN[key.name]), True, span=node.span)
        if key == self.within and self.itself is not None:
            return self.itself
        if key.kind == "dim":
            return dim_cells(context.dim(key.name))
        return context.value(key)

    def check_not_shadowed(self, node: syntax.Node) -> None:
        """Refuses a name that is both a dim of numbers and a column that has nothing to do with it."""
        context = self.context
        if not isinstance(node, syntax.Name) or node.table or node.name not in context.names.spec.coords:
            return
        key = context.names.value(node, self.within)
        dim = context.made.get(Key("dim", key.name))
        if key.kind != "column" or context.replayed or not isinstance(dim, Dim):
            return
        if key.name in context.dim_sources.get(dim, ()) or label_numbers(dim.labels) is None:
            return
        held = self.as_cells(context.value(key), node).labels.distinct
        if dim in self.reducing or (positions(held, dim.labels) < 0).any():
            message = f"`{key.name}` is both a dim and an unrelated column of `{key.table}`"
            raise SpecError(message, node.span, f"rename the dim, or write `{key}` for the column")

    def _list(self, node: syntax.List) -> Expr:
        dim = self.list_dim
        if dim is None:
            help = "a list runs over the last dim on the left, as in `b[term]: Normal([0, 1], 2)`"
            raise SpecError("this list has no dim to run over", node.span, help)
        if len(node.items) != dim.size:
            message = (
                f"the list has {counted(len(node.items), 'item')}, but `{dim.name}` has {dim.size:,} labels"
            )
            raise SpecError(message, node.span, f"give one for each of {quoted(dim.labels[:100])}")
        # A list of lists is a square matrix, row by row.
        nested = all(isinstance(item, syntax.List) for item in node.items)
        items = (self.listing(dim.twin) if nested and not dim.twin_of else self).numbers(node.items)
        for item, written in zip(items, node.items, strict=True):
            if dim in item.dims:
                help = f'pick one label, as in {written.text}["{dim.labels[0]}"]'
                raise SpecError(f"an item of this list itself runs over `{dim.name}`", written.span, help)
        check_size(union([*(item.dims for item in items), (dim,)]), "the list", node.span)
        stacked = replace(build.stack(items, dim), span=node.span)
        return build.spread(stacked, union([(dim,), stacked.dims])) if nested else stacked
