"""The matrix of an expression that is affine in some priors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from specc.evaluate.density import evaluate_all
from specc.evaluate.expressions import Evaluator, constant
from specc.evaluate.space import FlatSpace
from specc.ir import build
from specc.ir.dims import Dims, shape_of, size_of
from specc.ir.model import Model, Prior, Rewrite
from specc.ir.nodes import Dot, Expr, Param, Reduce
from specc.ir.rows import RowSelector
from specc.ir.traverse import params_in, walk
from specc.passes.linear import ONE, LinearForm, as_sum, linear_form

_CHUNK = 200_000  # elements of the matrix at a time, which stay in the processor's cache
_ROWS_PER_COLUMN = 4  # at least so many in a chunk, since each adds a whole triangle to a QR decomposition


def linear_part(root: Expr) -> Expr | None:
    """`root` less its value where all parameters are 0, if that is linear in them."""
    linear: dict[Expr, Expr] = {}
    for node in walk([root], lambda node: not node.is_data):
        if node.is_data or isinstance(node, Param):
            linear[node] = build.spread(0, node.dims) if node.is_data else node
            continue
        summed = node.linear_in()
        if any(not child.is_data and place not in summed for place, child in enumerate(node.children)):
            return None
        children = (linear[child] if place in summed else child for place, child in enumerate(node.children))
        linear[node] = node.with_children(tuple(children))
    return linear[root]


def dense_params(parts: Iterable[Expr | None]) -> dict[Expr | None, Param]:
    """The prior of each term that is columns of data times coefficients."""
    return {part: term[0] for part in parts if part is not None and (term := _dense_term(part))}


def _dense_term(part: Expr) -> tuple[Param, Expr] | None:
    """A scalar prior, or a vector times a matrix of data as in `sum(b * X, k)`: the prior and its columns."""
    if isinstance(part, Param) and not part.dims:
        return part, ONE
    if not (isinstance(part, Dot) or (isinstance(part, Reduce) and part.calls("sum"))):
        return None
    product = part.operands[0] * part.operands[1] if isinstance(part, Dot) else part.operand
    (vector, columns), *others = linear_form(product).items()
    return (
        (vector, columns) if not others and isinstance(vector, Param) and vector.dims == (part.dim,) else None
    )


def matrix_rows(root: Expr, priors: Sequence[Prior]) -> Iterator[np.ndarray]:
    """Chunks of the rows of [A, b], where `root = A @ priors + b` has a linear part. All are flattened."""
    space, dense = FlatSpace(Model("", tuple(priors))), []
    rest: LinearForm = {}
    for part, scale in linear_form(root).items():
        if part is not None and (term := _dense_term(part)) and not set(term[0].dims) & set(root.dims):
            dense.append((term[0], _known(scale * term[1])))
        else:
            rest[part] = _known(scale)
    others = build.spread(as_sum(rest), root.dims)
    probed = [prior for prior in priors if prior.name in params_in(others)]
    start = _known(others, {prior.name: np.zeros((1, *shape_of(prior.dims))) for prior in probed})
    # The other terms give their columns when they are evaluated at each unit vector.
    units, linear = FlatSpace(Model("", tuple(probed))), linear_part(others)
    assert linear is not None
    basis = {
        prior.name: np.eye(units.size)[:, units.slices[prior.name]].reshape(units.size, *shape_of(prior.dims))
        for prior in probed
    }
    for select in _selections(root.dims, max(_ROWS_PER_COLUMN * space.size, _CHUNK // (space.size + 1))):
        at_zero = select(start)
        rows = np.zeros((size_of(at_zero.dims), space.size + 1), order="F")
        rows[:, -1] = constant(at_zero).ravel()
        for param, columns in dense:
            values = constant(build.spread(select(columns), at_zero.dims + param.dims))
            rows[:, space.slices[param.name]] += values.reshape(len(rows), size_of(param.dims))
        if units.size:
            found = evaluate_all([select(linear)], basis)[0].reshape(units.size, -1)
            for name, place in units.slices.items():
                rows[:, space.slices[name]] += found[place].T
        yield rows


def _known(node: Expr, values: dict[str, np.ndarray] | None = None) -> Expr:
    return build.data("known", node.dims, Evaluator(values)(node)[0])


def _selections(dims: Dims, most: int) -> Iterator[Rewrite]:
    if size_of(dims) <= most:
        yield lambda node: node
        return
    dim = max(dims, key=lambda each: each.size)
    step = max(1, most * dim.size // size_of(dims))
    for first in range(0, dim.size, step):
        yield RowSelector(dim, np.arange(first, min(first + step, dim.size)))
