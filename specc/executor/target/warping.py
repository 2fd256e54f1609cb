"""Values for the tunables of `warp`, from the posterior's quantiles along each scale.

The blocks are standardised, so that a line through the centre is near the scale's marginal posterior.
"""

from __future__ import annotations

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from specc.executor.optimise.density import log_density
from specc.executor.target.density import Target, Tuning
from specc.executor.target.tuning import with_elbo
from specc.passes.blocks import Warped
from specc.passes.warp import KNOTS, SHARPNESS

# In sds at the centre, which are far too short on the side where a scale nears zero.
_MEASURED, _INTERPOLATED = (np.sinh(np.linspace(-5, 4, count)) for count in (37, 721))
_SCORES = np.r_[KNOTS[0] - 1, KNOTS, KNOTS[-1] + 1]
_FLOOR = 100.0  # a fall in log density after which there is no mass


def warped(target: Target) -> Target:
    """With its scales near standard normal. Their map must still be the identity."""
    prior = next((each for each in target.space.model.priors if isinstance(each, Warped)), None)
    if prior is None:
        return target
    axes = np.r_[target.space.slices[prior.name]]
    quantiles = np.array([_quantiles(target, axis) for axis in axes])
    slopes = np.diff(quantiles)
    bends = np.diff(slopes)
    start = quantiles[:, len(_SCORES) // 2] - bends @ np.logaddexp(0, -SHARPNESS * KNOTS) / SHARPNESS
    values = {"start": start, "slope": slopes[:, 0], "bends": bends}
    centre, scales = target.centre.copy(), target.scales.copy()
    centre[axes], scales[axes] = 0, 1
    tuning: Tuning = {prior.tunables[role]: each for role, each in values.items()}
    return with_elbo(replace(target.retuned(tuning, centre), scales=scales))


def _quantiles(target: Target, axis: int) -> np.ndarray:
    """At the normal scores. Where the line is nowhere finite, they are those of the normal approximation."""
    centre, sd = target.centre[axis], target.scales[axis]
    points = np.tile(target.centre, (len(_MEASURED), 1))
    points[:, axis] += sd * _MEASURED
    values = np.array([log_density(target.kernel, point) for point in points])
    values = np.interp(_INTERPOLATED, _MEASURED, (values - values.max()).clip(-_FLOOR))
    masses = np.exp(values[1:] + values[:-1]) ** 0.5 * np.diff(_INTERPOLATED)
    shares = np.r_[0, np.cumsum(masses)] / masses.sum()
    found = np.interp([NormalDist().cdf(score) for score in _SCORES], shares, _INTERPOLATED)
    return centre + sd * (found if (np.diff(found) > 0).all() else _SCORES)
