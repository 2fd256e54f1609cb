"""One way in to every method."""

from __future__ import annotations

import secrets
import time
from dataclasses import replace
from importlib import import_module

from specc.executor.discrete import nothing_fitted, with_discrete
from specc.executor.exact import run as exact
from specc.executor.perfect_fit import refuse_perfect_fit
from specc.executor.progress import SILENT, Progress
from specc.executor.result import Result
from specc.executor.settings import Settings
from specc.ir.model import Model
from specc.passes.sum_out import sum_out

_MODULES = {"nuts": "nuts.run", "svi": "approximate.svi", "laplace": "approximate.laplace", "map": "map.run"}


def fit(model: Model, settings: Settings, progress: Progress = SILENT) -> Result:
    if settings.seed is None:
        settings = replace(settings, seed=secrets.randbits(32))
    started = time.perf_counter()
    summed = sum_out(model)
    is_discrete = bool(model.priors) and not summed.priors
    result = nothing_fitted(summed, settings) if is_discrete else _run(summed, settings, progress)
    if summed is not model:
        progress.stage("drawing the discrete priors")
        result = with_discrete(model, result)
    sampling = time.perf_counter() - started - sum(result.seconds.values())
    return replace(result, seconds={**result.seconds, "sample": sampling})


def _run(model: Model, settings: Settings, progress: Progress) -> Result:
    if result := exact.run(model, settings, progress):
        return result
    if settings.method == "nuts":
        refuse_perfect_fit(model)
    return import_module(f"specc.executor.{_MODULES[settings.method]}").run(model, settings, progress)
