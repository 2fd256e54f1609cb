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

    @property
    def width(self) -> int:
        return self.groups.dim.size

    def cross(self, other: GroupedColumn) -> np.ndarray:
        """The inner product of each of its columns with each of the other's."""
        table = np.zeros(self.width * other.width)
        for at in chunks(len(self.values), len(table)):
            cells = self.groups.labels[at] * other.width + other.groups.labels[at]
            table += np.bincount(cells, self.values[at] * other.values[at], len(table))
        return table.reshape(self.width, other.width)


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

    No row of R mixes `strata`, which are unions of groups; with them, nothing may be `crossed`.
    """
    basis, own = _orthonormalise(groups, (each.astype(float) for each in inner), len(inner))
    links, lower, inverse = _eliminate(basis, crossed)
    effects = [*basis, *crossed]
    fits = np.zeros((len(dense), _width(effects)))
    for column, fit in zip(dense, fits, strict=True):
        # Least squares on the effects, by iterative refinement.
        for _ in range(_SWEEPS):
            in_basis, in_crossed = np.split(_inner_products(effects, fit, column), [len(own)])
            step = inverse @ (in_crossed - links.T @ in_basis)
            fit += np.concatenate([in_basis - links @ step, step])

    def residuals(at: slice) -> Iterator[np.ndarray]:
        return (_residual(effects, fit, column, at) for column, fit in zip(dense, fits, strict=True))

    if strata is None:
        rest = triangle(np.column_stack(list(residuals(at))) for at in chunks(len(dense[0])))
        rest_rows = np.resize(groups.chosen, len(lower) + len(rest))
    else:
        rest = _orthonormalise(strata, residuals(slice(None)), len(dense))[1]
        rest_rows = np.tile(strata.chosen, len(dense))
    projections, slopes = np.split(fits.T, [len(own)])
    upper = np.block(
        [
            [own, links, projections + links @ slopes],
            [np.zeros((len(lower), len(inner))), lower, lower @ slopes],
            [np.zeros((len(rest), len(inner) + len(slopes))), rest],
        ]
    )
    kept = np.append(upper[:-1].any(axis=1), True)  # the last in any case, so that one is left
    return upper[kept], np.concatenate([np.tile(groups.chosen, len(inner)), rest_rows])[kept]


def _orthonormalise(
    groups: Groups, columns: Iterable[np.ndarray], count: int
) -> tuple[list[GroupedColumn], np.ndarray]:
    """Q, in place of `columns`, and R. R's rows are the first of every group, then the second, and so on."""
    basis: list[GroupedColumn] = []
    upper = np.zeros((count, groups.dim.size, count))
    for place, values in enumerate(columns):
        for _ in range(_SWEEPS if basis else 0):
            upper[:place, :, place] += _project(basis, values).reshape(place, -1)
        basis.append(GroupedColumn(groups, values))
        length = np.sqrt(_inner_products(basis[-1:], None, values))
        length[length <= _DEPENDENT * np.linalg.norm(upper[:, :, place], axis=0)] = 0
        upper[place, :, place] = length
        divisor = np.where(length > 0, length, np.inf)
        for at in chunks(len(values)):
            values[at] /= divisor.take(groups.labels[at])
    return basis, upper.reshape(_width(basis), count)


def _eliminate(
    basis: Sequence[GroupedColumn], crossed: Sequence[GroupedColumn]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Q'Z, and a square root and the pseudo-inverse of the Schur complement Z'Z - Z'QQ'Z."""
    if not crossed:
        return np.empty((_width(basis), 0)), np.empty((0, 0)), np.empty((0, 0))
    links = np.block([[row.cross(column) for column in crossed] for row in basis])
    gram = np.block([[row.cross(column) for column in crossed] for row in crossed])
    lengths = np.sqrt(np.diag(gram))
    lengths[lengths == 0] = 1
    values, vectors = np.linalg.eigh((gram - links.T @ links) / lengths / lengths[:, None])
    is_null = values < _LEAST_EIGENVALUE
    # One random direction stands for them all.
    null = vectors[:, is_null] @ np.random.default_rng(0).normal(size=is_null.sum()) / lengths
    fit, zeros = np.concatenate([-links @ null, null]), np.broadcast_to(0.0, len(crossed[0].values))
    left = (np.sum(_residual([*basis, *crossed], fit, zeros, at) ** 2) for at in chunks(len(zeros)))
    if sum(left) > _NULL_LENGTH**2 * is_null.sum():
        raise IllConditioned
    roots, vectors = np.sqrt(values[~is_null]), vectors[:, ~is_null]
    inverse_root = vectors / roots / lengths[:, None]
    return links, (vectors * roots).T * lengths, inverse_root @ inverse_root.T


def _project(basis: Sequence[GroupedColumn], vector: np.ndarray) -> np.ndarray:
    """Removes from `vector` its part in `basis`, and gives the coordinates of that part."""
    coordinates = _inner_products(basis, None, vector)
    for at in chunks(len(vector)):
        vector[at] = _residual(basis, coordinates, vector, at)
    return coordinates


def _inner_products(
    columns: Sequence[GroupedColumn], fit: np.ndarray | None, vector: np.ndarray
) -> np.ndarray:
    """`columns.T @ (vector - columns @ fit)`."""
    products = np.zeros(_width(columns))
    for at in chunks(len(vector), len(products)):
        residual = vector[at] if fit is None else _residual(columns, fit, vector, at)
        for each, own in _parts(columns, products):
            own += np.bincount(each.groups.labels[at], each.values[at] * residual, each.width)
    return products


def _residual(columns: Sequence[GroupedColumn], fit: np.ndarray, vector: np.ndarray, at: slice) -> np.ndarray:
    """Those rows of `vector - columns @ fit`."""
    residual = vector[at].astype(float)
    for each, own in _parts(columns, fit):
        residual -= each.values[at] * own.take(each.groups.labels[at])
    return residual


def _parts(
    columns: Sequence[GroupedColumn], vector: np.ndarray
) -> Iterator[tuple[GroupedColumn, np.ndarray]]:
    for each in columns:
        yield each, vector[: each.width]
        vector = vector[each.width :]


def _width(columns: Iterable[GroupedColumn]) -> int:
    return sum(each.width for each in columns)
