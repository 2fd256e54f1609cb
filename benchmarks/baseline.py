"""The sections that run this checkout and an earlier one side by side."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.bench import Bench, Row, whole
from benchmarks.checkout import Checkout
from benchmarks.fits import UNCOLLAPSED
from benchmarks.race import run_arguments, run_figures
from benchmarks.workloads import Workload

FITTED = ("attendance", "eight_schools", "election88")
_GRADIENT = Path(__file__).with_name("gradient.py")

Figures = Callable[[Checkout, int], Row]  # of a checkout and a seed


def _side_by_side(bench: Bench, workload: str, figures: Figures) -> None:
    if not bench.wants(workload):
        return
    sides = list(bench.checkouts.items())
    for seed in range(1, bench.seeds + 1):
        for program, checkout in sides:
            bench.measure(workload, program, seed, partial(figures, checkout, seed))
        sides.reverse()  # so that neither always goes first


def gradient_figures(checkout: Checkout, workload: Workload) -> Row:
    return {"gradient": float(checkout.python(_GRADIENT, workload.spec, one_blas_thread=True).output)}


def gradients(bench: Bench) -> None:
    def figures(workload: Callable[[], Workload], checkout: Checkout, _: int) -> Row:
        return gradient_figures(checkout, workload())

    for case in workloads.cases(bench):
        _side_by_side(bench, case.name, partial(figures, partial(workloads.case, bench, case.name)))
    for name in UNCOLLAPSED:
        for times in (1, 10):
            simulated = partial(workloads.simulated, bench, name, times)
            _side_by_side(bench, f"{name}_x{times}", partial(figures, simulated))


def whole_commands(bench: Bench) -> None:
    if not bench.baseline:
        print("skipped baseline: it needs --baseline DIR", flush=True)
        return

    def clear(name: str) -> None:
        """A release does not replace the runs of a later one."""
        shutil.rmtree(bench.folder / name, ignore_errors=True)

    def fit(workload: Workload, checkout: Checkout, seed: int) -> Row:
        clear("run")
        timing = checkout.warm_specc(*run_arguments(bench, workload, seed))
        return whole(timing) | run_figures(bench, workload)

    def sweep(checkout: Checkout, seed: int) -> Row:
        clear("sweep")
        flags = ["--sweep", "degree=2..6", "--out", bench.folder / "sweep"]
        return whole(checkout.warm_specc(*run_arguments(bench, workloads.case(bench, "poly"), seed, *flags)))

    def calibrate(checkout: Checkout, seed: int) -> Row:
        spec, fits = workloads.eight_schools(bench), max(20, bench.scaled(50))
        return whole(checkout.warm_specc("calibrate", spec, "--simulations", fits, "--seed", seed))

    @cache
    def fitted(checkout: Checkout) -> Path:
        scored = replace(workloads.simulated(bench, "scored"), draws=bench.scaled(250))
        run = bench.folder / f"scored-{checkout.cache.name}"
        checkout.specc(*run_arguments(bench, scored, 1, "--out", run))
        return run

    def predict(checkout: Checkout, seed: int) -> Row:
        flags = ["--seed", seed, "--force", "--out", bench.folder / "predictions.csv"]
        return whole(checkout.warm_specc("predict", fitted(checkout), *flags))

    for workload in workloads.cases(bench):
        if workload.name in FITTED:
            _side_by_side(bench, workload.name, partial(fit, workload))
    for figures in (sweep, calibrate, predict):
        _side_by_side(bench, figures.__name__, figures)
