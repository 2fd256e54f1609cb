"""Faster numba code for a few of PyTensor's operations, swapped in only while a kernel is compiled."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pytensor import scalar
from pytensor.graph import Apply, Op
from pytensor.graph.rewriting.basic import WalkingGraphRewriter, node_rewriter
from pytensor.tensor import TensorType
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot

from specc import private
from specc.backends.pymc import elementary

numba_njit, _implements = private.pytensor_numba()

# PyTensor caches each operation's machine code, and must see an edit to either file.
_VERSION = zlib.crc32(Path(__file__).read_bytes() + Path(elementary.__file__).read_bytes())


_FUNCTIONS = {
    scalar.Exp: "exp",
    scalar.Log: "log",
    scalar.Log1p: "log1p",
    scalar.Softplus: "softplus",
    scalar.Sigmoid: "sigmoid",
}
_PAIR = ("softplus", "sigmoid")


class Vectorised(Op):
    """One or two functions of `elementary` in a loop of their own. LLVM does not vectorise a fused loop."""

    __props__ = ("functions",)

    def __init__(self, *functions: str) -> None:
        self.functions = functions

    def make_node(self, array: Any) -> Any:
        return Apply(self, [array], [array.type() for _ in self.functions])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        raise NotImplementedError("only numba runs this")

    def do_constant_folding(self, graph: Any, node: Any) -> bool:
        return False


@_implements(Vectorised)
def _funcify_vectorised(op: Vectorised, **_: Any) -> Any:
    first, second = (getattr(elementary, op.functions[end]) for end in (0, -1))

    def one(array: np.ndarray) -> np.ndarray:
        result = np.empty(array.shape)
        source, target = array.ravel(), result.ravel()
        for at in range(source.size):
            target[at] = first(source[at])
        return result

    def two(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = np.empty(array.shape), np.empty(array.shape)
        source, left, right = array.ravel(), results[0].ravel(), results[1].ravel()
        for at in range(source.size):
            left[at], right[at] = first(source[at]), second(source[at])
        return results

    return numba_njit(fastmath=False)(one if len(op.functions) == 1 else two), _VERSION


@node_rewriter([Elemwise])
def _use_vectorised(graph: Any, node: Any) -> Any:
    function, array = _function_of(node), node.inputs[0]
    if function is None or all(array.type.broadcastable) or array.dtype != "float64":
        return None
    # A softplus and its slope share their exp.
    readers = {_function_of(each): each.outputs[0] for each, _ in graph.clients[array] if each.outputs}
    if function in _PAIR and all(name in readers for name in _PAIR):
        return dict(zip((readers[name] for name in _PAIR), Vectorised(*_PAIR)(array), strict=True))
    return [Vectorised(function)(array)]


def _function_of(node: Any) -> str | None:
    return _FUNCTIONS.get(type(node.op.scalar_op)) if isinstance(node.op, Elemwise) else None


class MatrixVector(Op):
    """`matrix @ vector`, or `vector @ matrix`. PyTensor would make the vector a matrix, and call gemm."""

    __props__ = ("transposed",)

    def __init__(self, transposed: bool) -> None:
        self.transposed = transposed

    def make_node(self, matrix: Any, vector: Any) -> Any:
        return Apply(self, [matrix, vector], [TensorType("float64", (matrix.type.shape[self.transposed],))()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = (inputs[0].T if self.transposed else inputs[0]) @ inputs[1]

    def infer_shape(self, *arguments: Any) -> Any:
        return [(arguments[-1][0][self.transposed],)]


@numba_njit
def _matrix_vector(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.dot(matrix, np.ascontiguousarray(vector))


@numba_njit
def _vector_matrix(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.dot(np.ascontiguousarray(vector), matrix)


@_implements(MatrixVector)
def _funcify_product(op: MatrixVector, **_: Any) -> Any:
    return _vector_matrix if op.transposed else _matrix_vector, _VERSION


@node_rewriter([Dot])
def _use_matrix_vector(graph: Any, node: Any) -> Any:
    left, right = node.inputs
    if {left.dtype, right.dtype} != {"float64"} or left.ndim + right.ndim != 4:
        return None
    for matrix, vector, axis in ((left, right, 1), (right, left, 0)):
        is_flipped = (
            matrix.owner and isinstance(matrix.owner.op, DimShuffle) and matrix.owner.op.new_order == (1, 0)
        )
        stored = matrix.owner.inputs[0] if is_flipped else matrix
        if vector.type.broadcastable[axis]:
            product = MatrixVector(bool(is_flipped) == bool(axis))(stored, vector.squeeze(axis))
            return [product[:, None] if axis else product[None, :]]
    return None


def with_fast_ops(mode: Any) -> Any:
    """Both come after the algebra and before fusion. PyTensor's own BLAS calls would import it to run."""
    return mode.excluding("BlasOpt").register(
        (WalkingGraphRewriter(_use_matrix_vector), 1.66), (WalkingGraphRewriter(_use_vectorised), 48.2)
    )
