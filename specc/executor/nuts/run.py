"""NUTS on the whole posterior: find its modes, sample each, and weigh them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from specc.cores import one_blas_thread
from specc.executor.nuts.attempts import Attempts
from specc.executor.nuts.diagnostics import jump_cause
from specc.executor.nuts.repair import Attempt
from specc.executor.progress import Progress
from specc.executor.result import Result
from specc.executor.settings import Settings
from specc.executor.target.density import Target
from specc.executor.target.features import location_and_spread
from specc.executor.target.improper import improper_failure
from specc.executor.target.modes import MOST_MODES, LocalMode, ModeSearch, has_mixture
from specc.executor.target.prepare import prepare
from specc.executor.target.warping import warped
from specc.ir.model import Model
from specc.storage import slabs

_MOST_RESTARTS = 3  # for modes that chains come upon; a posterior that keeps showing more has too many
_SAME_MASS, _SAME_PLACE = 1.0, 1.0  # in log mass and in sds: the errors of the search's estimates

_MANY = (
    "The posterior has too many modes to weigh, and these draws cover only a part of it.",
    "Likely cause: a periodic term, or a spike in the prior of many elements. Narrow the priors to the "
    "values that you mean, or use a prior with one mode, such as a horseshoe.",
)
_SWAPPED = (
    "The posterior has modes that differ only in the labels of the mixture's components.",
    "Likely cause: the mixture's components swap labels. Put `Ordered` around one of their priors.",
)


def run(model: Model, settings: Settings, progress: Progress) -> Result:
    target = prepare(model, settings, progress)
    with one_blas_thread():
        return sample(target, settings, progress)


def sample(target: Target, settings: Settings, progress: Progress) -> Result:
    attempts = Attempts(settings, np.random.default_rng(settings.seed), progress)
    search = ModeSearch(target, attempts.rng, settings.diagnose)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_RESTARTS):
            if result := _sample_modes(search, attempts):
                break
        else:
            result = _refused(search.modes(), attempts, *_MANY)
    found = result.diagnostics
    if attempts.forgone:
        found = replace(found, remarks=(*found.remarks, attempts.forgone))
    return replace(result, diagnostics=found, retries=tuple(attempts.retries))


def _sample_modes(search: ModeSearch, attempts: Attempts) -> Result | None:
    """None if the chains came upon a mode that the search had missed."""
    modes = search.modes()
    if len(modes) == 1:
        fit = _best_attempt(warped(modes[0].target), search, attempts)
        return fit.result if fit else None
    if has_mixture(modes[0].target.written) and _swap_labels(modes):
        return _refused(modes, attempts, *_SWAPPED)
    if len(modes) > MOST_MODES:
        return _refused(modes, attempts, *_MANY)
    return _sample_strata(search, attempts)


def _sample_strata(search: ModeSearch, attempts: Attempts) -> Result | None:
    # Few fits come this far, so the others are spared these imports.
    from specc.executor.nuts.weighing import combine, refitted, weigh
    from specc.executor.target.strata import SHARPENINGS, Component, stratify

    components = [Component.of(mode) for mode in search.modes()]
    for sharpening in SHARPENINGS:
        strata, fits = stratify(components, sharpening, attempts.settings.device), []
        for stratum in strata:
            if (fit := _best_attempt(stratum.target, search, attempts, has_hole=stratum.has_hole)) is None:
                return None
            fits.append(fit)
        attempts.progress.stage("weighing the modes")
        weights = weigh(fits, attempts.rng)
        result = combine(strata, fits, weights, attempts.rng)
        if result.diagnostics.ok or sharpening == SHARPENINGS[-1] or not fits[0].can_pass:
            break
        change = "the modes divided as those draws suggest"
        if not attempts.restarts(result.diagnostics.failures[0], change, len(strata)):
            break
        components = refitted(fits, weights)
    return result


def _best_attempt(
    target: Target, search: ModeSearch, attempts: Attempts, *, has_hole: bool = False
) -> Attempt | None:
    """The search goes on from wherever a failed attempt has been, before a retry can hide that."""
    known = search.modes()
    for latest, best in attempts.on(target, has_hole=has_hole):
        if not latest.result.diagnostics.ok:
            if improper := _as_improper(latest):
                return improper
            search.visit(latest.target, _landmarks(latest))
            if any(mode not in known for mode in search.modes()):
                failure, change = latest.result.diagnostics.failures[0], "a mode that those draws led to"
                restarts = attempts.restarts(failure, change, len(search.modes()))
                return None if restarts else replace(best, covers=False)
    return best


def _as_improper(attempt: Attempt) -> Attempt | None:
    """No retry can mend a posterior that does not exist, and each place on its plateau looks like a mode."""
    draws = {name: values.reshape(-1, *values.shape[2:]) for name, values in attempt.result.draws.items()}
    if (cause := improper_failure(attempt.target.written, draws)) is None:
        return None
    found = attempt.result.diagnostics
    found = replace(found, failures=(cause, *found.failures), remarks=())
    return replace(attempt, result=replace(attempt.result, diagnostics=found))


def _landmarks(attempt: Attempt) -> np.ndarray:
    """Of each chain, its last draw and the one furthest from the rest; and a point in any missed tail."""
    points, missed = attempt.points, [attempt.missed.point] if attempt.missed else []
    distances = np.zeros(points.shape[:2])
    for _, slab in slabs(points, 2):
        scores = np.abs(slab - slab.mean(axis=(0, 1))) / slab.std(axis=(0, 1))
        distances = np.fmax(distances, np.nan_to_num(scores).max(axis=2))
    return np.vstack([points[:, -1], points[np.arange(len(points)), distances.argmax(axis=1)], *missed])


def _swap_labels(modes: Sequence[LocalMode]) -> bool:
    """Whether two modes have the same mass and values, in any order. A share's logit changes sign."""
    sorted_modes = []
    for mode in modes:
        location, spread = location_and_spread(mode.target)
        order = np.abs(location).argsort()
        sorted_modes.append((mode.log_mass, np.abs(location)[order], spread[order]))
    return any(
        abs(mass - other_mass) < _SAME_MASS and (np.abs(values - others) <= _SAME_PLACE * spread).all()
        for (mass, values, spread), (other_mass, others, _) in combinations(sorted_modes, 2)
    )


def _refused(modes: Sequence[LocalMode], attempts: Attempts, failure: str, cause: str) -> Result:
    """One attempt in the greatest mode, which fails whatever its own diagnostics say."""
    result = next(attempts.on(modes[0].target))[0].result
    cause = jump_cause(modes[0].target.written) or cause
    return replace(result, diagnostics=replace(result.diagnostics, failures=(failure,), remarks=(cause,)))
