"""Draws from a normal approximation q, checked by the importance ratios p / q (Yao et al., 2018)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from specc.backends.variational import Gaussian
from specc.executor.approximate.correction import corrected, resample
from specc.executor.approximate.marginals import Miss, worst_miss
from specc.executor.approximate.weighted import Weighted, usual_count, weigh
from specc.executor.optimise.density import log_density
from specc.executor.result import Diagnostics, Result
from specc.executor.settings import DRAWS, Settings
from specc.executor.target.density import Target
from specc.executor.target.improper import improper_failure
from specc.stats.importance import heavy_tail
from specc.stats.psis import k_limit, smooth
from specc.storage import allocate, runs

_RELIABLE_SHARE = 0.1  # of the normal's draws must be effective: 400, as for a NUTS fit
_TELLING = 20  # effective draws, with fewer of which the weights cannot say what is wrong
_MOST_IMPOSSIBLE = 0.01  # share of the draws; fewer hardly move a summary
_EXACT = 0.01  # a range of log ratios below which they are rounding errors, whose tail means nothing
_EVEN_WEIGHTS = 0.8  # the effective share of the draws, above which the weights hardly vary
_LARGEST_SHIFT, _STANDARD_ERRORS = 0.5, 3  # of a mean, in sds; and the allowance for its Monte Carlo error


def draw_and_check(
    target: Target,
    gaussian: Gaussian,
    settings: Settings,
    rng: np.random.Generator,
    advice: str,
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> Result:
    """Draws laid out as chains: the normal's own if it is right, or else corrected ones, or else a failure.

    The method's own failures go `before` and `after` these. They rule out a correction, whose weights could
    not show what the method has found, such as another mode.
    """
    shape = (settings.chains, settings.draws or DRAWS)
    count, size = math.prod(shape), target.space.size
    draw = partial(weigh, target.kernel, rng=rng)
    with np.errstate(all="ignore"):
        sample = draw(gaussian, usual_count(size))
        own, draws = sample.own, target.user_draws(sample.points)
        miss = worst_miss(target.written, draws, sample.weights, own) if sample.effective > _TELLING else None
        found = _judge(sample, miss, advice)
        own_draws = {name: values[:own] for name, values in draws.items()}
        improper = improper_failure(target.written, own_draws, [tail.log_masses for tail in sample.tails])
        before = [*filter(None, [improper]), *before]
        if (miss or not found.ok) and not (before or after) and (better := corrected(draw, sample)):
            chosen = resample(better.weights, count, rng)
            points, log_p = better.points[chosen], better.log_p[chosen]
            found = _after_correction(better, count, miss)
        else:
            points, log_p = _own_draws(target, sample, count, rng)
    stats = {"lp": log_p.reshape(shape)}
    result = target.result(points.reshape(*shape, size), replace(settings, draws=shape[1]), stats)
    return replace(result, diagnostics=replace(found, failures=(*before, *found.failures, *after)))


def _judge(sample: Weighted, miss: Miss | None, advice: str) -> Diagnostics:
    """The normal passes only if the weights can be trusted, and hardly change the user's variables."""
    own = sample.own
    found = check(sample.normal, sample.points[:own], sample.log_p[:own] - sample.log_q, advice)
    if miss and miss.is_grave:
        # It says more than uneven weights do, but draws of zero density are a cause of their own.
        kept = found.failures[:1] if np.isinf(sample.log_p[:own]).mean() > _MOST_IMPOSSIBLE else ()
        return replace(found, failures=(*kept, f"The approximation {miss.words}: {advice}."))
    if found.ok and not sample.is_reliable(_RELIABLE_SHARE * own):
        uneven = heavy_tail(sample.log_ratios) or f"only {sample.effective:,.0f} weighted draws are effective"
        return replace(
            found, failures=(f"The approximation is far from the posterior ({uneven}): {advice}.",)
        )
    return replace(found, remarks=(*found.remarks, f"The approximation {miss.words}.")) if miss else found


def _own_draws(
    target: Target, sample: Weighted, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Those that were checked, and as many more as are wanted, with their log densities."""
    kept = min(count, sample.own)
    points, log_p = allocate((count, sample.points.shape[1])), list(sample.log_p[:kept])
    points[:kept] = sample.points[:kept]
    for more in runs(points[kept:]):
        more[:], _ = sample.normal.draw(rng, len(more))
        log_p += [log_density(target.kernel, point) for point in more]
    return points, np.array(log_p)


def _after_correction(sample: Weighted, count: int, miss: Miss | None) -> Diagnostics:
    """Weighting and resampling each add their variance, which the effective sample size reports."""
    fault = miss.words if miss else "has uneven importance weights"
    remark = f"The normal approximation {fault}, so the draws were corrected by importance resampling."
    return Diagnostics(remarks=(remark,), min_ess_bulk=1 / (1 / sample.effective + 1 / count))


def check(gaussian: Gaussian, points: np.ndarray, log_ratios: np.ndarray, advice: str) -> Diagnostics:
    """Fails draws of zero density, heavy-tailed ratios, or a mean that reweighting moves."""
    failures, remarks = [], []
    impossible = np.isinf(log_ratios)
    if impossible.any():
        sentence = f"{impossible.mean():.2%} of the draws lie where the model's density is zero"
        if impossible.mean() > _MOST_IMPOSSIBLE:
            failures.append(f"{sentence}: {advice}.")
        else:
            remarks.append(f"{sentence}.")
    log_weights, tail = smooth(log_ratios)
    weights = np.exp(log_weights)
    effective, limit = 1 / (weights @ weights), k_limit(len(points))
    k = 0.0 if not impossible.any() and np.ptp(log_ratios) < _EXACT else float(tail)
    figure = f"Pareto k is {k:.2f}, above {limit:.2g}" if math.isfinite(k) else "Pareto k is infinite"
    shift = np.max(np.abs(weights @ points - gaussian.mean) / gaussian.sd)
    if k > limit and effective > _EVEN_WEIGHTS * len(points):
        # k is blind to scale: the slightest skew of a near-perfect fit has a heavy tail too.
        remarks.append(f"{figure}, but the weights are nearly even: only the far tails are in doubt.")
    elif k > limit:
        failures.append(f"The approximation is far from the posterior ({figure}): {advice}.")
    elif shift > _LARGEST_SHIFT + _STANDARD_ERRORS / math.sqrt(effective):
        failures.append(f"The approximation misses the posterior's mean by about {shift:.1f} sd: {advice}.")
    return Diagnostics(
        failures=tuple(failures), remarks=tuple(remarks), pareto_k=k if math.isfinite(k) else None
    )
