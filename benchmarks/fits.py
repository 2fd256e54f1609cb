"""The sections that are measured in ESS per second."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from benchmarks import workloads
from benchmarks.bench import CORES, IMPORT_REPEATS, Bench
from benchmarks.processes import LONGEST
from benchmarks.race import Race, first_run, warm_run
from benchmarks.workloads import CHAINS

COLLAPSING, UNCOLLAPSED = ("large_crossed", "large_linear"), ("large_bernoulli", "large_poisson")
ON_PYRO = ("--backend", "pyro")


def cases(bench: Bench) -> None:
    for workload in (*workloads.cases(bench), *workloads.extended(bench)):
        if bench.wants(workload.name):
            Race(bench, workload).run()


def attendance(bench: Bench) -> None:
    workload = workloads.attendance(bench)
    if bench.wants("attendance"):
        Race(bench, workload, time_box=45).run()
    if bench.wants("attendance_pyro") and bench.has("pyro", needed_for="attendance on Pyro"):
        # A full run of Pyro's takes many minutes. This one has a chain a core, and tunes for less long.
        short = {"chains": min(CHAINS, CORES), "draws": workload.draws // 2, "tune": 300}
        workload = replace(workload, name="attendance_pyro")
        Race(bench, workload, ["pyro"], ON_PYRO, time_box=LONGEST, peer_settings=short).run()


def pyro(bench: Bench) -> None:
    """specc's two backends against each other."""
    if not bench.has("pyro", needed_for="pyro"):
        return
    seeds = range(1, bench.seeds + 1)
    for workload in workloads.cases(bench):
        for seed in seeds if bench.wants(workload.name) else ():
            for program, flags in (("specc", ()), ("specc on Pyro", ON_PYRO)):
                bench.measure(workload.name, program, seed, partial(warm_run, bench, workload, seed, *flags))
    if bench.wants("first_fit"):
        for repeat in range(1, bench.scaled(IMPORT_REPEATS) + 1):
            bench.time_import("pyro", repeat)
        for seed in seeds:
            figures = partial(first_run, bench, workloads.attendance(bench), seed, *ON_PYRO)
            bench.measure("first_fit", "specc", seed, figures)


def large(bench: Bench) -> None:
    for name in filter(bench.wants, COLLAPSING + UNCOLLAPSED):
        Race(bench, workloads.simulated(bench, name), is_large=True).run()
