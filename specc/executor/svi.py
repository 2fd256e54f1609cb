"""Stochastic variational inference: the backend takes the steps, and this decides where to start and stop."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from specc.backends.variational import Gaussian, Optimiser
from specc.errors import SpecError
from specc.evaluate.space import FlatSpace
from specc.executor.approximate import draw_and_check, log_density
from specc.executor.peak import LARGEST_DENSE, Peak, diagonal_scales, find_peak
from specc.executor.prepare import Prepared, one_blas_thread, prepare
from specc.executor.progress import Progress
from specc.executor.sampled import Sampled
from specc.executor.settings import Guide, Settings
from specc.ir.model import Model

LARGE = 300  # parameters, above which the default guide is not full-rank
MOST_STEPS = 20_000
RATE = 0.05

# Each round is longer than the last and takes smaller steps. Its result is the average over its steps.
_FIRST_ROUND, _GROWTH, _DECAY = 50, 1.5, 0.8
# The fit has converged when two rounds' means and sds differ by this many sds, as a root mean square.
_TOLERANCE = 0.04


def run(model: Model, settings: Settings, progress: Progress) -> Sampled:
    guide = _choose_guide(settings, FlatSpace(model).size)
    settings = replace(settings, guide=guide, learning_rate=settings.learning_rate or RATE)
    prepared = prepare(model, settings, progress)
    with one_blas_thread():
        return _fit(prepared, guide, settings, progress)


def _fit(prepared: Prepared, guide: Guide, settings: Settings, progress: Progress) -> Sampled:
    rng = np.random.default_rng(settings.seed)
    is_small = guide == "fullrank" or prepared.space.size <= LARGE
    peak = find_peak(prepared.kernel, prepared.centre) if is_small else None
    start = _start(prepared, peak, guide, rng)

    progress.stage("fitting the guide", settings.steps)
    seed = int(rng.integers(2**31))
    fitting = prepared.backend.variational(
        prepared.model, prepared.kernel, guide, start, seed, settings.device
    )
    with fitting as optimiser:
        fitted, loss, has_converged = _descend(optimiser, start, settings, progress)

    advice = _advice(settings)
    sampled = draw_and_check(prepared, fitted, replace(settings, steps=len(loss)), rng, advice)
    failures = list(sampled.diagnostics.failures)
    if not has_converged:
        failures.append(
            f"The guide was still changing after {len(loss):,} steps: raise `--steps`, or use `--method nuts`."
        )
    if guide != "fullrank" and peak and (ratio := _narrowing(fitted, peak)) > 1.5:
        failures.append(
            f"The guide misses correlations, so its sds are up to {ratio:,.1f} times too small: {advice}."
        )
    return replace(sampled, loss=loss, diagnostics=replace(sampled.diagnostics, failures=tuple(failures)))


def _choose_guide(settings: Settings, size: int) -> Guide:
    for_large: Guide = "lowrank" if settings.backend == "pyro" else "meanfield"
    if settings.guide == "lowrank" and settings.backend != "pyro":
        raise SpecError(
            "the guide `lowrank` needs the Pyro backend",
            help="add `--backend pyro`, or use `--guide fullrank`",
        )
    if settings.guide == "fullrank" and size > LARGEST_DENSE:
        raise SpecError(
            f"the guide `fullrank` takes at most {LARGEST_DENSE:,} parameters, and this model has {size:,}",
            help=f"use `--guide {for_large}`",
        )
    return settings.guide or ("fullrank" if size <= LARGE else for_large)


def _start(prepared: Prepared, peak: Peak | None, guide: Guide, rng: np.random.Generator) -> Gaussian:
    """Of a few normal distributions that follow the curvature, the one with the best ELBO."""
    kernel, centre = prepared.kernel, prepared.centre
    if peak is None:
        shapes = [Gaussian(centre, diagonal_scales(kernel, centre, rng))]
    else:
        peaks = [find_peak(kernel, centre, climb=False), *([peak] if peak.is_mode else [])]
        shapes = [each.gaussian() if guide == "fullrank" else _mean_field(each) for each in peaks]
    # Where a density is flat-topped, its curvature overstates its width.
    candidates = [replace(shape, scale=shape.scale * share) for shape in shapes for share in (1, 0.5, 0.1)]
    if peak is None or not peak.is_mode:
        candidates.append(Gaussian(centre, 0.1 * (np.eye if guide == "fullrank" else np.ones)(len(centre))))
    seed = rng.integers(2**63)
    return max(candidates, key=lambda each: _elbo(prepared, each, np.random.default_rng(seed)))


def _mean_field(peak: Peak) -> Gaussian:
    """The sd of each coordinate given the others: the best that independent normals can do for a normal."""
    return Gaussian(peak.point, 1 / np.linalg.norm(np.linalg.inv(peak.gaussian().scale), axis=0))


def _elbo(prepared: Prepared, gaussian: Gaussian, rng: np.random.Generator) -> float:
    points, log_q = gaussian.draw(rng, 64)
    return float(np.mean(log_density(prepared, points) - log_q))


def _descend(
    optimiser: Optimiser, start: Gaussian, settings: Settings, progress: Progress
) -> tuple[Gaussian, np.ndarray, bool]:
    """The average of the last round, the loss at each step, and whether the last two rounds agree."""
    fitted, loss = start, list[float]()
    for number in itertools.count():
        left = (settings.steps or MOST_STEPS) - len(loss)
        length = round(_FIRST_ROUND * _GROWTH**number)
        rate = (settings.learning_rate or RATE) * _DECAY**number
        before, average = fitted, _Average()
        for step in range(length if left >= 2 * length else left):
            loss.append(optimiser.step(rate))
            # Neighbouring steps hardly differ.
            if step % 5 == 0:
                average.add(optimiser.current())
                progress.advance(len(loss))
        fitted = average.result()
        has_converged = _distance(before, fitted) < _TOLERANCE
        if left < 2 * length or (has_converged and number > 0 and settings.steps is None):
            break
    return fitted, np.array(loss), has_converged


class _Average:
    def __init__(self) -> None:
        self._sums: list[np.ndarray] = []
        self._count = 0

    def add(self, gaussian: Gaussian) -> None:
        parts = [part for part in (gaussian.mean, gaussian.scale, gaussian.factor) if part is not None]
        self._sums = [total + part for total, part in itertools.zip_longest(self._sums, parts, fillvalue=0.0)]
        self._count += 1

    def result(self) -> Gaussian:
        return Gaussian(*(total / self._count for total in self._sums))


def _distance(before: Gaussian, after: Gaussian) -> float:
    """The typical change, or a quarter of the largest: one parameter may still be moving among many."""
    changes = np.abs([(after.mean - before.mean) / after.sd, np.log(after.sd / before.sd)])
    return float(max(np.sqrt(np.mean(changes**2)), changes.max() / 4))


def _narrowing(fitted: Gaussian, peak: Peak) -> float:
    """How much too narrow the guide is for want of correlations, which Pareto k is slow to notice."""
    if not peak.is_mode:
        return 1.0
    return float(np.max(peak.gaussian().sd / np.maximum(fitted.sd, _mean_field(peak).sd)))


def _advice(settings: Settings) -> str:
    options = [] if settings.optimize else ["leave out `--no-optimize`"]
    if settings.guide != "fullrank":
        options.append("try `--guide fullrank`")
    return ", or ".join([*options, "use `--method nuts`"])
