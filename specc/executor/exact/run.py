"""A fit by exact draws, which needs no kernel."""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np

from specc import backends
from specc.cores import one_blas_thread
from specc.executor.exact.bounds import judge_rounding
from specc.executor.exact.posteriors import Conjugate, exact_posterior
from specc.executor.progress import Progress
from specc.executor.result import Diagnostics, Result
from specc.executor.settings import DRAWS, Settings
from specc.ir.model import Model
from specc.passes.constrain import constrain
from specc.passes.fold import fold
from specc.stats.convergence import convergence_of_each


def run(model: Model, settings: Settings, progress: Progress) -> Result | None:
    """None if the model or the settings call for another method."""
    if (posterior := exact_posterior(model, settings)) is None:
        return None
    progress.stage("drawing exactly")
    settings = replace(settings, draws=settings.draws or DRAWS)
    shape = (settings.chains, settings.draws or DRAWS)
    with one_blas_thread():
        flat, evidence = posterior.sample(math.prod(shape), np.random.default_rng(settings.seed))
    draws = {name: values.reshape(*shape, *values.shape[1:]) for name, values in flat.items()}

    started = time.perf_counter()
    rewritten = fold(constrain(posterior.model))
    source = backends.get(settings.backend).spell(rewritten).source
    printed = time.perf_counter()
    # These figures are reported but not judged: independent draws could miss a limit only by chance.
    figures = convergence_of_each(draws)

    def worst(figure: str, pick: np.ufunc) -> float | None:
        value = pick.reduce(np.concatenate([each[figure].ravel() for each in figures.values()]))
        return None if math.isnan(value) else float(value)

    failures, remarks = judge_rounding(model, flat) if isinstance(posterior, Conjugate) else ((), ())
    diagnostics = Diagnostics(
        failures=failures,
        remarks=remarks,
        exact=True,
        max_r_hat=worst("r_hat", np.fmax),
        min_ess_bulk=worst("ess_bulk", np.fmin),
        min_ess_tail=worst("ess_tail", np.fmin),
    )
    return Result(
        draws=draws,
        settings=settings,
        diagnostics=diagnostics,
        source=source,
        notes=rewritten.notes,
        seconds={"compile": printed - started, "check": time.perf_counter() - printed},
        evidence=evidence,
        convergence=figures,
    )
