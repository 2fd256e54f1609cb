"""A count of what one call of a kernel costs, for choices that must not depend on a clock."""

from __future__ import annotations

import math
from collections.abc import Sequence

from specc.loops.scalars import ONE, ZERO, Scalar, extent_of, terms
from specc.loops.schedule import Item, Nest, Steps, Tile
from specc.loops.statements import Buffer, Call

# The unit is one operation on one element in a vectorised loop. In those units:
_SERIAL, _FUNCTION = 4, 20  # an operation in any other loop; and `exp` and its like, in operations
_LOOP, _CALL = 100, 10_000  # the start of a loop, and of a routine of BLAS or LAPACK
_CUBIC = {"dpotrf": (0, 0, 0), "dtrsm": (0, 1, 1), "dgemm": (0, 1, 2)}  # which of a routine's sizes multiply


def work_of(items: Sequence[Item]) -> Scalar:
    """A polynomial in the sizes."""
    return sum(map(_work, items), ZERO)


def _work(item: Item) -> Scalar:
    match item:
        case Nest():
            return _nest_work(item)
        case Tile():
            return work_of(item.nests)
        case Steps():
            return extent_of(item.loop.variable) * work_of(item.body)
        case Call():
            sizes = [each for each in item.arguments if isinstance(each, Scalar)]
            read = [each.shape for each in item.arguments if isinstance(each, Buffer)]
            products = [*read, [sizes[at] for at in _CUBIC.get(item.routine, ())]]
            return sum((math.prod(each, start=ONE) for each in products), ZERO) + _CALL


def _nest_work(nest: Nest) -> Scalar:
    """Of the innermost loop, since all else is computed outside it."""
    first = nest.stores[0]
    inner = first.loops[-1] if first.loops else None
    scalars = {
        each for store in nest.stores for each in store.scalars if inner is None or inner in each.variables
    }
    count = len(nest.stores) + sum(_FUNCTION if each.op == "call" else 1 for each in scalars)
    if inner is None:
        return ONE * (_SERIAL * count)
    *outer, length = map(extent_of, first.loops)
    is_vectorised = any(terms(length)) and not first.is_serial  # a constant length is a short one
    return math.prod(outer, start=ONE) * (_LOOP + length * (count if is_vectorised else _SERIAL * count))
