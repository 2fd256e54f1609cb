"""The sections that are measured in ESS per second."""

from __future__ import annotations

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.bench import CORES, LONGEST, Bench, Row, files_in, whole
from benchmarks.processes import timed
from benchmarks.race import PeerRace, race_specc, run_arguments, run_figures
from benchmarks.workloads import CHAINS, Workload

COLLAPSING, UNCOLLAPSED = ("large_crossed", "large_linear"), ("large_bernoulli", "large_poisson")


def attendance(bench: Bench) -> None:
    workload = workloads.case(bench, "attendance", draws=2_000)
    if bench.wants("attendance"):
        race_specc(bench, workload)
        _from_an_empty_cache(bench, workload)
        PeerRace(bench, workload, time_box=max(bench.time_box, 45)).run()
    if bench.wants("attendance_pyro") and bench.has("pyro", needed_for="attendance on Pyro"):
        workload = replace(workload, name="attendance_pyro")
        race_specc(bench, workload, "--backend", "pyro")
        # A full run takes many minutes. This one has a chain a core, and spends less of itself on tuning.
        short = replace(workload, draws=workload.draws // 2)
        PeerRace(
            bench,
            short,
            ["pyro"],
            chains=min(CHAINS, CORES),
            tune=300,
            time_box=LONGEST,
            seeds=bench.slow_seeds,
        ).run()


def _from_an_empty_cache(bench: Bench, workload: Workload) -> None:
    cache = bench.folder / "cache" / "empty"

    def cold(seed: int) -> Row:
        shutil.rmtree(cache, ignore_errors=True)
        timing = bench.specc(*run_arguments(bench, workload, seed), cache=cache)
        return whole(timing) | run_figures(bench, workload)

    def changed(spec: Path, tables: dict[str, str]) -> Row:
        if not cache.exists():
            cold(1)
        flags = [f"--data={name}={path}" for name, path in tables.items()]
        before = files_in(cache)
        timing = bench.specc(*run_arguments(bench, replace(workload, spec=spec), 1, *flags), cache=cache)
        return whole(timing) | {"new_files": len(files_in(cache) - before)}

    for seed in range(1, bench.seeds + 1):
        bench.measure("attendance", "specc empty cache", seed, partial(cold, seed), LONGEST)
    spec, records = bench.folder / "edited.yaml", bench.folder / "fewer_records.csv"
    spec.write_bytes(workload.spec.read_bytes().replace(b"HalfCauchy(10)", b"HalfCauchy(7)", 1))
    records.write_bytes(b"".join(Path(workload.tables["records"]).read_bytes().splitlines(True)[:-200]))
    edits = {
        "edited_prior": partial(changed, spec, workload.tables),
        "other_data": partial(changed, workload.spec, {"records": str(records)}),
    }
    for name, figures in edits.items():
        bench.measure(name, "specc", 1, figures, LONGEST)


def cases(bench: Bench) -> None:
    for workload in workloads.cases(bench):
        if bench.wants(workload.name):
            race_specc(bench, workload)
            PeerRace(bench, workload).run()


def large(bench: Bench) -> None:
    for name in filter(bench.wants, COLLAPSING + UNCOLLAPSED):
        workload = workloads.simulated(bench, name)
        race_specc(bench, workload, memory=True)
        if name in UNCOLLAPSED:
            for times in (1, 10):
                spec = workloads.simulated(bench, name, times).spec
                bench.measure(f"{name}_x{times}", "specc", 1, partial(_gradient, bench, spec), LONGEST)
        PeerRace(bench, workload, gradients=True).run()


def _gradient(bench: Bench, spec: Path) -> Row:
    command = [sys.executable, "-m", "benchmarks.gradient", spec]
    environment = {"SPECC_CACHE_DIR": str(bench.specc_cache), "OPENBLAS_NUM_THREADS": "1"}
    return {"gradient": float(timed(command, environment, LONGEST).output)}
