"""Tunes the reparameterisation, so that the target is close to a standard normal.

Any values of the tunables give the same posterior, so a poor choice costs only speed. Candidates are compared
by the ELBO of independent normals, which is the log evidence less their divergence from the posterior.
"""

from __future__ import annotations

import math
from dataclasses import replace
from statistics import median

import numpy as np

from specc.executor.optimise.curvature import curvature_column
from specc.executor.optimise.density import Density, log_density
from specc.executor.optimise.lbfgs import maximise
from specc.executor.target.crossing import with_means_whitened
from specc.executor.target.density import Target
from specc.executor.target.responses import with_responses
from specc.executor.target.tunables import candidate_tunings
from specc.passes.blocks import is_unbounded

_MOST_ROUNDS = 15  # most models take two to four
_NEWTON_ROUNDS = 3  # the first ones may skip L-BFGS
_BUDGET, _TOLERANCE = 120, 0.03  # gradients and sds, for L-BFGS: the next round moves the mode anyway
# In log density, each as a constant and a part for every parameter, since the noise grows with their number.
_CONVERGED = (0.3, 0.002)  # the change in one round
_ELBO_NOISE = (3, 0.05)  # a difference between two estimates that means nothing
_NORMAL_FALL = (3, 0.6)  # one sd out along every axis; a normal falls by 0.5 for each
_ELBO_PAIRS = 4  # antithetic; on a normal with those sds every pair gives the same value
_MOST_MEASURED = 200  # elements of one prior, since each sd takes two gradients
# Limits on a measured sd. A transformed variable is flat towards its bound, where an sd over 1 would mislead.
_SDS, _TRANSFORMED_SDS = (1e-12, 1e12), (1e-3, 1)


def tune(start: Target) -> Target:
    """Alternates between tuning the blocks at the current point and optimising all variables.

    The optimiser is safe from the pole at a group sd of zero, because the blocks' Jacobians stand in for
    integrating the effects out, as in a Laplace approximation.
    """
    candidates, value = [start], -math.inf
    for number in range(_MOST_ROUNDS):
        tuned = tuned_at(candidates[-1], candidates[-1].centre, newton=True)
        if not math.isfinite(at_centre := log_density(tuned.kernel, tuned.centre)):
            break
        candidates.append(tuned)
        objective = smoothed(tuned)
        if number < _NEWTON_ROUNDS and at_centre - log_density(objective, tuned.centre) > len(tuned.centre):
            continue  # The effects are far too wide, and L-BFGS would shrink their scales to make up for it.
        mode = maximise(objective, tuned.centre, tuned.scales, _BUDGET, _TOLERANCE)
        candidates.append(_measured(replace(tuned, centre=mode)))
        value, before = log_density(tuned.kernel, mode), value
        if abs(value - before) < _allowance(_CONVERGED, start) or _best(candidates) not in candidates[-4:]:
            break
    return _best(candidates)


def tuned_at(target: Target, point: np.ndarray, *, newton: bool) -> Target:
    """Tuned to the curvature at `point`, and centred there or, with `newton`, a Newton step from it."""
    with np.errstate(all="ignore"):
        target, point = with_responses(target, point)
    centre, candidates = point.copy(), []
    for block in target.space.model.blocks:
        centre[target.space.slices[block.name]] = 0
    with np.errstate(all="ignore"):
        for tuning in candidate_tunings(target, point, newton=newton):
            candidates.append(tuned := _measured(with_means_whitened(target.retuned(tuning, centre))))
            if is_standardised(tuned):
                break
    return max(candidates, key=lambda each: each.elbo)


def is_standardised(target: Target) -> bool:
    """Whether the log density falls no more than a normal's, one sd out along every axis."""
    return fall(target) < _allowance(_NORMAL_FALL, target)


def fall(target: Target) -> float:
    """Of the log density, from the centre to one sd out along every axis."""
    return log_density(target.kernel, target.centre) - float(target.elbo - np.log(target.scales).sum())


def smoothed(target: Target) -> Density:
    """The log density averaged over a step of one sd, either way, in every group effect.

    This estimates their part of the ELBO. The joint mode may be a narrow spike with little mass; this is not.
    """
    kernel, step = target.kernel, np.zeros_like(target.centre)
    for block in target.space.model.blocks:
        if block.standard is not None:
            step[target.space.slices[block.name]] = 1
    step *= np.random.default_rng(1).choice([-1.0, 1.0], len(step))

    def density(point: np.ndarray) -> tuple[float, np.ndarray]:
        ahead, behind = kernel(point + step), kernel(point - step)
        return (ahead[0] + behind[0]) / 2, (ahead[1] + behind[1]) / 2

    return density if step.any() and math.isfinite(log_density(density, target.centre)) else kernel


def with_elbo(target: Target) -> Target:
    """The median stands in for the mean, so that one point outside the support does not decide it."""
    steps = target.scales * np.random.default_rng(0).choice([-1.0, 1.0], (_ELBO_PAIRS, len(target.centre)))
    values = [log_density(target.kernel, target.centre + step) for step in (*steps, *-steps)]
    return replace(target, elbo=float(median(values) + np.log(target.scales).sum()))


def non_centred(target: Target) -> Target:
    """The same tuning for the coefficients, with every group effect plainly non-centred."""
    space, tuning, centre = target.space, dict(target.tuning), target.centre.copy()
    for block in space.model.blocks:
        if block.standard is not None:
            tuning |= {node: node.values for node in block.tunables.values()}
            ((standard,),) = space.evaluate([block.standard], target.centre[None], target.tuning)
            centre[space.slices[block.name]] = standard
    # The effects' sds are now under 1, and chains start within two of these scales.
    return replace(target.retuned(tuning, centre), scales=target.scales / 2)


def _measured(target: Target) -> Target:
    """With the conditional sd of each coordinate outside the blocks, whose own are 1, and the ELBO."""
    space, scales = target.space, np.ones_like(target.centre)
    standardised = {block.name for block in space.model.blocks}
    for prior in space.model.priors:
        place = space.slices[prior.name]
        if prior.name not in standardised and place.stop - place.start <= _MOST_MEASURED:
            for axis in range(place.start, place.stop):
                if curvature := abs(curvature_column(target.kernel, target.centre, axis)[axis]):
                    scales[axis] = curvature**-0.5
            scales[place] = scales[place].clip(*(_SDS if is_unbounded(prior) else _TRANSFORMED_SDS))
    return with_elbo(replace(target, scales=scales))


def _best(candidates: list[Target]) -> Target:
    """The latest whose ELBO is about as high as any."""
    floor = max(each.elbo for each in candidates) - _allowance(_ELBO_NOISE, candidates[0])
    return next(each for each in reversed(candidates) if each.elbo >= floor)


def _allowance(terms: tuple[float, float], target: Target) -> float:
    return terms[0] + terms[1] * len(target.centre)
