"""The curvature of a field on a large map, and the values of its tunables."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from specc.catalog.areas import sparse_factors
from specc.executor.optimise.curvature import hutchinson_diagonal
from specc.passes.multilevel import ROOT_PRECISION, Hierarchy

_PROBES = 2  # one is exact where each row of data reads one area
_LEAST_PRECISION = 1e-8  # less than this, beside an edge's 1, is the error of the differences


class FieldCurvature:
    """The prior's precision plus a diagonal, on vectors that sum to zero in each part.

    `times` multiplies by the curvature among all long blocks, whose diagonal is `diagonal`. The field stands
    at `own` among them, and any independent effect of the same areas at `local`.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        times: Callable[[np.ndarray], np.ndarray],
        diagonal: np.ndarray,
        own: np.ndarray,
        local: np.ndarray | None,
    ) -> None:
        self.hierarchy, self.own, self.local = hierarchy, own, local

        def response(vector: np.ndarray) -> np.ndarray:
            """Of the data, in the field and in the local effect."""
            whole = np.zeros_like(diagonal)
            whole[own] = vector
            product = times(whole)
            return np.stack(
                [product[own] - hierarchy.precision @ vector, 0 * vector if local is None else product[local]]
            )

        direct, overlap = hutchinson_diagonal(response, np.ones(own.sum()), _PROBES, np.random.default_rng(0))
        self._local_diagonal = np.ones_like(direct) if local is None else diagonal[local]
        self.slope = overlap / self._local_diagonal  # the local effect falls by this as the field rises by 1
        data = direct - overlap * self.slope
        self._data = np.where(data > _LEAST_PRECISION, data, 0)
        self._factors = sparse_factors(hierarchy.proper(self._data))
        with_sum = self._factors.solve(np.ones_like(direct))  # each area's covariance with its part's sum
        self._sum_variances = hierarchy.sums(with_sum)
        self._direction = with_sum * hierarchy.spread(1 / self._sum_variances)

    def centre(self, vector: np.ndarray) -> None:
        """Takes the mean of each part out of a vector over all long blocks."""
        hierarchy = self.hierarchy
        vector[self.own] -= hierarchy.spread(hierarchy.sums(vector[self.own]) / hierarchy.sizes)

    def solve(self, right: np.ndarray, into: np.ndarray) -> None:
        """Fills in the field and its local effect."""
        pull = right[self.own] if self.local is None else right[self.own] - self.slope * right[self.local]
        free = self._factors.solve(pull)
        into[self.own] = free - self._direction * self.hierarchy.spread(self.hierarchy.sums(free))
        if self.local is not None:
            into[self.local] = right[self.local] / self._local_diagonal - self.slope * into[self.own]

    def tunables(
        self, offset: np.ndarray, regression: np.ndarray, sd: np.ndarray, local_sd: np.ndarray
    ) -> dict[str, np.ndarray]:
        """At the scale `sd`, the standard variable has the mean `offset - regression @ given`."""
        hierarchy, (precisions, persistence, unit) = self.hierarchy, self._factorised
        # The data's precision relative to the local effect's, among the areas that each one stands for.
        amounts = np.column_stack([self._data * (self._local_diagonal - 1), self._data])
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
