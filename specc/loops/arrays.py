"""Arrays as functions from an index to a scalar, and NumPy's operations on them.

A view only changes the index, and costs nothing. Arithmetic, reductions and scatters each store their result
in a buffer; `schedule` later keeps in registers whatever a loop both writes and reads.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce

import numpy as np

from specc.loops import scalars
from specc.loops.scalars import ONE, REAL, ZERO, Operand, Scalar, cast, extent_of, scalar
from specc.loops.statements import Buffer, Combine, Index, Loop, Shape, Store, loop_index, loop_order


class Array:
    """`at` gives the element at an index. An axis of the literal size 1 broadcasts."""

    def __init__(self, shape: Sequence[Operand], at: Callable[[Index], Scalar]) -> None:
        self.shape: Shape = tuple(map(scalar, shape))
        self._at = cache(at)

    def __call__(self, *index: Operand) -> Scalar:
        """The element at the last indices, as when this is broadcast to more axes."""
        own = zip(self.shape, index[len(index) - len(self.shape) :], strict=True)
        return self._at(tuple(ZERO if size is ONE else scalar(at) for size, at in own))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Scalar:
        return math.prod(self.shape, start=ONE)

    @property
    def element(self) -> Scalar:
        """The element at the loop variables of its shape."""
        return self(*loop_index(self.shape))

    def items(self) -> list[Scalar]:
        """The elements of a vector of literal size, such as a shape."""
        return [self(at) for at in range(self.size.number)]


# Where the elements of an array go in another: from an index of the one to an index of the other.
Place = Callable[[Index], Index]
Patch = tuple[Combine, Place, Array]


class Patched(Array):
    """`base`, with some of its elements set or added to."""

    def __init__(self, base: Array, patches: Sequence[Patch]) -> None:
        super().__init__(base.shape, lambda index: self._stored(*index))
        self.base, self.patches = base, tuple(patches)

    @cached_property
    def _stored(self) -> Array:
        type = REAL if any(each[2].element.type == REAL for each in self.patches) else self.base.element.type
        target = Storage(self.shape)
        target.start_as(self)
        return target.array(type)

    @property
    def is_sparse_sum(self) -> bool:
        """Whether it only adds to some slices, which is cheap enough to do again in another array."""
        places = (at for _, place, values in self.patches for at in place(loop_index(values.shape)))
        is_affine = all(each.op != "load" for at in places for each in (at, *at.args))
        return is_affine and all(combine == "add" for combine, _, _ in self.patches)


class Storage:
    """A buffer for an array of that shape, with its axes in the order of the loops."""

    def __init__(self, shape: Shape, type: str = REAL) -> None:
        index = loop_index(shape)
        self.shape, self.axes = shape, [index.index(each) for each in loop_order(index)]
        self.buffer = Buffer(tuple(shape[axis] for axis in self.axes), type=type)

    def array(self, type: str | None = None, buffer: Buffer | None = None) -> Array:
        source = buffer or self.buffer
        return Array(self.shape, lambda index: cast(source.load(self._laid_out(index)), type or source.type))

    def store(self, values: Array, place: Place = lambda index: index, combine: Combine = "set") -> Store:
        index = loop_index(values.shape)
        return Store(
            self.buffer, loop_order(index), self._laid_out(place(index)), cast(values(*index), REAL), combine
        )

    def start_as(self, values: Array, patching: bool = True) -> None:
        """With `patching`, an array that is made of patches is made here, and not copied."""
        if isinstance(values, Patched) and patching:
            self.start_as(values.base, patching=False)
            for combine, place, patch in values.patches:
                self.buffer.add(self.store(patch, place, combine))
        elif (number := values.element.number) is not None:
            self.buffer.fill = float(number)
        else:
            self.buffer.add(self.store(values))

    def _laid_out(self, index: Index) -> Index:
        return tuple(index[axis] for axis in self.axes)


def full(shape: Sequence[Operand], value: Operand) -> Array:
    return Array(shape, lambda index: scalar(value))


def is_zero(x: Array) -> bool:
    """Whether it is a literal zero, as is the gradient of what only a comparison reads."""
    return x.element.number == 0


def constant(values: np.ndarray) -> Array:
    """An array that is written into the code, so a small one."""
    if values.size == 0 or (values == values.flat[0]).all() or values.ndim == 0:
        return full(values.shape, values.flat[0].item() if values.size else 0.0)
    return stack([constant(np.asarray(each)) for each in values])


def broadcast_shape(*shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=ONE)
    return tuple(next((size for size in sizes if size is not ONE), ONE) for sizes in columns)[::-1]


def broadcast_to(x: Array, shape: Sequence[Operand]) -> Array:
    return Array(shape, lambda index: x(*index))


def transpose(x: Array, order: Sequence[int | None]) -> Array:
    """The axes in that order, with a new one of size 1 for each None. Axes of size 1 may be left out."""
    shape = [ONE if axis is None else x.shape[axis] for axis in order]
    return Array(
        shape, lambda index: x(*(index[order.index(axis)] if axis in order else 0 for axis in range(x.ndim)))
    )


def move_axis(x: Array, source: int, target: int) -> Array:
    order = [axis for axis in range(x.ndim) if axis != source % x.ndim]
    order.insert(target % x.ndim, source % x.ndim)
    return transpose(x, order)


def reshape(x: Array, shape: Sequence[Operand]) -> Array:
    """One size may be -1."""
    known = math.prod((size for size in map(scalar, shape) if size.number != -1), start=ONE)
    sizes = [
        scalars.floor_divide(x.size, known) if size.number == -1 else size for size in map(scalar, shape)
    ]
    axes = [axis for axis, size in enumerate(x.shape) if size is not ONE]
    if [x.shape[axis] for axis in axes] == [size for size in sizes if size is not ONE]:
        remaining = iter(axes)
        return transpose(x, [None if size is ONE else next(remaining) for size in sizes])

    def at(index: Index) -> Scalar:
        flat, old = flat_index(index, tuple(sizes)), list[Scalar]()
        for size in x.shape[:0:-1]:
            quotient = scalars.floor_divide(flat, size)
            flat, old = quotient, [flat - quotient * size, *old]
        return x(flat, *old)

    return Array(sizes, at)


def flat_index(index: Index, shape: Shape) -> Scalar:
    return reduce(lambda flat, pair: flat * pair[1] + pair[0], zip(index, shape, strict=True), ZERO)


def elementwise(function: Callable[..., Scalar], *operands: Array) -> Array:
    """It is computed only along the axes on which it depends, and broadcast along the rest."""
    shape = broadcast_shape(*(each.shape for each in operands))
    index = loop_index(shape)
    value = function(*(each(*index) for each in operands))
    loops = loop_order(each for each in index if each in value.variables)
    if not loops:
        return full(shape, value)
    if value.type != REAL or value.op in ("load", "cast") or _is_outer(value):  # as cheap as a load
        return Array(shape, lambda at: function(*(each(*at) for each in operands)))
    buffer = Buffer(tuple(map(extent_of, loops)))
    buffer.add(Store(buffer, loops, loops, value))
    return Array(shape, lambda at: buffer.load(tuple(at[index.index(each)] for each in loops)))


def _is_outer(value: Scalar) -> bool:
    """Whether it is an outer sum or product of two stored arrays, and so larger than either."""
    is_smaller = (each.op == "load" and each.variables < value.variables for each in value.args)
    return value.op in ("fadd", "fmul") and all(is_smaller)


def add(*operands: Array) -> Array:
    """Gradients of slices are sums of arrays that are mostly zero; these share one buffer."""
    shape = broadcast_shape(*(each.shape for each in operands))
    dense, patches = [], list[Patch]()
    for each in operands:
        is_sparse = isinstance(each, Patched) and each.shape == shape and each.is_sparse_sum
        dense.append(each.base if isinstance(each, Patched) and is_sparse else each)
        patches += each.patches if isinstance(each, Patched) and is_sparse else ()
    total = reduce(lambda left, right: elementwise(scalars.add, left, right), dense)
    return Patched(total, patches) if patches else total


def convert(x: Array, type: str) -> Array:
    return x if x.element.type == type else Array(x.shape, lambda index: cast(x(*index), type))


def stack(parts: Sequence[Array]) -> Array:
    """Along a new first axis."""
    return concatenate([transpose(part, [None, *range(part.ndim)]) for part in parts], 0)


def concatenate(parts: Sequence[Array], axis: int) -> Array:
    axis %= parts[0].ndim
    starts = list(itertools.accumulate((part.shape[axis] for part in parts), initial=ZERO))
    shape = [starts[-1] if at == axis else size for at, size in enumerate(parts[0].shape)]

    def shift(by: Scalar) -> Place:
        return lambda index: (*index[:axis], index[axis] + by, *index[axis + 1 :])

    patches: list[Patch] = [("set", shift(start), part) for start, part in zip(starts, parts, strict=False)]
    stored = Patched(full(shape, 0), patches)
    # An element that is asked for by a literal index needs no buffer.
    single = {start: part for start, part in zip(starts, parts, strict=False) if part.shape[axis] is ONE}
    return Array(shape, lambda index: single.get(index[axis], stored)(*index))


def loop(
    steps: Scalar, initial: Sequence[Array], step: Callable[..., Sequence[Sequence[Patch]]]
) -> list[Array]:
    """The arrays `initial`, after each `step(number, *arrays)` has given its patches to each of them."""
    number = scalars.variable(steps, object())
    targets = [Storage(each.shape) for each in initial]
    current = []
    for target, start in zip(targets, initial, strict=True):
        target.start_as(start)
        own = target.buffer
        current.append(target.array(REAL, Buffer(own.shape, steps=own.steps | {number}, during=own)))
    # Every new value is stored first, so that no update reads what another has just changed.
    updates = [
        target.store(Patched(full(values.shape, 0.0), [("set", lambda index: index, values)]), place, combine)
        for target, patches in zip(targets, step(number, *current), strict=True)
        for combine, place, values in patches
    ]
    statement = Loop(number, [target.buffer for target in targets], updates)
    for target in targets:
        target.buffer.add(statement)
    return [target.array() for target in targets]


def row(x: Array, at: Operand) -> Array:
    """`x[at]`."""
    return Array(x.shape[1:], lambda index: x(at, *index))


def set_row(at: Scalar, values: Array) -> Patch:
    return "set", lambda index: (at, *index), values


def for_each(function: Callable[..., Array], batch: Shape, *operands: Array) -> Array:
    """`function` at each index of the operands' leading axes, which broadcast to `batch`."""
    if not batch:
        return function(*operands)

    def at(number: Operand) -> Array:
        return for_each(function, batch[1:], *(row(each, number) for each in operands))

    first = at(0)
    if batch[0] is ONE:
        return transpose(first, [None, *range(first.ndim)])
    zeros = full((batch[0], *first.shape), 0.0)
    (results,) = loop(batch[0], [zeros], lambda number, _: [[set_row(number, at(number))]])
    return convert(results, first.element.type)
