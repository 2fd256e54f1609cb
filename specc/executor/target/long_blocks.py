"""The curvature among the long blocks, which is too large to hold as a matrix.

It is taken as a diagonal, one entry between each element and each of its parents, and the prior precision of
any field. That is exact for nested effects, and preconditions conjugate gradients for the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from specc.executor.optimise.curvature import hutchinson_diagonal
from specc.ir.model import Block
from specc.passes.fields import Field

if TYPE_CHECKING:
    from specc.executor.target.fields import FieldPrecision

_PROBES = 4  # one is exact where each row of data reads one element
_CG_TOLERANCE, _CG_STEPS = 1e-3, 25  # an error there costs only speed


@dataclass
class LongFactor:
    """A block given its parents, with the later blocks integrated out. All are by stem.

    An element's mean falls by its entry of `slopes` as that parent rises by 1.
    """

    block: Block
    place: slice
    diagonal: np.ndarray = field(init=False)  # of a field: without its prior
    slopes: dict[str, np.ndarray] = field(default_factory=dict)
    precision: FieldPrecision | None = None  # of a field


class LongCurvature:
    """`times` multiplies a vector of all `blocks`, end to end, by the curvature."""

    def __init__(self, times: Callable[[np.ndarray], np.ndarray], blocks: Sequence[Block]) -> None:
        stops = np.cumsum([block.dim.size for block in blocks])
        self._times, self._size = times, stops[-1]
        self.factors = {
            block.stem: LongFactor(block, slice(stop - block.dim.size, stop))
            for block, stop in zip(blocks, stops, strict=True)
        }
        rng = np.random.default_rng(0)
        for factor in self.factors.values():
            self._measure(factor, rng)
        self._units = np.sqrt(np.concatenate([each.diagonal.clip(1) for each in self.factors.values()]))
        for factor in reversed(self.factors.values()):
            self._eliminate(factor)

    def _measure(self, factor: LongFactor, rng: np.random.Generator) -> None:
        """Its diagonal, and its entries with its children, which `_eliminate` turns into their slopes."""
        block, signs, product = factor.block, np.zeros(self._size), np.empty(0)

        def own_times(vector: np.ndarray) -> np.ndarray:
            nonlocal product
            signs[factor.place] = vector
            product = self._times(signs)
            return product[factor.place] - (
                block.hierarchy.precision @ vector if isinstance(block, Field) else 0
            )

        factor.diagonal = hutchinson_diagonal(own_times, np.ones(block.dim.size), _PROBES, rng)
        for child in self.factors.values():
            if (at := child.block.parents.get(block.stem)) is not None:
                child.slopes[block.stem] = product[child.place] * signs[factor.place][at]

    def _eliminate(self, factor: LongFactor) -> None:
        block, entries = factor.block, factor.slopes
        if isinstance(block, Field):
            from specc.executor.target.fields import FieldPrecision

            factor.precision = FieldPrecision(block.hierarchy, factor.diagonal)
            return
        factor.diagonal = factor.diagonal.clip(1)  # the prior alone gives 1
        factor.slopes = {stem: entry / factor.diagonal for stem, entry in entries.items()}
        for stem, slope in factor.slopes.items():
            self.factors[stem].diagonal -= self._to_parent(block, stem, entries[stem] * slope)
        for earlier, later in combinations(entries, 2):
            if earlier in (between := self.factors[later].slopes):
                between[earlier] -= self._to_parent(block, later, entries[later] * factor.slopes[earlier])

    def _to_parent(self, block: Block, stem: str, values: np.ndarray) -> np.ndarray:
        return np.bincount(block.parents[stem], values, self.factors[stem].block.dim.size)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """By preconditioned conjugate gradients. Each part of a field keeps its sum."""
        from scipy.sparse.linalg import LinearOperator, cg

        units, shape = self._units, (len(right),) * 2
        scaled = LinearOperator(shape, lambda x: self._centred(self._times(x / units)) / units, dtype=float)
        inverse = LinearOperator(shape, lambda x: self._solve_roughly(x * units) * units, dtype=float)
        with np.errstate(all="ignore"):
            solution, _ = cg(
                scaled, self._centred(right) / units, rtol=_CG_TOLERANCE, maxiter=_CG_STEPS, M=inverse
            )
        return solution / units if np.isfinite(solution).all() else np.zeros_like(right)

    def _centred(self, vector: np.ndarray) -> np.ndarray:
        vector = vector.copy()
        for factor in self.factors.values():
            if factor.precision:
                vector[factor.place] = factor.precision.hierarchy.centred(vector[factor.place])
        return vector

    def _solve_roughly(self, right: np.ndarray) -> np.ndarray:
        """From the children up to their parents, and down again."""
        parts = {stem: right[factor.place].copy() for stem, factor in self.factors.items()}
        for own, factor in reversed(self.factors.items()):
            for stem, slope in factor.slopes.items():
                parts[stem] -= self._to_parent(factor.block, stem, slope * parts[own])
        for own, factor in self.factors.items():
            parts[own] = (
                factor.precision.solve(parts[own]) if factor.precision else parts[own] / factor.diagonal
            )
            for stem, slope in factor.slopes.items():
                parts[own] -= slope * parts[stem][factor.block.parents[stem]]
        return np.concatenate(list(parts.values()))
