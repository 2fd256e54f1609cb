"""Values for the working responses of a series, by natural-gradient steps on the ELBO (Khan and Lin 2017)."""

from __future__ import annotations

import numpy as np

from specc.executor.optimise.density import log_density
from specc.executor.target.density import Target, Tuning
from specc.ir.nodes import Data

_PAIRS, _JUDGED_PAIRS = 16, 2  # of antithetic draws of the series: for each step, and to compare its lengths
_MOST_STEPS, _LEAST_GAIN = 8, 1.0  # in log density
_LENGTHS = 2.0 ** -np.arange(12)  # as shares of the whole step
_LEAST_WEIGHT = 0.01  # of their mean: an outlier's curvature may be negative


def with_responses(target: Target, point: np.ndarray) -> tuple[Target, np.ndarray]:
    """Tuned to standardise the series, given the rest of `point`; and that point with the series at 0."""
    space, centre = target.space, point.copy()
    if not space.model.responses:
        return target, point
    rng, steps = np.random.default_rng(0), np.zeros((_PAIRS, len(point)))
    for name in space.model.standardised_series():
        place = space.slices[name]
        centre[place], steps[:, place] = 0, rng.choice([-1.0, 1.0], steps[:, place].shape)
    points = centre + np.stack([steps, -steps], axis=1).reshape(-1, len(point))

    def elbo(candidate: Target) -> float:
        return float(np.mean([log_density(candidate.kernel, each) for each in points[: 2 * _JUDGED_PAIRS]]))

    for _ in range(_MOST_STEPS):
        best, before = target, elbo(target)
        value, wanted = before, _wanted(target, points)
        for length in _LENGTHS:
            candidate = target.retuned(_towards(target, wanted, length), target.centre)
            if (found := elbo(candidate)) > value:
                best, value = candidate, found
            elif best is not target:
                break
        target = best
        if not value > before + _LEAST_GAIN:
            break
    return target, centre


def _wanted(target: Target, points: np.ndarray) -> Tuning:
    """Each row's normal has the mean gradient and curvature of its log likelihood, over `points`."""
    responses, wanted = target.space.model.responses, dict[Data, np.ndarray]()
    roots = [
        node for each in responses for node in (each.scale, each.predictor, each.gradient, each.curvature)
    ]
    means = (values.mean(axis=0) for values in target.space.evaluate(roots, points, target.tuning))
    for each in responses:
        scale, predictor, gradient, curvature = (next(means) for _ in range(4))
        precision = np.maximum(curvature, _LEAST_WEIGHT * np.abs(curvature).mean())
        wanted |= {each.weight: precision / scale, each.value: predictor + gradient / precision}
    return wanted


def _towards(target: Target, wanted: Tuning, length: float) -> Tuning:
    """A part of the way, in natural parameters."""
    tuning: dict[Data, np.ndarray] = {}
    for each in target.space.model.responses:
        weight, value = (target.tuning.get(node, node.values) for node in (each.weight, each.value))
        kept, added = (1 - length) * weight, length * wanted[each.weight]
        tuning[each.weight] = kept + added
        tuning[each.value] = (kept * value + added * wanted[each.value]) / (kept + added)
    return tuning
