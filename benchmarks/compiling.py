"""The time that compiling takes, and the changes that must compile nothing."""

from __future__ import annotations

import csv
import shutil
from functools import cache, partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.bench import IMPORT_REPEATS, Bench, Row, whole
from benchmarks.checkout import Checkout
from benchmarks.race import SHORT_FIT, run_arguments, run_record
from benchmarks.reference import read_rows
from benchmarks.workloads import Workload

_ADDED_PREDICTOR = {"b4: Flat()": "b4: Flat()\n  b5: Flat()", "b3 * Score": "b3 * Score + b5 * A * Score"}
_OTHER_FAMILY = {"s_P: HalfCauchy(10)": "s_P: Gamma(2, 1)"}
_REFIT = """
import sys, time, specc
first, second, draws = sys.argv[1:]
for spec in (first, second):
    started = time.perf_counter()
    specc.load(spec).fit(seed=1, draws=int(draws), quiet=True)
print(time.perf_counter() - started)
"""


def compiling(bench: Bench) -> None:
    specs = [*workloads.cases(bench), *workloads.extended(bench), *workloads.gallery(bench)]
    specs = [each for each in specs if bench.wants(each.name)]
    if bench.wants("many_priors"):
        specs.append(workloads.many_priors(bench))
    # The unit is timed between the specs, so that a slow spell of the machine falls on both.
    repeats = bench.scaled(IMPORT_REPEATS)
    for repeat in range(repeats):
        bench.time_import("pymc", repeat + 1)
        for workload in specs[repeat::repeats]:
            bench.measure(workload.name, "specc", 1, partial(_first_compile, bench, workload))


def _first_compile(bench: Bench, workload: Workload) -> Row:
    cold = bench.ours.with_empty_cache()
    timing = cold.specc(*run_arguments(bench, workload, 1, *SHORT_FIT), memory=True)
    # The other sections need not compile it again.
    shutil.copytree(
        cold.cache, bench.ours.cache, ignore=shutil.ignore_patterns("pytensor"), dirs_exist_ok=True
    )
    return whole(timing) | {"compile": run_record(bench)["seconds"]["compile"]}


def edits(bench: Bench) -> None:
    attendance = workloads.attendance(bench)
    _refits(bench, attendance)
    _same_structure(bench, attendance)


def _refits(bench: Bench, attendance: Workload) -> None:
    def figures(changes: dict[str, str], *, first_is_cached: bool) -> Row:
        checkout = bench.ours.with_empty_cache()
        if first_is_cached:
            checkout.specc(*run_arguments(bench, attendance, 1, *SHORT_FIT))
        changed = workloads.edited(bench, attendance, changes)
        timing = checkout.python("-c", _REFIT, attendance.spec, changed.spec, attendance.draws)
        return {"refit": float(timing.output)}

    refits = {
        "added_predictor": partial(figures, _ADDED_PREDICTOR, first_is_cached=False),
        "other_family": partial(figures, _OTHER_FAMILY, first_is_cached=False),
        # A fit from the cache does not import PyMC, so the refit has to.
        "added_predictor_after_cached": partial(figures, _ADDED_PREDICTOR, first_is_cached=True),
    }
    for seed in range(1, bench.seeds + 1):
        for name in filter(bench.wants, refits):
            bench.measure(name, "specc", seed, refits[name])


def _same_structure(bench: Bench, attendance: Workload) -> None:
    @cache
    def compiled() -> Checkout:
        checkout = bench.ours.with_empty_cache()
        checkout.specc(*run_arguments(bench, attendance, 1))
        return checkout

    def figures(workload: Workload, **tables: list[dict[str, str]]) -> Row:
        flags = [f"--data={name}={_written(bench, name, rows)}" for name, rows in tables.items()]
        before = compiled().cached_files()
        timing = compiled().specc(*run_arguments(bench, workload, 1, *flags))
        return whole(timing) | {"new_files": len(compiled().cached_files() - before)}

    people, records = (read_rows(Path(attendance.tables[name])) for name in ("people", "records"))
    fewer_people = people[: len(people) * 3 // 4]
    kept, dropped_course = {row["PersonID"] for row in fewer_people}, records[0]["CourseID"]
    their_records = [row for row in records if row["PersonID"] in kept and row["CourseID"] != dropped_course]
    other_number = {"s_P: HalfCauchy(10)": "s_P: HalfCauchy(7)"}
    changes = {
        "edited_prior": lambda: figures(workloads.edited(bench, attendance, other_number)),
        "other_data": partial(figures, attendance, records=records[:-200]),
        "other_sizes": partial(figures, attendance, people=fewer_people, records=their_records),
    }
    for name in filter(bench.wants, changes):
        bench.measure(name, "specc", 1, changes[name])


def _written(bench: Bench, name: str, rows: list[dict[str, str]]) -> Path:
    path = bench.folder / f"{name}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path
