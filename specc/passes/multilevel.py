"""A sparse approximate Cholesky factor of an ICAR's precision, in a coarse-to-fine order of its areas.

The areas are halved level by level, as in algebraic multigrid (Ruge and Stüben, 1987). Each is regressed on a
few coarser ones, and those of one level are taken as independent, as in Vecchia's approximation. On planar
maps the precision then has a condition number under 5, where it had about the number of areas.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from specc.catalog.areas import Graph

_PARENTS = 6  # of an area: as many as it has neighbours on a planar map
_JACOBI_STEPS = 2  # bring in the parents of an area's neighbours on its own level
_SWEEPS, _MOVING = 30, 0.4  # of the search for a cut, and the share of the areas that may change sides in one
_LEAST_PERSISTENCE = 1e-9  # keeps its reciprocal finite
# An ICAR leaves the mean of each part free. This precision, on its coarsest area, is weak beside an edge's 1.
ROOT_PRECISION = 0.25


@dataclass(frozen=True)
class Level:
    """The areas that stand `fine` among those left, and their `weights` on the others, which sum to 1."""

    fine: np.ndarray
    areas: np.ndarray
    weights: Any

    def coarsened(self, precision: Any, persistence: np.ndarray | float = 1.0) -> Any:
        """The precision of the others, where the fine areas are `persistence` times their weighted means."""
        kept = sparse.eye_array(len(self.fine), format="csr")
        scaled = sparse.diags_array(np.broadcast_to(persistence, len(self.areas))) @ self.weights
        interpolation = kept[:, ~self.fine] + kept[:, self.fine] @ scaled
        return (interpolation.T @ precision @ interpolation).tocsr()


class Hierarchy:
    """`copies` of a map, end to end, as `roots` and then `levels` from the coarsest on."""

    def __init__(self, graph: Graph, copies: int) -> None:
        own = graph.laplacian + sparse.diags_array(graph.is_lone.astype(float))
        self.precision = sparse.kron(sparse.eye_array(copies), own, format="csr")
        groups = graph.groups()
        shifted = groups + (groups.max() + 1) * np.arange(copies)[:, None]
        self.parts = np.where(groups < 0, -1, shifted).ravel()  # -1 for a lone area
        self.sizes = np.bincount(self.parts[self.parts >= 0])
        self.members = np.unique(self.parts, return_index=True)[1][-len(self.sizes) :]  # one of each part

        self.levels: list[Level] = []
        self.roots, left, rng = np.arange(len(self.parts)), self.precision, np.random.default_rng(0)
        while (ties := (sparse.diags_array(left.diagonal()) - left).maximum(0).tocsr()).count_nonzero():
            if (fine := _cut(ties, rng)).any():
                self.levels.insert(0, Level(fine, self.roots[fine], _interpolation(left, fine)))
                self.roots, left = self.roots[~fine], self.levels[0].coarsened(left)
        self.order = np.concatenate([self.roots, *(level.areas for level in self.levels)])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Over each part."""
        return np.bincount(self.parts + 1, values)[1:]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each part's value at its areas, and 0 at a lone one."""
        return np.append(values, 0)[self.parts]

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.spread(self.sums(values) / self.sizes)

    def proper(self, data: np.ndarray | float) -> Any:
        """The precision, with that of the data and of the roots added to its diagonal."""
        added = np.zeros(len(self.parts))
        added[self.roots] = ROOT_PRECISION * (self.parts[self.roots] >= 0)
        return (self.precision + sparse.diags_array(added + data)).tocsr()

    def factorise(self, data: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Given its parents, each area's precision, and the share of their weighted mean that it keeps."""
        left = self.proper(data)
        precisions, persistence = np.empty(len(self.parts)), np.ones(len(self.parts))
        for level in reversed(self.levels):
            rows = left[level.fine]
            lost = spsolve(rows[:, level.fine].tocsc(), rows.sum(axis=1))
            persistence[level.areas] = np.clip(1 - lost, _LEAST_PERSISTENCE, 1)
            precisions[level.areas] = left.diagonal()[level.fine]
            left = level.coarsened(left, persistence[level.areas])
        precisions[self.roots] = left.diagonal()
        return precisions, persistence

    @cached_property
    def prior_precisions(self) -> np.ndarray:
        return self.factorise(0.0)[0]

    @cached_property
    def weights(self) -> Any:
        """Of each area on its parents."""
        entries, coarser = [], self.roots
        for level in self.levels:
            own = level.weights.tocoo()
            entries.append((own.data, level.areas[own.row], coarser[own.col]))
            coarser = np.union1d(coarser, level.areas)
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csr_array((values, (rows, columns)), self.precision.shape)

    def parents(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """Their places in `order`, and their weights, as (area, parent). Any that are lacking weigh 0."""
        rows, rank = self.weights[level.areas], np.arange(_PARENTS)
        counts = np.diff(rows.indptr)[:, None]
        at = rows.indptr[:-1, None] + rank % counts
        return np.argsort(self.order)[rows.indices[at]], rows.data[at] * (rank < counts)


def _cut(ties: Any, rng: np.random.Generator) -> np.ndarray:
    """About half of the areas, each of which is tied mostly to the other half: a local maximum cut."""
    fine, totals = rng.random(ties.shape[0]) < 1 / 2, ties.sum(axis=1)
    for _ in range(_SWEEPS):
        fine = np.where(rng.random(len(fine)) < _MOVING, ties @ fine < totals / 2, fine)
    return fine & (ties @ ~fine > 0)


def _interpolation(precision: Any, fine: np.ndarray) -> Any:
    """The largest weights in the mean of each fine area, given the others."""
    diagonal = precision.diagonal()
    ties = (sparse.diags_array(diagonal) - precision).tocsr()[fine].maximum(0)
    shares = sparse.diags_array(1 / diagonal[fine]) @ ties
    weights = direct = shares[:, ~fine]
    for _ in range(_JACOBI_STEPS):
        weights = direct + shares[:, fine] @ _largest(weights, 2 * _PARENTS)
    return _largest(weights, _PARENTS)


def _largest(matrix: Any, count: int) -> Any:
    """That many entries of each row, scaled to sum to 1."""
    entries = matrix.tocoo()
    order = np.lexsort((-entries.data, entries.row))
    kept = order[np.arange(len(order)) - matrix.indptr[entries.row] < count]
    values, rows = entries.data[kept], entries.row[kept]
    return sparse.csr_array(
        (values / np.bincount(rows, values)[rows], (rows, entries.col[kept])), matrix.shape
    )
