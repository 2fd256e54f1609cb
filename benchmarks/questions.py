"""Questions to a saved run: one row at a time, and an average contrast over a long table."""

from __future__ import annotations

import json
from functools import cache, partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.bench import Bench, Row, whole
from benchmarks.workloads import Workload

CALLS = 10_000
# Bambi holds several arrays of rows times draws, of 6.4 GB each, so it gets this share of the draws.
BAMBI_SHARE = 0.25
_SERVING = Path(__file__).with_name("serving.py")


def questions(bench: Bench) -> None:
    @cache
    def fitted(name: str, times: float = 1) -> tuple[Workload, Path]:
        workload = workloads.simulated(bench, name, times)
        run = bench.folder / f"asked_{workload.spec.stem}"
        flags = "--no-plots", "--force", "--seed", 1, "--draws", workload.draws
        bench.ours.specc("run", workload.spec, *flags, "-o", run)
        return workload, run

    def one_row(times: float) -> Row:
        workload, run = fitted("large_bernoulli", times)
        timing = bench.ours.python(_SERVING, run, workload.tables["rows"], max(200, bench.scaled(CALLS)))
        return json.loads(timing.output)

    def ours() -> Row:
        question = "--contrast", "x1=0,1", "--mean", "--json"
        timing = bench.ours.specc("predict", fitted("contrasted")[1], *question, memory=True)
        return whole(timing) | {"effect": json.loads(timing.output)["predictions"][0]["mean"]}

    def theirs() -> Row:
        """Only the call itself is scaled up to all the draws."""
        workload, run = fitted("contrasted")
        draws = max(1, round(BAMBI_SHARE * workload.draws))
        row = bench.task("comparisons", workload.tables["rows"], run / "posterior.nc", draws, memory=True)
        return row | {"whole": row["whole"] + row["call"] * (workload.draws / draws - 1)}

    for name, times in (("one_row_of_1000", 0.01), ("one_row_of_100000", 1)):
        if bench.wants(name):
            bench.measure(name, "specc", 1, partial(one_row, times))
    if bench.wants("contrast"):
        for seed in range(1, bench.seeds + 1):
            bench.measure("contrast", "specc", seed, ours)
        if bench.has("bambi", needed_for="Bambi's contrast"):
            bench.measure("contrast", "bambi", 1, theirs)
