"""The targets of the sections that have no headline, each beside its figure."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from benchmarks.fits import COLLAPSING, UNCOLLAPSED
from benchmarks.growth import FAMILIES
from benchmarks.results import Figure, Ratio, Results, at_least, at_most, worst_ratio
from benchmarks.standings import CLOCKS, our_standing


def _divided(one: float | None, other: float | None) -> float | None:
    """Infinite if either run did not finish."""
    if math.inf in (one, other):
        return math.inf
    return one / other if one and other else None


def _start_up(results: Results) -> Iterator[Figure]:
    pandas = results.figure("start-up", "pandas", "whole", ours=False)
    for name, target in {"eight_schools": 4, "help": 2, "check": 2, "graph": 2}.items():
        yield from at_most(
            name, target, "× import pandas", _divided(results.figure("start-up", name, "whole"), pandas)
        )


def _compiling(results: Results) -> Iterator[Figure]:
    unit = results.unit("compile")
    found = {
        name: _divided(results.figure("compile", name, "compile"), unit)
        for name in results.workloads("compile")
    }
    units = {name: value for name, value in found.items() if value}
    yield from at_most("many_priors", 5, "units", units.pop("many_priors", None))
    yield from at_most("many_priors", 0.5, "GB", results.figure("compile", "many_priors", "peak_gb"))
    if units:
        yield from at_most("median", 2.5, "units", median(units.values()), f"{len(units)} specs")
        slowest = max(units, key=units.__getitem__)
        yield from at_most("slowest", 5, "units", units[slowest], slowest)


def _edits(results: Results) -> Iterator[Figure]:
    for name in ("added_predictor", "other_family", "added_predictor_after_cached"):
        yield from at_most(name, 1, "s to refit", results.figure("edits", name, "refit"))
    for name in ("edited_prior", "other_data", "other_sizes"):
        yield from at_most(name, 0, "new files in the cache", results.figure("edits", name, "new_files"))


def _gradients(results: Results) -> Iterator[Figure]:
    speeds = {name: results.speed("gradient", name, "gradient") for name in results.workloads("gradient")}
    for name, ratio in speeds.items():
        yield from at_least(name, 1.5 if name.startswith(UNCOLLAPSED) else 1, "the baseline", ratio)
    for name in UNCOLLAPSED:
        one, ten = (results.figure("gradient", f"{name}_x{times}", "gradient") for times in (1, 10))
        yield from at_most(f"{name}_x10", 12, "× a tenth", _divided(ten, one))


def _attendance(results: Results) -> Iterator[Figure]:
    for clock, target in {"sample": 10, "first": 5, "warm": 20}.items():
        yield from at_least(
            CLOCKS[clock], target, "stanli", results.lead("attendance", "attendance", clock, "stanli")
        )
    on_pyro = results.lead("attendance", "attendance_pyro", "warm")
    yield from at_least(f"{CLOCKS['warm']} on Pyro", 20, "Pyro's NUTS", on_pyro)


def _growth(results: Results) -> Iterator[Figure]:
    for name in FAMILIES:
        for figure, part in (("whole", "time"), ("peak_gb", "memory")):
            one, ten = (results.figure("growth", f"{name}_x{times}", figure) for times in (1, 10))
            yield from at_most(f"{FAMILIES[name].title}, {part}", 10, "× a tenth", _divided(ten, one))


def _pyro(results: Results) -> Iterator[Figure]:
    speeds = {}
    for name in results.workloads("pyro"):
        pyro, pymc = (
            our_standing(results.of("pyro", name), "sample", each) for each in ("specc on Pyro", "specc")
        )
        if pyro and pymc and pymc.rate:
            speeds[name] = Ratio(pyro.rate / pymc.rate, fault=pyro.doubt)
    yield from worst_ratio(CLOCKS["sample"], "the PyMC backend", speeds, 0.5)
    unit = results.figure("pyro", "import pyro", "whole", ours=False)
    yield from at_most(
        "first_fit", 3, "× import pyro", _divided(results.figure("pyro", "first_fit", "whole"), unit)
    )


def _large(results: Results) -> Iterator[Figure]:
    for name in results.workloads("large"):
        for clock in ("sample", "warm"):
            target, ratio = 50 if name in COLLAPSING else 3, results.lead("large", name, clock)
            yield from at_least(f"{name}, {CLOCKS[clock]}", target, "the fastest peer", ratio)
        if name in COLLAPSING:
            yield from at_most(name, 1.5, "GB", results.figure("large", name, "peak_gb"))


def _predict(results: Results) -> Iterator[Figure]:
    for name in ("predict", "loo"):
        yield from at_least(name, 3, "PyMC with ArviZ", results.speed("predict", name))
        yield from at_most(name, 1, "GB", results.figure("predict", name, "peak_gb"))
    both, one = (results.figure("predict", name, "whole") for name in ("compare", "loo"))
    yield from at_most("compare", 2, "× one LOO", _divided(both, one))


def _questions(results: Results) -> Iterator[Figure]:
    for name in ("one_row_of_1000", "one_row_of_100000"):
        figure = partial(results.figure, "questions", name)
        for kind in ("record", "outcome", "frame"):
            yield from at_most(f"{name}, {kind}", 2, "ms", figure(f"{kind}_ms"))
        yield from at_most(name, 5, "MB of growth", figure("growth_mb"))
        if (agree := figure("threads_agree")) is not None:
            yield Figure(name, "8 threads agree", agree, target="1", met="yes" if agree == 1 else "no")
    yield from at_least("contrast", 3, "Bambi (extrapolated)", results.speed("questions", "contrast"))
    yield from at_most("contrast", 1, "GB", results.figure("questions", "contrast", "peak_gb"))


def _poly(results: Results) -> Iterator[Figure]:
    yield from at_least("sweep", 1, "Pyro's NUTS at degree 4", results.speed("poly", "sweep"))
    for clock, part in (("sample", "fitting alone"), ("whole", "whole run")):
        yield from at_least(f"svi, {part}", 5, "5,000 Adam steps", results.speed("poly", "svi", clock))
    ours, theirs = (results.figure("poly", "svi", "elbo", ours=side) for side in (True, False))
    if ours and theirs:
        yield from at_most("svi", 0, "Adam's ELBO less specc's", ours if ours == math.inf else theirs - ours)


def _calibration(results: Results) -> Iterator[Figure]:
    ratio = results.speed("calibration", "calibration")
    yield from at_least("calibration", 10, "a loop over pm.sample (extrapolated)", ratio)


def _baseline(results: Results) -> Iterator[Figure]:
    for name in results.workloads("baseline"):
        if ratio := results.speed("baseline", name):
            yield ratio.figure(name, "× the baseline")


TARGETS: dict[str, Callable[[Results], Iterator[Figure]]] = {
    "start-up": _start_up,
    "compile": _compiling,
    "edits": _edits,
    "gradient": _gradients,
    "attendance": _attendance,
    "growth": _growth,
    "pyro": _pyro,
    "large": _large,
    "predict": _predict,
    "questions": _questions,
    "poly": _poly,
    "calibration": _calibration,
    "baseline": _baseline,
}
