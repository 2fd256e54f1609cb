"""Matrix products and factorisations, over any leading axes.

A product with a vector is a plain reduction, which fuses with the loops around it. The rest call BLAS and
LAPACK, to which a row-major buffer looks like its transpose.
"""

from __future__ import annotations

import math

from specc.loops import arrays
from specc.loops.arrays import Array, broadcast_shape, broadcast_to, elementwise
from specc.loops.reductions import reduction
from specc.loops.scalars import ONE, REAL, Scalar, cast, compare, maximum, select
from specc.loops.statements import Buffer, Call, Store, is_rows, loop_index, loop_order

_FEW = 4  # a product with a literal size up to this is no job for BLAS


def swap_axes(x: Array) -> Array:
    return arrays.move_axis(x, -1, -2)


def matmul(a: Array, b: Array) -> Array:
    """Of matrices, or stacks of them."""
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    m, k, n = a.shape[-2], broadcast_shape(a.shape[-1:], b.shape[-2:-1])[0], b.shape[-1]
    if arrays.is_zero(a) or arrays.is_zero(b):
        return arrays.full((*batch, m, n), 0.0)
    if batch or any(size.number is not None and size.number <= _FEW for size in (m, k, n)):
        products = Array((*batch, m, k, n), lambda at: a(*at[:-1]) * b(*at[:-3], *at[-2:]))
        return reduction("add", products, [-2])
    # The result is laid out with its rows innermost, like any other array.
    return swap_axes(_gemm(swap_axes(b), swap_axes(a))) if is_rows(m) else _gemm(a, b)


def cholesky(x: Array) -> Array:
    """The lower factor, from the lower triangle. It is NaN where there is none."""

    def factor(matrix: Array) -> Array:
        lower, status, n = _copy(matrix), Buffer(()), matrix.shape[0]
        call = Call("dpotrf", ["U", n, lower, maximum(n, 1)], status)
        lower.add(call)
        status.add(call)
        zero = select(compare("ne", status.load(()), 0), math.nan, 0.0)
        return elementwise(lambda each: each + zero, triangle(Array(matrix.shape, lower.load), lower=True))

    return arrays.for_each(factor, x.shape[:-2], x)


def solve_triangular(a: Array, b: Array, lower: bool) -> Array:
    """x where `a @ x = b`, for matrices `b`."""

    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    if arrays.is_zero(b):
        return arrays.full((*batch, *b.shape[-2:]), 0.0)

    def solve(matrix: Array, right: Array) -> Array:
        (source, is_transposed), result, (n, count) = _in_memory(matrix), _copy(right), right.shape
        half, how = "U" if lower != is_transposed else "L", "T" if is_transposed else "N"
        sizes = maximum(n, 1), maximum(count, 1)
        if count is ONE:
            result.add(
                Call("dtrsv", [half, "N" if is_transposed else "T", "N", n, source, sizes[0], result, ONE])
            )
        else:
            result.add(
                Call("dtrsm", ["R", half, how, "N", count, n, 1.0, source, sizes[0], result, sizes[1]])
            )
        return Array(right.shape, result.load)

    return arrays.for_each(solve, batch, *(broadcast_to(each, (*batch, *each.shape[-2:])) for each in (a, b)))


def triangle(x: Array, lower: bool, offset: int = 0) -> Array:
    """Zero on the other side of the diagonal `offset`."""

    def at(index: tuple[Scalar, ...]) -> Scalar:
        diagonal = index[-1] - index[-2]
        return select(diagonal <= offset if lower else diagonal >= offset, x(*index), 0.0)

    return Array(x.shape, at)


def _gemm(a: Array, b: Array) -> Array:
    (m, k), n = a.shape, b.shape[1]
    (left, left_turned), (right, right_turned), result = _in_memory(a), _in_memory(b), Buffer((m, n))
    how = ["T" if is_turned else "N" for is_turned in (right_turned, left_turned)]
    operands = [each for buffer in (right, left) for each in (buffer, maximum(buffer.shape[1], 1))]
    result.add(Call("dgemm", [*how, n, m, k, 1.0, *operands, 0.0, result, maximum(n, 1)]))
    return Array((m, n), result.load)


def _in_memory(matrix: Array) -> tuple[Buffer, bool]:
    """A buffer that holds the matrix, and whether it holds it transposed."""
    index, element = loop_index(matrix.shape), matrix.element
    if element.op == "load" and element.type == REAL:
        for is_transposed, order in ((False, 1), (True, -1)):
            if element.args == index[::order] and element.detail.shape == matrix.shape[::order]:
                return element.detail, is_transposed
    return _copy(matrix), False


def _copy(matrix: Array) -> Buffer:
    buffer, index = Buffer(matrix.shape), loop_index(matrix.shape)
    buffer.add(Store(buffer, loop_order(index), index, cast(matrix(*index), REAL)))
    return buffer
