"""Refuses a slope that a finite difference would get wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc import catalog
from specc.analysis.evaluation import Evaluation
from specc.analysis.predictive.scenarios import Scenarios
from specc.errors import SpecError, quoted
from specc.ir.wrappers import uncensored
from specc.lower import Extended, Key, columns_read

# Besides the location-scale families, those whose draws move smoothly with their arguments.
_SMOOTH = ("LogNormal", "HalfNormal", "Exponential", "Weibull", "MvNormal", "AR", "RandomWalk")
_TRIAL_DRAWS, _WIDER = 4, 4
_ROUNDING = 1e-9  # of the largest value


def check_smooth(evaluation: Evaluation, scenarios: Scenarios) -> None:
    assert scenarios.slope is not None
    text, column = scenarios.slope.text, scenarios.slope.column
    help = f"ask for a step instead, as in --contrast '{text}={text},{text} + 1'"
    if evaluation.simulated:
        message = f"the value of {quoted(sorted(evaluation.simulated))} is simulated, so it has no slope"
        raise SpecError(message, help=help)
    for name in (name for each in evaluation.answers for name in _rough_mediators(each, column)):
        message = f"`{name}` depends on `{text}` and is drawn anew, but its draws do not change smoothly"
        raise SpecError(message, help=f"{help}, or pass --hold {name}")
    if evaluation.request.above and evaluation.request.variables:
        outcomes = {each.name for each in evaluation.rows.fit.model.likelihoods}
        for name in sorted({*evaluation.request.variables} - outcomes):
            raise SpecError(f"whether `{name}` is above a value has no slope", help=help)
    _check_jumps(evaluation, scenarios, help)


def _rough_mediators(lowered: Extended, column: Key) -> list[str]:
    drawn = {lag.outcome for lag in lowered.lags if lag.has_unknown} | lowered.imputed.keys()
    found = []
    for likelihood in (each for each in lowered.model.likelihoods if each.name in drawn):
        dist = uncensored(likelihood.dist)
        is_smooth = catalog.entry_of(dist).location_scale or dist.family in _SMOOTH
        if is_smooth or likelihood.name in lowered.reads.held:
            continue
        if column in columns_read(lowered.fit, (likelihood.name,)):
            found.append(likelihood.name)
    return found


def _check_jumps(evaluation: Evaluation, scenarios: Scenarios, help: str) -> None:
    """Across a jump, as that of `age >= 65`, a difference does not grow with its step."""
    slope = scenarios.slope
    assert slope is not None
    wider = replace(scenarios, slope=replace(slope, width=_WIDER * slope.width))
    for narrow, wide in zip(
        _differences(evaluation, scenarios), _differences(evaluation, wider), strict=True
    ):
        if ((narrow != 0) & (abs(wide - narrow) < 0.5 * abs(narrow))).any():
            message = f"the answer jumps at a value of `{slope.text}` that some rows have, so it has no slope"
            raise SpecError(message, help=help)


def _differences(evaluation: Evaluation, scenarios: Scenarios) -> Iterator[np.ndarray]:
    """Of each target in each scenario, at a few draws; 0 where they may be rounding error."""
    sides = (evaluation.targets(each, _TRIAL_DRAWS) for each in scenarios.what_ifs(evaluation.rows))
    for lows, highs in zip(sides, sides, strict=True):
        for low, high in ((low, high) for low, high in zip(lows, highs, strict=True) if len(low.rows)):
            before, after = low.draws(low.rows), high.draws(low.rows)
            yield np.where(abs(after - before) > _ROUNDING * np.nanmax(abs(before)), after - before, 0)
