"""An expression as a sparse affine function of some latent vectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Dot, Expr, Named, Slice, Spread, Take, apply
from specc.ir.traverse import walk

_MOST_TERMS = 40  # each gets code of its own


@dataclass(frozen=True)
class Term:
    """`coefficient` times the element at `position` of one of the vectors. A position of -1 reads nothing."""

    vector: int
    coefficient: Expr
    position: Expr  # data

    def positions(self, rows: Dim) -> np.ndarray:
        return constant(build.spread(self.position, (rows,))).astype(np.int64)

    def moved(self, move: Callable[[Expr], Expr]) -> Term:
        return Term(self.vector, move(self.coefficient), move(self.position))

    def times(self, factor: Expr) -> Term:
        position = apply("where", factor, self.position, -1) if factor.is_data else self.position
        return Term(self.vector, self.coefficient * factor, position)


def affine_nodes(roots: Sequence[Expr], latent: Mapping[Expr, list[Term]]) -> dict[Expr, list[Term] | None]:
    """The terms of each node that depends on a `latent` node, or None where it is not of this form."""
    found: dict[Expr, list[Term] | None] = dict(latent)
    for node in walk(roots, lambda node: not node.is_data):
        if not found.keys().isdisjoint(node.children):
            parts = [found.get(child, []) for child in node.children]
            known = [each for each in parts if each is not None]
            terms = _terms(node, known) if len(known) == len(parts) else None
            found[node] = terms if terms and len(terms) <= _MOST_TERMS else None
    return found


def _terms(node: Expr, parts: list[list[Term]]) -> list[Term] | None:
    first, last = parts[0], parts[-1]
    if isinstance(node, Named | Spread):
        return first
    if isinstance(node, Slice):
        return [term.moved(partial(_sliced, node)) for term in first]
    if isinstance(node, Take) and all(at.is_data for at in node.positions):
        where = dict(zip(node.over, node.positions, strict=True))
        return [term.moved(partial(build.take, where=where)) for term in first]
    if isinstance(node, Dot):
        return _summed(_product(node, first, last), node.dim)
    match getattr(node, "function", None):
        case "+":
            return first + last
        case "-" | "neg":
            return first * node.calls("-") + [replace(term, coefficient=-term.coefficient) for term in last]
        case "*":
            return _product(node, first, last)
        case "/" if not last:
            return [term.times(1 / node.children[1]) for term in first]
        case "where" if node.children[0].is_data:
            holds = apply("!=", node.children[0], 0)
            return [term.times(holds) for term in parts[1]] + [term.times(1 - holds) for term in last]
        case "sum":
            return _summed(first, node.dim)  # type: ignore[attr-defined]
    return None


def _sliced(node: Slice, value: Expr) -> Expr:
    return node.with_children((value,)) if node.dim in value.dims else value


def _product(node: Expr, first: list[Term], last: list[Term]) -> list[Term]:
    return [] if first and last else [term.times(node.children[bool(first)]) for term in first + last]


def _summed(terms: list[Term], dim: Dim) -> list[Term] | None:
    if dim.size > _MOST_TERMS:
        return None
    return [term.moved(partial(build.take, where={dim: at})) for term in terms for at in range(dim.size)]
