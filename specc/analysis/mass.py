"""The posterior's total mass, measured apart from a fit's draws, so as to show what those have missed."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import compress

import numpy as np

from specc.backends.variational import Gaussian
from specc.executor.approximate.correction import Sampler, corrected
from specc.executor.approximate.weighted import Weighted, normalised, usual_count, weigh
from specc.executor.progress import Progress
from specc.executor.settings import Settings
from specc.executor.target.density import Target
from specc.executor.target.features import features_at, location_and_spread
from specc.executor.target.modes import MOST_MODES, find_modes
from specc.executor.target.prepare import prepare
from specc.ir.model import Model
from specc.stats.importance import FEWEST_EFFECTIVE, Estimate, log_mean

_TOLERANCE, _STANDARD_ERRORS = 0.03, 4  # in log evidence: 3% of the mass, beyond what chance explains
_LESSER_SHARE = 0.005  # of the mass. A mode with less need not be weighed precisely


@dataclass(frozen=True)
class TotalMass:
    estimate: Estimate
    modes: int

    def objection(self, other: Estimate, *, covers_modes: bool = False) -> str | None:
        """Why another estimate of the evidence cannot be right.

        Importance sampling is unbiased, so by Markov's inequality it is seldom far too high, even where its
        weights are poor. So more mass always counts against the other; less, only if the weights are good.
        """
        own = self.estimate
        gap = own.value - other.value
        allowance = _TOLERANCE + _STANDARD_ERRORS * math.hypot(own.error, other.error)
        if gap > allowance:
            where = "another mode or a far tail"
            return f"it misses about {-math.expm1(-gap):.0%} of the posterior's mass, which lies in {where}"
        if own.problem is None and -gap > allowance:
            return f"weighing the posterior around its modes gives {own.value:.2f} instead"
        return own.problem if self.modes > 1 and not covers_modes else None


def total_mass(model: Model, settings: Settings, rng: np.random.Generator, progress: Progress) -> TotalMass:
    """By importance sampling around each mode that a wide search finds, out to where its tails end.

    Each point belongs to just one mode, so their masses add up.
    """
    # Every backend and every rewrite gives the same density.
    backend = settings.backend if find_spec(settings.backend) else "pymc"
    target = prepare(model, Settings(backend=backend), progress)
    progress.stage("looking for other modes")
    found = find_modes(target, rng)
    modes = [mode.target for mode in found]
    cells = [location_and_spread(mode) for mode in modes] if len(modes) > 1 else []
    parts = [_mass_of(mode, partial(_draw, mode, cells, number, rng)) for number, mode in enumerate(modes)]
    logs = np.array([part.value for part in parts])
    value = float(np.logaddexp.reduce(logs))
    shares = np.exp(logs - value)
    error = float(np.linalg.norm(shares * [part.error for part in parts]))
    # An unreliable estimate may be far too low, so the search's own rough mass has a say too.
    matters = np.maximum(shares, normalised(np.array([mode.log_mass for mode in found]))) > _LESSER_SHARE
    problems = (part.problem for part in compress(parts, matters))
    problem = next(filter(None, problems), None)
    if len(modes) > MOST_MODES:
        problem = f"the posterior has over {MOST_MODES} modes"
    return TotalMass(Estimate(value, error, problem), len(modes))


def _mass_of(mode: Target, draw: Sampler) -> Estimate:
    sample = draw(Gaussian(mode.centre, mode.scales), usual_count(len(mode.centre)))
    if not sample.is_reliable(FEWEST_EFFECTIVE):
        sample = corrected(draw, sample) or sample
    error = math.sqrt(max(1 / max(sample.effective, 1) - 1 / len(sample.weights), 0))
    problem = None if sample.is_reliable(FEWEST_EFFECTIVE) else "the masses of its modes cannot be measured"
    return Estimate(log_mean(sample.log_ratios), error, problem)


def _draw(
    mode: Target,
    cells: list[tuple[np.ndarray, np.ndarray]],
    number: int,
    rng: np.random.Generator,
    normal: Gaussian,
    count: int,
) -> Weighted:
    """Draws, with no weight for those that are likelier under another mode's location and spread."""
    sample = weigh(mode.kernel, normal, count, rng)
    if not cells:
        return sample
    features = features_at(mode, mode.explored, sample.points)
    varies = np.all([spread > 0 for _, spread in cells], axis=0)
    distances = [
        (np.square((features - location) / spread) / 2 + np.log(spread))[:, varies].sum(axis=1)
        for location, spread in cells
    ]
    is_own = np.argmin(distances, axis=0) == number
    return replace(sample, log_ratios=np.where(is_own, sample.log_ratios, -np.inf))
