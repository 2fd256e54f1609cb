"""NumPy's indexing, for reading and for writing. Slices must lie within their axes, which `bounds` checks."""

from __future__ import annotations

from collections.abc import Sequence

from specc.loops.arrays import Array, Patched, Place, add, broadcast_shape, broadcast_to, full, is_zero
from specc.loops.scalars import INT, ONE, ZERO, Operand, Scalar, Unsupported, cast, scalar, sign_of
from specc.loops.statements import Combine, Index, Shape

# For each axis: positions, or a slice of scalars or integers. Axes left out are taken whole.
Key = Sequence[Array | slice]


def get(x: Array, key: Key) -> Array:
    shape, place = _resolve(x.shape, key)
    return Array(shape, lambda index: x(*place(index)))


def update(x: Array, key: Key, values: Array, combine: Combine) -> Array:
    """`x` after `x[key] = values` or, counting repeated positions each time, `x[key] += values`."""
    shape, place = _resolve(x.shape, key)
    if is_zero(x) and is_zero(values):
        return x
    patch = (combine, place, broadcast_to(values, shape))
    # On zeros of its own, a scatter need not wait for `x`, and so joins the loop that computes `values`.
    return add(x, Patched(full(x.shape, 0.0), [patch])) if combine == "add" else Patched(x, [patch])


def along(axis: int, item: Array | slice) -> Key:
    return [*[slice(None)] * axis, item]


def diagonal(x: Array, first: int, second: int) -> tuple[Shape, Place]:
    """The diagonal of two axes, as a last one."""
    first, second = first % x.ndim, second % x.ndim
    others = [axis for axis in range(x.ndim) if axis not in (first, second)]

    def place(index: Index) -> Index:
        return tuple(index[others.index(axis) if axis in others else -1] for axis in range(x.ndim))

    return (*(x.shape[axis] for axis in others), x.shape[first]), place


def _resolve(shape: Shape, key: Key) -> tuple[Shape, Place]:
    """The shape of `x[key]`, and where each of its elements stands in `x`."""
    items = [*key, *[slice(None)] * (len(shape) - len(key))]
    arrays = {axis: item for axis, item in enumerate(items) if isinstance(item, Array)}
    ranges = {axis: _range(item, shape[axis]) for axis, item in enumerate(items) if isinstance(item, slice)}
    picked = broadcast_shape(*(each.shape for each in arrays.values()))
    # As in NumPy, the picked axes stay in place if the arrays are neighbours, and otherwise go first.
    first = min(arrays) if arrays and max(arrays) - min(arrays) < len(arrays) else 0
    lengths = [length for _, _, length in ranges.values()]

    def place(index: Index) -> Index:
        at, sliced = index[first : first + len(picked)], index[:first] + index[first + len(picked) :]
        found = {axis: _position(cast(each(*at), INT), shape[axis]) for axis, each in arrays.items()}
        for (axis, (start, step, _)), offset in zip(ranges.items(), sliced, strict=True):
            found[axis] = start + step * offset
        return tuple(found[axis] for axis in range(len(shape)))

    return (*lengths[:first], *picked, *lengths[first:]), place


def _range(item: slice, size: Scalar) -> tuple[Scalar, int, Scalar]:
    """The start, the step and the length."""
    step = 1 if item.step is None else scalar(item.step).number
    if step not in (1, -1):
        raise Unsupported("a slice in steps other than 1 and -1")
    first, last = (ZERO, size) if step == 1 else (size - 1, -ONE)
    start, stop = (
        d if end is None else _position(end, size) for end, d in ((item.start, first), (item.stop, last))
    )
    return start, step, step * (stop - start)


def _position(at: Operand, size: Scalar) -> Scalar:
    """A negative position counts from the end."""
    return scalar(at) + size if sign_of(scalar(at)) == -1 else scalar(at)
