"""Compares each of the user's variables under an approximation and under importance weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from specc.evaluate.angles import angle_periods
from specc.evaluate.density import evaluate_all
from specc.evaluate.expressions import Draws
from specc.ir.dims import element_name, size_of
from specc.ir.model import Model
from specc.ir.nodes import Named
from specc.stats.circular import unwrapped
from specc.stats.elements import blocks

_MEAN_TOLERANCE = 0.15  # in sds
_SD_TOLERANCE = math.log(1.12)  # with either error, a 95% interval still covers over 92%
_QUANTILES = (0.025, 0.5, 0.975)  # those that a summary's interval rests on
# On the arcsine scale, where the noise of a share is constant. It lets a tail of 2.5% hold from 1% to 5%.
_SHARE_TOLERANCE = 0.06
_ROUNDING = 1e-14  # an sd this small beside its mean is a constant's, as on a correlation matrix's diagonal
# In tolerances, the errors that are worth a correction but not a failure: 0.23 sd in a mean, 19% in an sd,
# and a tail of 2.5% that holds 8%.
_SLIGHT_MOMENT, _SLIGHT_SHARE = 1.5, 2.2
_MOST_DERIVED = 2_000  # elements of deterministics, to bound the time and memory
_WINSORISED = 0.01  # of each tail of a deterministic


@dataclass(frozen=True, order=True)
class Miss:
    """An error of the approximation. The gravest sorts last."""

    is_grave: bool
    size: float  # in tolerances
    words: str


def worst_miss(model: Model, draws: Draws, weights: np.ndarray, own: int) -> Miss | None:
    """The approximation's largest error, if any is beyond its tolerance.

    The first `own` of the draws are the approximation's, and all with their `weights` are the posterior.
    Both are measured on the same draws, so their noise cancels as far as the weights are even. The rest of it
    is allowed for, at the size of the largest among so many elements.
    """
    periods, misses = angle_periods(model, draws), []
    weight_noise = float(np.linalg.norm(weights - (np.arange(len(weights)) < own) / own))
    priors = [(prior.param, draws[prior.name]) for prior in model.priors]
    for variables, is_derived in ((priors, False), (_deterministics(model, draws), True)):
        elements = sum(values[0].size for _, values in variables)
        noise = weight_noise * math.sqrt(2 * math.log(elements + 1))
        for node, values in variables:
            if not (values := values.reshape(len(weights), -1)).size:
                continue
            if node.name in periods:
                values = unwrapped(values[None], periods[node.name])[0]
            for run, block in blocks(values[None]):
                block, kurtosis = _winsorised(block.T, weights, own) if is_derived else (block.T, 3.0)
                for slight, size, index, words in _errors(block, weights, own, noise, kurtosis):
                    name = element_name(node.name, node.dims, run.start + index)
                    misses.append(Miss(size > slight, size, words.format(f"`{name}`")))
    return worst if (worst := max(misses)).size > 1 else None


def _deterministics(model: Model, draws: Draws) -> list[tuple[Named, np.ndarray]]:
    """The smallest ones. A sum of many elements may be far off, though each of them is nearly right."""
    nodes = sorted(model.deterministics, key=lambda node: size_of(node.dims))
    totals = accumulate(size_of(node.dims) for node in nodes)
    nodes = [node for node, total in zip(nodes, totals, strict=True) if total <= _MOST_DERIVED]
    return list(zip(nodes, evaluate_all([*nodes], draws), strict=True)) if nodes else []


def _winsorised(values: np.ndarray, weights: np.ndarray, own: int) -> tuple[np.ndarray, np.ndarray]:
    """With their kurtosis: a deterministic may be a ratio without an sd, or a rare event with a noisy one."""
    values = values.clip(*np.quantile(values[:own], [_WINSORISED, 1 - _WINSORISED], axis=0))
    values[:, ~np.isfinite(values[weights > 0]).all(axis=0)] = 0
    squares = np.square(values[:own] - values[:own].mean(axis=0))
    return values, np.fmax(np.square(squares / squares.mean(axis=0)).mean(axis=0), 3)


def _errors(
    values: np.ndarray, weights: np.ndarray, own: int, noise: float, kurtosis: np.ndarray | float
) -> Iterator[tuple[float, float, int, str]]:
    """Of the sd, mean and quantiles: the size of a slight error and of the largest, its element and words."""
    # From one of the draws, or else the rounding of a long sum would pass for a constant's sd.
    level, values = np.abs(values[0]), values - values[0]
    mine, kept = values[:own], weights > 0  # a draw without weight may have overflowed
    mean, sd = mine.mean(axis=0), mine.std(axis=0)
    is_constant = sd <= _ROUNDING * level
    standard, weights = (values[kept] - mean) / sd, weights[kept]
    shift = weights @ standard
    ratio = np.sqrt(weights @ np.square(standard - shift))

    def largest(errors: np.ndarray, tolerance: np.ndarray | float) -> tuple[float, int]:
        sizes = np.where(is_constant, 0, np.nan_to_num(np.abs(errors) / tolerance, nan=np.inf))
        return float(sizes.max()), int(sizes.argmax())

    size, at = largest(np.log(ratio), _SD_TOLERANCE + noise * np.sqrt(kurtosis - 1) / 2)
    times, way = (ratio[at], "narrow") if ratio[at] > 1 else (1 / ratio[at], "wide")
    yield (
        _SLIGHT_MOMENT,
        size,
        at,
        f"is {f'about {times:,.1f} times' if math.isfinite(times) else 'far'} too {way} for {{}}",
    )
    size, at = largest(shift, _MEAN_TOLERANCE + noise)
    yield _SLIGHT_MOMENT, size, at, f"misses the mean of {{}} by about {abs(shift[at]):,.1f} sd"
    for share, quantile in zip(_QUANTILES, np.quantile(mine, _QUANTILES, axis=0), strict=True):
        below = (weights @ (values[kept] <= quantile)).clip(0, 1)
        errors = np.arcsin(np.sqrt(below)) - np.arcsin(np.sqrt((mine <= quantile).mean(axis=0)))
        size, at = largest(errors, _SHARE_TOLERANCE + noise / 2)
        shape = f"has the wrong shape for {{}}, with {below[at]:.1%} below its {share:.1%} quantile"
        yield _SLIGHT_SHARE, size, at, shape
