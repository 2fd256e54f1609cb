"""The conditional precision of a field on a large map, and the values of its tunables."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from specc.catalog.areas import sparse_factors
from specc.passes.multilevel import ROOT_PRECISION, Hierarchy

_LEAST_PRECISION = 1e-8  # less than this, beside an edge's 1, is the error of the differences


class FieldPrecision:
    """The prior's precision plus the diagonal `data`, on vectors that sum to zero in each part."""

    def __init__(self, hierarchy: Hierarchy, data: np.ndarray) -> None:
        self.hierarchy, self._data = hierarchy, np.where(data > _LEAST_PRECISION, data, 0)
        self._factors = sparse_factors(hierarchy.proper(self._data))
        with_sum = self._factors.solve(np.ones_like(data))  # each area's covariance with its part's sum
        self._sum_variances = hierarchy.sums(with_sum)
        self._direction = with_sum * hierarchy.spread(1 / self._sum_variances)

    def solve(self, right: np.ndarray) -> np.ndarray:
        free = self._factors.solve(right)
        return free - self._direction * self.hierarchy.spread(self.hierarchy.sums(free))

    def tunables(
        self,
        offset: np.ndarray,
        regression: np.ndarray,
        sd: np.ndarray,
        local: np.ndarray | float,
        local_sd: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """At the scale `sd`, the standard variable has the mean `offset - regression @ given`.

        The standard variable of its local effect has the precisions `local`.
        """
        hierarchy, (precisions, persistence, unit) = self.hierarchy, self._factorised
        # The data's precision relative to the local effect's, among the areas that each one stands for.
        amounts = np.column_stack([self._data * (local - 1), self._data])
        order = hierarchy.order
        amounts[order] = spsolve_triangular(unit[order][:, order].T, amounts[order], lower=False)
        relative = _over(amounts[:, 0], amounts[:, 1])
        is_informed = self._data.any()
        per_strength = is_informed * _over(1 + relative, sd**2)
        to_pull = per_strength * sd * precisions
        sizes, member = hierarchy.sizes, hierarchy.members
        return {
            "persistence": np.ones(()),
            "prior_precision": hierarchy.prior_precisions,
            "precision": (precisions - hierarchy.prior_precisions).clip(0) * per_strength,
            "leak": (1 / persistence - 1) * per_strength,
            "local_precision": _over(relative, local_sd**2),
            "offset": to_pull * (unit @ offset),
            "coupling": to_pull[:, None] * (unit @ regression),
            "direction": self._direction,
            "sum_prior_precision": ROOT_PRECISION / sizes,
            "sum_precision": (sizes / self._sum_variances - ROOT_PRECISION / sizes).clip(0)
            * per_strength[member],
        }

    @cached_property
    def _factorised(self) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
        """With the triangular matrix that takes the field to its innovations."""
        precisions, persistence = self.hierarchy.factorise(self._data)
        unit = sparse.eye_array(len(precisions)) - sparse.diags_array(persistence) @ self.hierarchy.weights
        return precisions, persistence, unit.tocsr()


def _over(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)
