"""NUTS, with the repairs that an expert would try when its diagnostics fail."""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from specc.executor.diagnostics import ESS_PER_CHAIN, MOST_DIVERGING, diagnose
from specc.executor.modes import find_modes
from specc.executor.prepare import Prepared, one_blas_thread, prepare
from specc.executor.private import Plan, run_nuts
from specc.executor.progress import Progress
from specc.executor.sampled import Sampled
from specc.executor.settings import Settings
from specc.executor.statistics import convergence
from specc.executor.tuning import scales, without_centring
from specc.ir.model import Model

DRAWS = 1000
# The space is whitened beforehand, so tuning has little left to learn.
_TUNE, _TUNE_PLAIN, _TUNE_RETRY = 200, 1000, 600
_TARGET_ACCEPT = 0.8
_RETRIES = 4
_MOST_DRAWS = 8 * DRAWS
# Gradients for each draw and chain, summed over the attempts, past which no more are made.
_MOST_STEPS = 1200


def run(model: Model, settings: Settings, progress: Progress) -> Sampled:
    prepared = prepare(model, settings, progress)
    rng = np.random.default_rng(settings.seed)
    tune = _TUNE if settings.optimize else _TUNE_PLAIN
    plan = Plan(
        chains=settings.chains,
        draws=settings.draws or DRAWS,
        tune=tune if settings.tune is None else settings.tune,
        target_accept=settings.target_accept or _TARGET_ACCEPT,
    )
    with one_blas_thread():
        prepared, modes = find_modes(prepared, rng)
        attempts = [_attempt(prepared, modes, plan, settings, rng, progress)]
        retries: list[str] = []
        while (
            not attempts[-1].diagnostics.ok
            and len(retries) < _RETRIES
            and _is_worth_retrying(attempts, modes)
        ):
            prepared, plan, changes = _repair(attempts, plan, settings)
            if not changes:
                break
            retries.append(
                f"{attempts[-1].diagnostics.failures[0]} Trying again with {' and '.join(changes)}."
            )
            progress.say(retries[-1])
            starts = modes if prepared is attempts[0].prepared else [prepared.centre]
            attempts.append(_attempt(prepared, starts, plan, settings, rng, progress))
    return replace(min(attempts, key=_badness), retries=tuple(retries))


def _attempt(
    prepared: Prepared,
    modes: list[np.ndarray],
    plan: Plan,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Sampled:
    """The chains are dealt out among the modes, so that they disagree if there are several."""
    cores = settings.cores or _cores()
    reach = 2 * scales(prepared.untuned, prepared.kernel, prepared.centre)
    progress.stage("sampling", plan.chains * (plan.tune + plan.draws))
    runs, done = [], 0
    for number, mode in enumerate(modes[: plan.chains]):
        share = replace(plan, chains=len(range(number, plan.chains, len(modes))))

        def start(seed: int, mode: np.ndarray = mode) -> np.ndarray:
            # nutpie asks again while the density is not finite; narrower starts let it succeed near an edge.
            own = np.random.default_rng(seed)
            for width in (1, 0.3, 0.1, 0.01, 1e-4):
                point = mode + width * reach * own.uniform(-1, 1, len(mode))
                if np.isfinite(prepared.kernel(point)[0]):
                    break
            return point

        def report(count: int, done: int = done) -> None:
            progress.advance(done + count)

        runs.append(
            run_nuts(
                prepared.kernel, share, int(rng.integers(2**63)), min(cores, share.chains), start, report
            )
        )
        done += share.chains * (plan.tune + plan.draws)
    points = np.concatenate([points for points, _ in runs]) if len(runs) > 1 else runs[0][0]
    stats = {name: np.concatenate([stats[name] for _, stats in runs]) for name in runs[0][1]}

    progress.stage("checking")
    draws = prepared.user_draws(points)
    figures = {name: convergence(values) for name, values in draws.items()}
    diagnostics = diagnose(prepared.written, draws, figures, stats)
    if len(modes) > 1 and plan.chains == 1:
        failure = "The posterior has several modes, and one chain cannot weigh them."
        diagnostics = replace(diagnostics, failures=(*diagnostics.failures, failure))
    return Sampled(
        prepared=prepared,
        points=points,
        settings=replace(
            settings, draws=plan.draws, tune=plan.tune, target_accept=plan.target_accept, cores=cores
        ),
        diagnostics=diagnostics,
        sample_stats=stats,
        draws=draws,
        convergence=figures,
    )


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_worth_retrying(attempts: list[Sampled], modes: list[np.ndarray]) -> bool:
    r_hats = [attempt.diagnostics.max_r_hat for attempt in attempts]
    hopeless = sum(r_hat is None or r_hat > 1.3 for r_hat in r_hats)
    steps = sum(attempt.sample_stats["n_steps"].mean() for attempt in attempts)
    return hopeless < (1 if len(modes) > 1 else 2) and steps < _MOST_STEPS


def _repair(attempts: list[Sampled], plan: Plan, settings: Settings) -> tuple[Prepared, Plan, list[str]]:
    """The next thing to try, and its description. What the user set is kept."""
    last, changes = attempts[-1], []
    prepared, found = last.prepared, last.diagnostics
    total = plan.chains * plan.draws
    diverges = (found.divergences or 0) > MOST_DIVERGING * total
    ess = min(found.min_ess_bulk or 0, found.min_ess_tail or 0)
    is_slow = ess < total / 50 or (found.min_e_bfmi or 1) < 0.3
    can_step_finer = settings.target_accept is None and plan.target_accept < 0.99

    if diverges and can_step_finer:
        plan = replace(plan, target_accept=0.95 if plan.target_accept < 0.95 else 0.99)
        changes.append(f"smaller steps (target acceptance {plan.target_accept})")
    elif (diverges or is_slow) and not plan.low_rank:
        plan = replace(plan, low_rank=True)
        changes.append("a low-rank mass matrix")
    elif (diverges or is_slow) and prepared is attempts[0].prepared and _has_effects(prepared):
        plain = without_centring(prepared.untuned, prepared.tuning)
        prepared = prepared.under(plain, prepared.plain_centre())
        changes.append("every group effect non-centred")
    if not diverges and not (is_slow and changes) and settings.draws is None and plan.draws < _MOST_DRAWS:
        wanted = 2 if 2 * ess > 1.5 * ESS_PER_CHAIN * plan.chains else 4
        plan = replace(plan, draws=min(wanted * plan.draws, _MOST_DRAWS))
        changes.append(f"{plan.draws:,} draws a chain")
    if not changes and can_step_finer and ess >= ESS_PER_CHAIN * plan.chains / 2:
        plan = replace(plan, target_accept=0.95 if plan.target_accept < 0.95 else 0.99)
        changes.append(f"smaller steps (target acceptance {plan.target_accept})")
    if changes and settings.tune is None and plan.tune < _TUNE_RETRY:
        plan = replace(plan, tune=_TUNE_RETRY)
        changes.append("longer tuning")
    return prepared, plan, changes


def _has_effects(prepared: Prepared) -> bool:
    return any(block.standard is not None for block in prepared.untuned.model.blocks)


def _badness(attempt: Sampled) -> tuple[int, float]:
    found = attempt.diagnostics
    return len(found.failures), -(found.min_ess_bulk or 0)
