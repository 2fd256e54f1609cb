"""The trajectories that suit a target, by how near it is to a normal.

Every choice leaves the posterior invariant. On a normal, a quarter of a period gives an independent draw.
NUTS goes on to half a period, which mirrors the point: bulk ESS then exceeds the draws, and tail ESS suffers.
So a near-normal target gets trajectories of a fixed length.

nutpie can also integrate the Gaussian part of the Hamiltonian exactly, which is faster where the remainder is
small. In a heavy tail the remainder is as large as the Gaussian part, and long steps then never get there.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from specc.executor.nuts.sampler import Plan
from specc.executor.optimise.density import Density
from specc.executor.settings import TARGET_ACCEPT
from specc.private import nutpie_has_exact_normal

# Exact steps on a normal are never rejected, so tuning would lengthen them without limit. These are the
# limits for a trajectory of one step, a quarter of a period; and of three, which draws a point two steps away
# on average.
_ONE_STEP, _THREE_STEPS = 1.5, 0.9
# The same for NUTS. In a flat tail the energy error grows as the sixth power of the step, so the second errs
# 100 times less.
LONG_STEP, SHORT_STEP = 1.3, 0.6

# The leapfrog's step shrinks with the number of parameters. Up to the first, three of them do better than
# exact ones; up to the second, they make a quarter of a period; beyond the third, it loses on any target.
_FEW, _SEVERAL, _MANY = 5, 10, 300
_PROBES = 40  # enough to tell the next limits from zero
# The share of a partial derivative's variance that is not linear in its own coordinate: mean and largest.
_MEAN_NONLINEARITY, _WORST_NONLINEARITY = 0.07, 0.2
# Their sum, for one step and for three. The log of an sd that rests on n rows adds 1 / n.
_NORMAL, _NEAR_NORMAL = 0.03, 2.0
# A distance in sds and the least fall of the log density for each sd there. The first is half a normal's.
# Under 1e-4 of the mass lies beyond the reach of a long step with the second, and of a short one with the
# third, which admits the log of a scale that may be near zero.
_NORMAL_TAIL, _LIGHT_TAIL, _EXPONENTIAL_TAIL = (8, 4.0), (8, 1.0), (24, 0.25)
_MOST_GROUPS = 64  # of coordinates that are moved into their tails together, to bound the gradients

# Up to so many parameters, a first attempt may learn their correlations. That pays from the first condition
# number on a near-normal target, from the second on any, and only from (size / 10)², as its noise and its
# cost grow.
_MOST_COUPLED, _CORRELATED, _RIDGE, _SIZE_SCALE = 50, 1.3, 8.0, 10


def suited(plan: Plan, density: Density, centre: np.ndarray, scales: np.ndarray) -> Plan:
    """`plan`, which is for plain NUTS, with the integrator, trajectories and mass matrix for this target."""
    size, has_exact = len(centre), nutpie_has_exact_normal()
    with np.errstate(all="ignore"):
        condition, root = _correlations(density, centre, scales)
        is_correlated = condition > max(_CORRELATED, (size / _SIZE_SCALE) ** 2)
        standard = _standardised(density, centre, root if is_correlated else scales)
        shares = _nonlinearity(standard, size)
        is_linear = shares.mean() < _MEAN_NONLINEARITY and shares.max() < _WORST_NONLINEARITY
        is_light = (is_linear or size > _MANY) and _tails_fall(standard, size, *_LIGHT_TAIL)
        # A user's higher target acceptance shortens the steps, so that a fixed number would not do.
        if is_linear and is_light and shares.sum() < _NEAR_NORMAL and plan.target_accept <= TARGET_ACCEPT:
            static = replace(plan, is_static=True, max_depth=2, low_rank=is_correlated)
            if has_exact and shares.sum() < _NORMAL and _tails_fall(standard, size, *_NORMAL_TAIL):
                return replace(static, max_depth=1, normal_step=_ONE_STEP)
            if has_exact and size > _FEW:
                return replace(static, normal_step=_THREE_STEPS)
            if size <= _SEVERAL:
                return static
        if is_correlated and condition > _RIDGE:
            return replace(plan, low_rank=True)
        if has_exact and size > _FEW and is_light and not is_correlated:
            return replace(plan, normal_step=LONG_STEP)
        if has_exact and size > _MANY and _tails_fall(standard, size, *_EXPONENTIAL_TAIL):
            return replace(plan, normal_step=SHORT_STEP)
    return plan


def _correlations(density: Density, centre: np.ndarray, scales: np.ndarray) -> tuple[float, np.ndarray]:
    """The condition number of the correlations and a root of the covariance, by the curvature over one sd."""
    if len(centre) > _MOST_COUPLED:
        return 1.0, scales
    precision = np.array([density(centre - step)[1] - density(centre + step)[1] for step in np.diag(scales)])
    precision = (precision * scales + (precision * scales).T) / 4
    sds = np.diag(precision) ** -0.5
    if not np.isfinite(precision := precision * sds * sds[:, None]).all():
        return 1.0, scales
    values, vectors = np.linalg.eigh(precision)
    root = (scales * sds)[:, None] * (vectors / np.sqrt(np.abs(values))) @ vectors.T
    return float(values[-1] / values[0]) if values[0] > 0 else math.inf, root


def _standardised(density: Density, centre: np.ndarray, root: np.ndarray) -> Density:
    """Of z, where the point is `centre + root @ z`. A vector stands for a diagonal matrix."""
    product = np.multiply if root.ndim == 1 else np.matmul

    def standard(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(centre + product(root, z))
        return value, product(root.T, gradient)

    return standard


def _nonlinearity(standard: Density, size: int) -> np.ndarray:
    points = np.random.default_rng(0).normal(size=(_PROBES, size))
    gradients = np.array([standard(point)[1] for point in points])
    points, gradients = ((each - each.mean(axis=0)) / each.std(axis=0) for each in (points, gradients))
    return np.asarray(1 - (points * gradients).mean(axis=0) ** 2)


def _tails_fall(standard: Density, size: int, sds: float, least: float) -> bool:
    """On both sides of every coordinate. One gradient tells of a whole group, as they are nearly independent.

    A coordinate that fails in a group is tried alone, since another may have been the cause.
    """
    signs, axes = np.random.default_rng(0).choice([-1.0, 1.0], size), np.arange(size)

    def falls(group: np.ndarray, side: int) -> np.ndarray:
        step = np.zeros(size)
        step[group] = side * signs[group]
        return np.asarray(-(standard(sds * step)[1] * step)[group])

    groups = (axes[first::_MOST_GROUPS] for first in axes[:_MOST_GROUPS])
    return not any(
        falls(axes[[axis]], side)[0] <= least  # beyond the support there is no tail
        for group in groups
        for side in (-1, 1)
        for axis in group[~(falls(group, side) > least)]
    )
