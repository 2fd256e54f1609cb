"""The factor R of a design with group effects, without forming its indicator columns.

The columns are taken in three blocks, each orthogonalised against those before it:

    inner    a coefficient for each group, such as `u[g]` and `v[g] * x`    Gram-Schmidt within each group
    crossed  a coefficient for each level of another factor                 from its cross-tables
    dense    one coefficient for all rows; the outcome comes last           QR of what the others leave

A sum of squares of R's rows keeps the digits that one from cross-products would lose.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from specc.passes.merge import Groups

_CHUNK = 20_000  # rows that stay in cache
_SWEEPS = 2  # the second removes the rounding errors of the first: "twice is enough" (Parlett, 1980)
_DEPENDENT = 1e-15  # a column that keeps less of its length than this is a combination of the earlier ones
# For crossed columns of length 1. A smaller eigenvalue has too few digits, so it must be a true zero:
_LEAST_EIGENVALUE = 1e-7
_NULL_LENGTH = 1e-11  # the most that the rows may leave of its eigenvector


class IllConditioned(Exception):
    """The crossed columns are nearly, but not exactly, dependent."""


@dataclass(frozen=True)
class GroupedColumn:
    """A matrix with a column for each group, which holds `values` in that group's rows and 0 elsewhere."""

    groups: Groups
    values: np.ndarray

    def inner(self, vector: np.ndarray) -> np.ndarray:
        """Each column's inner product with `vector`."""
        labels, size = self.groups.labels, self.groups.dim.size
        parts = (
            np.bincount(labels[at], self.values[at] * vector[at], size) for at in chunks(len(labels), size)
        )
        return sum(parts, np.zeros(size))

    def subtract(self, coefficients: np.ndarray, vector: np.ndarray) -> None:
        for at in chunks(len(vector)):
            vector[at] -= self.values[at] * coefficients.take(self.groups.labels[at])

    def cross(self, other: GroupedColumn) -> np.ndarray:
        height, width = self.groups.dim.size, other.groups.dim.size
        table = np.zeros(height * width)
        for at in chunks(len(self.values), len(table)):
            cells = self.groups.labels[at] * width + other.groups.labels[at]
            table += np.bincount(cells, self.values[at] * other.values[at], len(table))
        return table.reshape(height, width)


def chunks(rows: int, least: int = 0) -> Iterator[slice]:
    step = max(_CHUNK, least)
    return (slice(start, start + step) for start in range(0, rows, step))


def triangle(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """R of the blocks, one below the other."""
    upper: list[np.ndarray] = []
    for block in blocks:
        upper = [np.asarray(np.linalg.qr(np.vstack([*upper, block]), mode="r"))]
    return upper[0]


def block_qr(
    groups: Groups,
    inner: Sequence[np.ndarray],
    crossed: Sequence[GroupedColumn],
    dense: Sequence[np.ndarray],
    strata: Groups | None,
) -> tuple[np.ndarray, np.ndarray]:
    """R, with one column for each of `inner`, and for each of its rows a row of the data in the same group.

    No row of R mixes `strata`, which must be unions of groups. `inner` and `dense` are overwritten.
    """
    basis, own = _orthonormalise(groups, inner)
    links, lower, inverse = _eliminate(basis, crossed)
    projections, slopes = np.zeros((len(own), len(dense))), np.zeros((len(inverse), len(dense)))
    for place, column in enumerate(dense):
        for sweep in range(_SWEEPS + bool(crossed)):
            if sweep and crossed:
                step = inverse @ np.concatenate([each.inner(column) for each in crossed])
                _subtract(crossed, step, column)
                slopes[:, place] += step
            projections[:, place] += _project(basis, column).ravel()
    if strata is None:
        rest = triangle(np.column_stack([each[at] for each in dense]) for at in chunks(len(dense[0])))
        rest_rows = np.resize(groups.chosen, len(lower) + len(rest))
    else:
        rest, rest_rows = _orthonormalise(strata, dense)[1], np.tile(strata.chosen, len(dense))
    upper = np.block(
        [
            [own, links, projections + links @ slopes],
            [np.zeros((len(lower), len(inner))), lower, lower @ slopes],
            [np.zeros((len(rest), len(inner) + len(inverse))), rest],
        ]
    )
    kept = np.append(upper[:-1].any(axis=1), True)  # the last in any case, so that one is left
    return upper[kept], np.concatenate([np.tile(groups.chosen, len(inner)), rest_rows])[kept]


def _orthonormalise(groups: Groups, columns: Sequence[np.ndarray]) -> tuple[list[GroupedColumn], np.ndarray]:
    """Q and R of each group. R's rows are the first of every group, then the second, and so on."""
    basis: list[GroupedColumn] = []
    upper = np.zeros((len(columns), groups.dim.size, len(columns)))
    for place, values in enumerate(columns):
        for _ in range(_SWEEPS):
            upper[:place, :, place] += _project(basis, values).reshape(place, groups.dim.size)
        basis.append(GroupedColumn(groups, values))
        length = np.sqrt(basis[-1].inner(values))
        length[length <= _DEPENDENT * np.linalg.norm(upper[:, :, place], axis=0)] = 0
        upper[place, :, place] = length
        divisor = np.where(length > 0, length, np.inf)
        for at in chunks(len(values)):
            values[at] /= divisor.take(groups.labels[at])
    return basis, upper.reshape(len(columns) * groups.dim.size, len(columns))


def _project(basis: Sequence[GroupedColumn], vector: np.ndarray) -> np.ndarray:
    """Removes from `vector` its part in `basis`, and gives the coordinates of that part."""
    coordinates = []
    for each in basis:
        coordinates.append(each.inner(vector))
        each.subtract(coordinates[-1], vector)
    return np.array(coordinates)


def _subtract(columns: Sequence[GroupedColumn], coefficients: np.ndarray, vector: np.ndarray) -> None:
    ends = np.cumsum([each.groups.dim.size for each in columns])
    for each, own in zip(columns, np.split(coefficients, ends[:-1]), strict=True):
        each.subtract(own, vector)


def _eliminate(
    basis: Sequence[GroupedColumn], crossed: Sequence[GroupedColumn]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q'Z, and a square root and the pseudo-inverse of the Schur complement Z'Z - Z'QQ'Z."""
    if not crossed:
        return np.empty((sum(each.groups.dim.size for each in basis), 0)), np.empty((0, 0)), np.empty((0, 0))
    links, gram = (
        np.block([[row.cross(each) for each in crossed] for row in rows]) for rows in (basis, crossed)
    )
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh((gram - links.T @ links) / lengths / lengths[:, None])
    is_null = values < _LEAST_EIGENVALUE
    # One random direction stands for them all.
    null, left = vectors[:, is_null], np.zeros_like(crossed[0].values)
    _subtract(crossed, null @ np.random.default_rng(0).normal(size=is_null.sum()) / lengths, left)
    _project(basis, left)
    if np.linalg.norm(left) > _NULL_LENGTH * np.sqrt(is_null.sum()):
        raise IllConditioned
    roots, vectors = np.sqrt(values[~is_null]), vectors[:, ~is_null]
    inverse_root = vectors / roots / lengths[:, None]
    return links, (vectors * roots).T * lengths, inverse_root @ inverse_root.T
