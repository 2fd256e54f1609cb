"""Walking and rewriting expressions, without recursion: a sum may have thousands of terms."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import fields
from typing import TypeVar

from specc.ir.nodes import Data, Expr, Param

Vertex = TypeVar("Vertex", bound=Hashable)


def walk(roots: Iterable[Expr], enter: Callable[[Expr], bool] = lambda node: True) -> Iterator[Expr]:
    """Each node once, after its children. The children of a node that `enter` refuses are passed over."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if enter(node):
                stack.extend((child, False) for child in reversed(node.children))


def in_order(
    roots: Iterable[Vertex], needs: Callable[[Vertex], Iterable[Vertex]]
) -> tuple[list[Vertex], list[list[Vertex]]]:
    """All that `roots` need, each after its own needs, and the cycles that were met. It does not recurse."""
    done: dict[Vertex, None] = {}
    cycles = []
    for root in roots:
        path = {} if root in done else {root: iter(needs(root))}
        while path:
            last = next(reversed(path))
            needed = next(path[last], None)
            if needed is None:
                del path[last]
                done[last] = None
            elif needed in path:
                cycles.append([*list(path)[list(path).index(needed) :], needed])
            elif needed not in done:
                path[needed] = iter(needs(needed))
    return list(done), cycles


def params_in(*roots: Expr) -> set[str]:
    """The names of the priors that `roots` depend on."""
    return {node.name for node in walk(roots, lambda node: not node.is_data) if isinstance(node, Param)}


class Rewriter:
    """Applies `rule` from the leaves up. It remembers, so what was shared stays shared from call to call.

    `rule` sees each node with its children already rewritten, and returns it or its replacement.
    `swaps` replaces the given nodes outright.
    """

    def __init__(
        self, rule: Callable[[Expr], Expr] = lambda node: node, swaps: dict[Expr, Expr] | None = None
    ) -> None:
        self._rule = rule
        self._done = dict(swaps or {})

    def swap(self, old: Expr, new: Expr) -> None:
        self._done[old] = new

    def __call__(self, root: Expr) -> Expr:
        for node in walk([root], lambda node: node not in self._done):
            if node not in self._done:
                children = tuple(self._done[child] for child in node.children)
                rebuilt = node if children == node.children else node.with_children(children)
                self._done[node] = self._rule(rebuilt)
        return self._done[root]


def sharer() -> Rewriter:
    """A rewriter that makes equal subexpressions one node."""
    known: dict[tuple[object, ...], Expr] = {}

    def share(node: Expr) -> Expr:
        if isinstance(node, Data) or getattr(node, "written", False):
            return node
        key = (type(node), *(getattr(node, each.name) for each in fields(node) if each.name != "span"))
        return known.setdefault(key, node)

    return Rewriter(share)
