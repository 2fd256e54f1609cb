"""Turns the indicator columns of a design matrix into look-ups."""

from __future__ import annotations

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Model
from specc.ir.nodes import Dot, Expr
from specc.ir.traverse import Rewriter
from specc.passes.design import matrix_and_vector

_FEWEST_ELEMENTS = 100_000  # a smaller matrix stays in the processor's cache
_LOOK_UP_COST = 8  # in columns of a dense product
_SAMPLED_ROWS = 101  # odd, so that their median is one of them
_MOST_LOOK_UPS = 12  # each is a term of the generated code


def sparsify(model: Model) -> Model:
    """X @ b   =>   usual @ b + X_dense @ b[dense] + value_1 * b[column_1] + value_2 * b[column_2] + ...

    A sparse column mostly holds its `usual` value. The look-ups add each row's first, second and later
    departures from those. So a factor costs one look-up for each row, however many levels it has.
    """
    counts = []

    def rule(node: Expr) -> Expr:
        if not isinstance(node, Dot) or node.is_data or len(node.dims) != 1:
            return node
        split = matrix_and_vector(node, node.dims[0])
        if split is None or size_of(split[0].dims) < _FEWEST_ELEMENTS:
            return node
        matrix = constant(build.spread(split[0], (*node.dims, node.dim)))
        if not (is_sparse := sparse_columns(matrix)).any():
            return node
        counts.append(is_sparse.sum())
        return _by_look_ups(matrix, is_sparse, split[1], node.dims[0])

    rewritten = model.map(Rewriter(rule))
    text = f"{max(counts, default=0):,} columns that mostly hold one value became look-ups."
    return rewritten.noting("sparsify", text) if counts else model


def sparse_columns(matrix: np.ndarray) -> np.ndarray:
    """Which columns mostly hold one value; none, unless look-ups would halve the cost of a product."""
    if matrix.shape[1] < 2 * _LOOK_UP_COST:
        return np.zeros(matrix.shape[1], dtype=bool)
    is_unusual = matrix != _usual(matrix)
    is_sparse = is_unusual.mean(axis=0) * _LOOK_UP_COST < 1
    terms = is_unusual[:, is_sparse].sum(axis=1).max()
    cost = (~is_sparse).sum() + terms * _LOOK_UP_COST
    return is_sparse & (0 < terms <= _MOST_LOOK_UPS and 2 * cost <= matrix.shape[1])


def _usual(matrix: np.ndarray) -> np.ndarray:
    """The median of each column in a sample of rows. It is not zero if the column was centred."""
    return np.median(matrix[np.linspace(0, len(matrix) - 1, _SAMPLED_ROWS).astype(int)], axis=0)


def _by_look_ups(matrix: np.ndarray, is_sparse: np.ndarray, vector: Expr, rows: Dim) -> Expr:
    (column,), usual = vector.dims, np.where(is_sparse, _usual(matrix), 0)
    terms = [build.dot(build.data("usual_value", (column,), usual), vector, column)]
    if len(dense := np.flatnonzero(~is_sparse)):
        kept = Dim.counted(f"{column.name}_dense", len(dense))
        own = build.take(vector, {column: build.positions("dense_column", (kept,), dense)})
        terms.append(build.dot(build.data("dense_design", (rows, kept), matrix[:, dense]), own, kept))
    row, at = np.nonzero((matrix != usual) & is_sparse)
    ranks = np.arange(len(row)) - np.searchsorted(row, row)
    places, values = np.zeros((ranks.max() + 1, rows.size), np.intp), np.zeros((ranks.max() + 1, rows.size))
    places[ranks, row], values[ranks, row] = at, matrix[row, at] - usual[at]
    for place, value in zip(places, values, strict=True):
        coefficient = build.take(vector, {column: build.positions("sparse_column", (rows,), place)})
        terms.append(build.data("sparse_value", (rows,), value) * coefficient)
    return build.add_all(terms)
