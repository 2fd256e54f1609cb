"""Expressions in NumPy, for many draws at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from specc.catalog.entry import Sampler
from specc.catalog.functions import FUNCTIONS
from specc.evaluate.loops import Step, run_loop
from specc.ir.dims import Dims, align, shape_of, without
from specc.ir.nodes import (
    Along,
    Apply,
    Cholesky,
    Concat,
    Data,
    Dot,
    Expr,
    Named,
    Number,
    Param,
    Reduce,
    Scan,
    Slice,
    Solve,
    Spread,
    Take,
)
from specc.ir.traverse import walk

# Each prior's values by name, in the shape (draws, *its dims).
Draws = Mapping[str, np.ndarray]


class Evaluator:
    """Evaluates nodes at the given draws, as (draws, *node.dims); that first axis has length 1 for data.

    It caches named values, loops and results, and frees each intermediate value after its last use.
    `known` overrides the values of any nodes.
    """

    def __init__(self, draws: Draws | None = None, known: Mapping[Expr, np.ndarray] | None = None) -> None:
        self._draws = {} if draws is None else draws
        self._known = dict(known or {})

    def __call__(self, root: Expr, dims: Dims | None = None) -> np.ndarray:
        """The values of `root`; with `dims`, as a view that broadcasts against (draws, *dims)."""
        if root not in self._known:
            self._compute(root)
        return self._known[root] if dims is None else align(self._known[root], root.dims, dims)

    def sampler(self, rng: np.random.Generator, count: int) -> Sampler:
        return Sampler(rng, count, self, Evaluator)

    def _compute(self, root: Expr) -> None:
        steps = [
            node for node in walk([root], lambda node: node not in self._known) if node not in self._known
        ]
        uses = Counter(child for node in steps for child in node.children if child not in self._known)
        with np.errstate(all="ignore"):
            for node in steps:
                self._known[node] = self._step(node)
                for child in node.children:
                    if child in uses:
                        uses[child] -= 1
                        if not uses[child] and not isinstance(child, Named | Scan):
                            del self._known[child]

    def _step(self, node: Expr) -> np.ndarray:
        match node:
            case Number():
                return np.array([node.value], dtype=np.float64)
            case Data():
                return node.values[None]
            case Param():
                values = self._draws[node.name]  # A discrete prior's are held as small integers.
                return values.astype(np.float64) if values.dtype.kind == "i" else values
            case Named():
                return self(node.operand)
            case Apply():
                return FUNCTIONS[node.function].numpy(*(self(each, node.dims) for each in node.operands))
            case Reduce() | Along():
                axis = 1 + node.operand.dims.index(node.dim)
                return FUNCTIONS[node.function].numpy(self(node.operand), axis=axis)
            case Spread():
                values = self(node.operand, node.dims)
                return np.broadcast_to(values, (len(values), *shape_of(node.dims)))
            case Slice():
                before = (slice(None),) * (1 + node.operand.dims.index(node.dim))
                return self(node.operand)[(*before, slice(node.start, node.stop))]
            case Take():
                return self._take(node)
            case Concat():
                return self._concat(node)
            case Dot():
                return self._dot(node)
            case Cholesky():
                return _cholesky(self(node.operand))
            case Solve():
                return _solve_lower(*map(self, node.operands))
            case Scan():
                return self._scan(node)
        raise TypeError(node)

    def _take(self, node: Take) -> np.ndarray:
        source = self(node.source, node.over + node.kept)
        if len(node.positions) == 1 and isinstance(only := node.positions[0], Number):
            return source[:, int(only.value)]
        where = [self(at, node.picked).astype(np.int64, copy=False) for at in node.positions]
        if len(where) == 1 and len(where[0]) == 1:
            return source.take(where[0][0], axis=1)
        return source[(np.arange(len(source)).reshape(-1, *[1] * len(node.picked)), *where)]

    def _scan(self, node: Scan) -> np.ndarray:
        state, *inputs = map(self, node.operands)
        return run_loop(
            step_of(node), node.dim.size, state, inputs[: node.sequences], inputs[node.sequences :]
        )

    def _concat(self, node: Concat) -> np.ndarray:
        others = node.dims[:-1]
        parts = [
            self(part, others)[..., None] if own is None else self(part, (*others, own))
            for part, own in zip(node.operands, node.along, strict=True)
        ]
        joined, stop = np.empty((max(map(len, parts)), *shape_of(node.dims)), np.result_type(*parts)), 0
        for part in parts:
            joined[..., stop : (stop := stop + part.shape[-1])] = part
        return joined

    def _dot(self, node: Dot) -> np.ndarray:
        left, right = node.operands
        rows, columns = without(left.dims, node.dim), without(right.dims, node.dim)
        a = self(left, (*rows, node.dim))
        b = self(right, (node.dim, *columns))
        # With data on one side, all draws go through one matrix product.
        if len(b) == 1:
            return np.tensordot(a, b[0], axes=1)
        if len(a) == 1:
            product = np.tensordot(b, a[0], axes=(1, -1))
            return align(product, columns + rows, node.dims)
        product = (a if rows else a[:, None]) @ (b if columns else b[..., None])
        return product.reshape(len(product), *shape_of(node.dims))


def step_of(loop: Scan) -> Step:
    """The body of a loop, as a function of the values of its variables."""
    nodes, fixed = [node for node in walk([loop.body]) if node not in loop.variables], Evaluator()
    order = [(node, node.children, _on_arrays(node)) for node in nodes if not node.is_data]
    constants = {node: fixed(node) for node in nodes if node.is_data}

    def step(values: Sequence[np.ndarray]) -> np.ndarray:
        scope = Evaluator(known=constants | dict(zip(loop.variables, values, strict=True)))
        known = scope._known
        for node, children, function in order:
            known[node] = function(*map(known.__getitem__, children)) if function else scope._step(node)
        return scope(loop.body)

    return step


def _on_arrays(node: Expr) -> Callable[..., np.ndarray] | None:
    """Its function, if the operands need no lining up, which in a loop outlasts the arithmetic."""
    if isinstance(node, Take) and not node.dims and isinstance(at := node.positions[0], Number):
        return (lambda source, _: source[:, int(at.value)]) if len(node.over) == 1 else None
    is_aligned = all(child.dims == node.dims for child in node.children)
    return FUNCTIONS[node.function].numpy if isinstance(node, Apply) and is_aligned else None


def constant(node: Expr) -> np.ndarray:
    """The values of a node that holds no parameter."""
    return Evaluator()(node)[0, ...]


def _cholesky(matrices: np.ndarray) -> np.ndarray:
    """NumPy refuses a whole stack for one matrix without a factor, so such a stack is bisected."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        stack = matrices.reshape(-1, *matrices.shape[-2:])
        if len(stack) == 1:
            return np.full_like(matrices, np.nan)
        return np.concatenate([_cholesky(half) for half in np.array_split(stack, 2)]).reshape(matrices.shape)


def _solve_lower(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    if right.ndim < lower.ndim:
        return _solve_lower(lower, right[..., None])[..., 0]
    usable = (np.diagonal(lower, axis1=-2, axis2=-1)[..., None] > 0).all(axis=-2, keepdims=True)
    return np.where(usable, np.linalg.solve(np.where(usable, lower, np.eye(lower.shape[-1])), right), np.nan)
