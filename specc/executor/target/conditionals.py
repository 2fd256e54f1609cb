"""A normal approximation of the blocks' posterior, factored as each block given those before it.

The factors come from block Gaussian elimination of the curvature, from the last block up, so each
conditional has the later blocks integrated out. Long blocks are eliminated first, by conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from specc.executor.optimise.curvature import curvature_column, curvature_times
from specc.executor.optimise.density import Density, backtrack
from specc.executor.target.long_blocks import LongCurvature, LongFactor
from specc.ir.model import Block

if TYPE_CHECKING:
    from specc.executor.target.fields import FieldPrecision

_FORWARD_STEP = 1e-5  # the error of a forward difference is of the order of its step
_LEAST_EIGENVALUE = 1e-10  # of a curvature with a unit diagonal: less is the error of the differences


@dataclass(frozen=True)
class Conditional:
    """A block is near `mean - regression @ (earlier - earlier means)`, over all dense blocks before it.

    A dense block has the precision `vectors @ diag(values) @ vectors.T`, or for coefficients the covariance
    `vectors @ vectors.T`. A long block has only the diagonal, `values`, and for each of its
    parents, by stem, the `slopes` of a further regression on one element each.
    """

    mean: np.ndarray
    regression: np.ndarray
    values: np.ndarray
    vectors: np.ndarray | None = None
    slopes: Mapping[str, np.ndarray] = field(default_factory=dict)
    precision: FieldPrecision | None = None  # of a field, in place of `values`


class BlockCurvature:
    """The gradient and curvature in the blocks, which stand at `places` of the point, dense ones first."""

    def __init__(
        self, density: Density, point: np.ndarray, blocks: Sequence[Block], places: Sequence[slice]
    ) -> None:
        self._density, self._point = density, point
        self._dense_blocks = [block for block in blocks if not block.is_diagonal]
        self._indices = [np.arange(place.start, place.stop) for place in places]
        count = len(self._dense_blocks)
        dense = self._dense = np.concatenate([np.arange(0), *self._indices[:count]])
        long = self._long = np.concatenate([np.arange(0), *self._indices[count:]])
        gradient = density(point)[1]
        columns = np.reshape(
            [curvature_column(density, point, axis) for axis in dense], (len(dense), len(point))
        )
        # The gradient is a last column throughout the elimination.
        self._system = np.column_stack([(columns[:, dense] + columns[:, dense].T) / 2, gradient[dense]])
        self._links = columns[:, long]
        self._solved = np.empty((0, len(dense) + 1))
        self._long_factors: dict[str, LongFactor] = {}
        if len(long):
            among = LongCurvature(partial(_long_times, density, point, gradient, long), blocks[count:])
            self._solved = np.column_stack([among.solve(right) for right in (*self._links, gradient[long])])
            self._long_factors = among.factors

    def conditionals(self, *, newton: bool, shrinkage: Sequence[float]) -> list[Conditional]:
        """Around the point, or a Newton step from it. `shrinkage` scales what links each block to others."""
        dense, long = self._dense, self._long
        system, solved = self._system.copy(), self._solved.copy()
        owners = np.repeat(np.arange(len(shrinkage)), [len(index) for index in self._indices])
        kept = np.take(shrinkage, owners)
        shares = np.where(
            owners[:, None] == owners[: len(dense)], 1, np.minimum.outer(kept, kept[: len(dense)])
        )
        system[:, :-1] *= shares[: len(dense)]
        solved[:, :-1] *= shares[len(dense) :]
        factors = _eliminate(system - (self._links * shares[len(dense) :].T) @ solved, self._dense_blocks)

        step = np.zeros_like(self._point)
        for index, (regression, *_) in zip(self._indices, factors, strict=False):
            step[index] = regression[:, -1] - regression[:, :-1] @ step[dense[: regression.shape[1] - 1]]
        step[long] = solved[:, -1] - solved[:, :-1] @ step[dense]
        mean = backtrack(self._density, self._point, step) if newton else self._point

        found = [
            Conditional(mean[index], regression[:, :-1], values, vectors)
            for index, (regression, values, vectors) in zip(self._indices, factors, strict=False)
        ]
        return found + [
            self._long_conditional(each, mean[long], solved[:, :-1]) for each in self._long_factors.values()
        ]

    def _long_conditional(self, factor: LongFactor, mean: np.ndarray, regressions: np.ndarray) -> Conditional:
        """`regressions` are on the dense blocks alone. A block's own is given its long parents as well."""
        parents, regression, slopes = factor.block.parents, regressions[factor.place], dict(factor.slopes)
        for stem, slope in factor.slopes.items():
            regression = (
                regression + slope[:, None] * regressions[self._long_factors[stem].place][parents[stem]]
            )
        start = 0
        for block in self._dense_blocks:
            if block.stem in parents:
                slopes[block.stem] = regression[np.arange(len(regression)), start + parents[block.stem]]
            start += block.dim.size
        return Conditional(mean[factor.place], regression, factor.diagonal, None, slopes, factor.precision)


def _eliminate(
    system: np.ndarray, blocks: Sequence[Block]
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """Each block's regression, values and vectors. Any curvature of the wrong sign is made positive."""
    factors: list[tuple[np.ndarray, np.ndarray, np.ndarray | None]] = []
    for block in reversed(blocks):
        start = len(system) - block.dim.size
        own, links = system[start:, start:-1], np.delete(system[start:], np.s_[start:-1], axis=1)
        own = (own + own.T) / 2
        if block.standard is None:
            units = np.sqrt(np.abs(np.diag(own)))
            units[units == 0] = 1
            values, vectors = np.linalg.eigh(own / units / units[:, None])
            root = vectors = vectors / units[:, None] / np.sqrt(np.maximum(np.abs(values), _LEAST_EIGENVALUE))
        else:
            values, vectors = np.linalg.eigh(own)
            values = np.maximum(values, 1)  # the prior alone gives 1
            root = vectors / np.sqrt(values)
        regression = root @ (root.T @ links)
        system = np.delete(system[:start], np.s_[start:-1], axis=1) - links[:, :-1].T @ regression
        factors.insert(0, (regression, values, vectors))
    return factors


def _long_times(
    density: Density, point: np.ndarray, gradient: np.ndarray, long: np.ndarray, vector: np.ndarray
) -> np.ndarray:
    """The curvature among the long blocks, times `vector`."""
    direction, largest = np.zeros_like(point), np.abs(vector).max() or 1
    direction[long] = vector / largest
    return largest * curvature_times(density, point, direction, _FORWARD_STEP, gradient)[long]
