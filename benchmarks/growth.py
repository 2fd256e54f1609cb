"""Models with loops, each at two sizes: time and memory should grow no faster than the rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.baseline import gradient_figures
from benchmarks.bench import Bench, Row, whole
from benchmarks.race import run_arguments, run_record
from benchmarks.workloads import Columns, Workload, written

_STEPS, _DOSES = 100, 20  # of each chain, and of each patient


def _garch(steps: int, rng: np.random.Generator) -> Columns:
    y, variance = np.zeros(steps), 1.0
    for step in range(steps):
        y[step] = rng.normal(0, np.sqrt(variance))
        variance = 0.2 + 0.2 * y[step] ** 2 + 0.6 * variance
    return {"y": y}


def _chains(chains: int, rng: np.random.Generator) -> Columns:
    high = np.cumsum(rng.random((chains, _STEPS)) < 0.1, axis=1) % 2
    return {"series": np.repeat(np.arange(chains), _STEPS), "y": rng.normal(3.0 * high).ravel()}


def _patients(patients: int, rng: np.random.Generator) -> Columns:
    """A dose every twelve hours, and a measurement halfway to the next."""
    hours = 6.0 * np.arange(2 * _DOSES)
    dose = np.where(hours % 12 == 0, 10.0, 0.0)
    elapsed, rate = hours[:, None] - hours, rng.lognormal(-2.5, 0.3, (patients, 1, 1))
    amount = (np.exp(-rate * np.abs(elapsed)) * (elapsed >= 0)) @ dose
    level = np.where(dose > 0, np.nan, rng.lognormal(np.log(amount), 0.2))
    return {
        "patient": np.repeat(np.arange(patients), len(hours)),
        "hours": np.tile(hours, patients),
        "dose": np.tile(dose, patients),
        "level": level.ravel(),
    }


class Family(NamedTuple):
    title: str
    size: int  # the larger of the two
    simulate: Callable[[int, np.random.Generator], Columns]
    spec: dict[str, Any]


FAMILIES = {
    "garch": Family(
        "a GARCH of 10,000 steps",
        10_000,
        _garch,
        {
            "priors": {"omega": "HalfNormal(1)", "alpha": "Beta(1, 2)", "beta": "Uniform(0, 1 - alpha)"},
            "deterministics": {
                "variance": {"value": "omega + alpha * lag(y) ** 2 + beta * lag(variance)", "first": 1}
            },
            "likelihoods": {"y": "Normal(0, sqrt(variance))"},
        },
    ),
    "chains": Family(
        f"1,000 hidden Markov chains of {_STEPS} steps",
        1_000,
        _chains,
        {
            "coords": {"state": ["low", "high"], "to": "state"},
            "priors": {
                "P[state, to]": "Dirichlet(1)",
                "mu[state]": "Ordered(Normal(0, 5))",
                "z[row]": "MarkovChain(P, by=series)",
            },
            "likelihoods": {"y": "Normal(mu[z], 1)"},
        },
    ),
    "patients": Family(
        f"500 patients with {_DOSES} doses each",
        500,
        _patients,
        {
            "priors": {
                "log_rate": "Normal(-2, 1)",
                "sd_rate": "HalfNormal(0.5)",
                "ke[patient]": "LogNormal(log_rate, sd_rate)",
                "sigma": "HalfNormal(0.5)",
            },
            "dynamics": {
                "body": {
                    "time": "hours",
                    "by": "patient",
                    "states": {"amount": {"initial": 0, "add": "dose", "rate": "-ke[patient] * amount"}},
                }
            },
            "likelihoods": {"level": "LogNormal(log(amount), sigma)"},
        },
    ),
}


def _workload(bench: Bench, name: str, size: int) -> Workload:
    family = FAMILIES[name]
    tables = {"rows": family.simulate(size, np.random.default_rng(1))}
    return Workload(name, written(bench, f"{name}_{size}", family.spec, tables), bench.scaled(1_000), None)


def growth(bench: Bench) -> None:
    def figures(name: str, size: int) -> Row:
        workload = _workload(bench, name, bench.scaled(size))
        gradient = gradient_figures(bench.ours, workload)  # which also compiles it
        timing = bench.ours.specc(*run_arguments(bench, workload, 1), memory=True)
        return whole(timing) | gradient | {"ok": run_record(bench)["diagnostics"]["ok"]}

    for name in filter(bench.wants, FAMILIES):
        for times in (1, 10):
            size = FAMILIES[name].size * times // 10
            bench.measure(f"{name}_x{times}", "specc", 1, partial(figures, name, size))
