"""The targets of the sections `cases` and `scale`: for each workload, and as the page's few figures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from benchmarks.results import (
    NOT_SHOWN,
    Figure,
    Ratio,
    Results,
    at_most,
    mean_ratio,
    named,
    number,
    worst_ratio,
)
from benchmarks.scale import LONGEST_TABLE, MODELS
from benchmarks.standings import CLOCKS

SLOW_PEER = 3  # seconds
FASTEST, PYMC, SLOW = "the fastest peer", "PyMC", f"fastest peers over {SLOW_PEER} s"
ROWS, SERIES = ("rows", "rows_slopes", "rows_crossed"), ("walk", "ar", "map")
GROUPS = ("groups_normal", "groups_bernoulli")
MOST_UNITS = dict.fromkeys(ROWS, 8) | dict.fromkeys(SERIES, 15) | {"predictors": 30}
MOST_GROWTH = 15  # at ten times the size
MOST_READINGS = 2  # "little more than reading the file"
MOST_GB = dict.fromkeys(MODELS, 2) | dict.fromkeys(GROUPS, 4)


def _races(results: Results) -> list[tuple[str, str, float, dict[str, Ratio]]]:
    """Each clock, what specc is held against, the target for every case, and the ratios."""
    first, slow = results.leads("cases", "first"), {}
    for name, ratio in first.items():
        if (peer := results.best_peer("cases", name, "first")) and peer.seconds > SLOW_PEER:
            slow[name] = ratio
    return [
        ("sample", FASTEST, 1, results.leads("cases", "sample")),
        ("first", FASTEST, 0, first),
        ("first", PYMC, 3, results.leads("cases", "first", "pymc")),
        ("first", SLOW, 2, slow),
        ("warm", FASTEST, 1, results.leads("cases", "warm")),
    ]


def _scaled(results: Results, name: str) -> Iterator[Figure]:
    """A run that was stopped gives a bound. It meets no target, and nor does one that fails its check."""
    for row in results.of("scale", name):
        seconds, unit = row.get("whole", math.inf), results.unit("scale") or math.nan
        units = Figure(name, "units", seconds / unit if "whole" in row else None)
        figures = (
            list(at_most(name, MOST_UNITS[name], "units", seconds / unit)) if name in MOST_UNITS else [units]
        )
        figures += at_most(name, MOST_GB[name], "GB", row.get("peak_gb", math.inf))
        if name == LONGEST_TABLE:
            pandas, arrow = (row.get(f"{library}_reading") for library in ("pandas", "pyarrow"))
            note = f"{number(seconds / arrow)}× PyArrow's" if arrow else ""
            figures += at_most(
                name, MOST_READINGS, "× pandas's reading", seconds / pandas if pandas else math.inf, note
            )
        if name.endswith("_x10") and (tenth := results.figure("scale", name.removesuffix("_x10"), "whole")):
            figures += at_most(name, MOST_GROWTH, "× a tenth", seconds / tenth if tenth < math.inf else tenth)
        fault = {"stopped": "was stopped", "failed": "failed"}.get(
            row["status"], "" if row.get("ok") else "fails its check"
        )
        bound = "lower" if row["status"] == "stopped" else ""
        for figure in figures:
            yield figure._replace(bound=bound, met=figure.target and "no", note=fault) if fault else figure


def each_workload(results: Results) -> Iterator[tuple[str, Figure]]:
    for clock, against, target, ratios in _races(results):
        for name, ratio in ratios.items():
            yield "cases", ratio.figure(name, f"{CLOCKS[clock]}, × {against}", target)
    for name in MODELS:
        for figure in _scaled(results, name):
            yield "scale", figure


def _worst(results: Results, work: str, measure: str, names: Sequence[str]) -> Iterator[Figure]:
    """Of those that finished and are right; the note names the others."""
    found = [each for name in names for each in _scaled(results, name) if each.measure == measure]
    if not found:
        return
    faulty = [
        each.work for each in found if each.value is None or not results.of("scale", each.work)[0].get("ok")
    ]
    sound = [each for each in found if each.work not in faulty]
    worst = max(sound, key=lambda each: each.value, default=found[0]._replace(value=None, bound="", note=""))
    over = [each.work for each in sound if each.met == "no" and len(names) > 1]
    absent = [name for name in names if name not in (each.work for each in found)]
    kinds = {"over target": over, "stopped or failed": faulty, "not run": absent}
    notes = [worst.note, *(f"{kind}: {named(which)}" for kind, which in kinds.items() if which)]
    met = "no" if faulty or worst.met == "no" else NOT_SHOWN if absent else "yes"
    target = worst.target or "converges"
    yield worst._replace(work=work, target=target, met=met, note="; ".join(filter(None, notes)))


def headlines(results: Results) -> Iterator[Figure]:
    for clock, against, target, ratios in _races(results):
        if against == FASTEST:
            yield from mean_ratio(CLOCKS[clock], against, ratios, 4 if clock == "sample" else 0)
        if target:
            yield from worst_ratio(CLOCKS[clock], against, ratios, target)
    for work, measure, names in (
        ("1,000,000 rows, three shapes", "units", ROWS),
        ("10,000,000 rows", "× pandas's reading", [LONGEST_TABLE]),
        ("random walk, AR and map of 3,000", "units", SERIES),
        ("the same of 30,000", "× a tenth", [f"{name}_x10" for name in SERIES]),
        ("2,000 predictors", "units", ["predictors"]),
        ("unstructured covariance", "units", ["unstructured"]),
        ("100,000 groups, Normal and Bernoulli", "GB", GROUPS),
        ("memory of the others", "GB", [name for name in MODELS if name not in GROUPS]),
    ):
        yield from _worst(results, work, measure, names)
