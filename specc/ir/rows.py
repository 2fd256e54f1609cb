"""Restricting expressions to some labels of a dim, such as some rows of a table."""

from __future__ import annotations

import numpy as np

from specc.ir.build import positions, spread, take
from specc.ir.dims import Dim
from specc.ir.nodes import Along, Apply, Concat, Data, Dot, Expr, Named, Reduce, Spread, Take
from specc.ir.traverse import walk


def is_rowwise(node: Expr, dim: Dim) -> bool:
    """Whether each element of `node` along `dim` depends on just that element of its children."""
    match node:
        case Apply() | Named() | Spread():
            return True
        case Reduce() | Along() | Dot():
            return node.dim is not dim
        case Concat():
            return node.dim is not dim and dim not in node.along
        case Take():
            return dim not in node.over
    return False


def row_sources(roots: list[Expr], dim: Dim) -> list[Expr]:
    """The nodes at which `dim` enters `roots`. Rows that agree in all of them agree in `roots`."""
    nodes = walk(roots, lambda node: dim in node.dims and is_rowwise(node, dim))
    return [node for node in nodes if dim in node.dims and not is_rowwise(node, dim)]


class RowSelector:
    """Rewrites expressions over `dim` as expressions over `into`, the rows at the positions `rows`.

    The selection reaches the data themselves, so nothing is computed for a row that is left out.
    """

    def __init__(self, dim: Dim, rows: np.ndarray, into: Dim | None = None) -> None:
        self.dim = dim
        self.into = into or Dim(dim.name, dim.labels[rows])
        self._rows = positions(f"{self.into.name}_index", (self.into,), rows)
        self._done: dict[Expr, Expr] = {}

    def __call__(self, root: Expr) -> Expr:
        def enter(node: Expr) -> bool:
            return self.dim in node.dims and node not in self._done and is_rowwise(node, self.dim)

        for node in walk([root], enter):
            if node not in self._done:
                self._done[node] = self._select(node) if self.dim in node.dims else node
        return self._done[root]

    def dims(self, dims: tuple[Dim, ...]) -> tuple[Dim, ...]:
        return tuple(self.into if dim is self.dim else dim for dim in dims)

    def _select(self, node: Expr) -> Expr:
        dims = self.dims(node.dims)
        if isinstance(node, Data) and node.is_data:  # a copy of weights would miss their revision
            values = node.values.take(self._rows.values, axis=node.dims.index(self.dim))
            return Data(node.name, dims, values, span=node.span)
        if not is_rowwise(node, self.dim):
            return spread(take(node, {self.dim: self._rows}), dims)
        children = tuple(self._done[child] for child in node.children)
        return Spread(children[0], dims) if isinstance(node, Spread) else node.with_children(children)
