import csv

import pytest

from benchmarks.headlines import headlines
from benchmarks.report import HEADING, PAGE, PLOT, TABLE, figures, report
from benchmarks.results import Results


def row(section, workload, program="specc", status="done", **more):
    keys = {"section": section, "workload": workload, "program": program, "status": status}
    return keys | {"scale": 1} | more


def fit(workload, program, ess, section="cases", **more):
    return row(
        section, workload, program, **{"ess": ess, "whole": 1, "sample": 1, "misses": [], "ok": True} | more
    )


def case(name, ratio, peer="stanli", start=0, ours=None, **theirs):
    """specc samples `ratio` times as fast."""
    starts = [row("cases", name, f"{peer} {clock} start", start=start) for clock in ("first", "warm")]
    specc = [fit(name, program, 1000 * ratio, **ours or {}) for program in ("specc", "specc first")]
    return [*specc, *starts, fit(name, f"{peer} diagonal", 1000, **theirs)]


def headline(work, rows, measure=""):
    (found,) = [each for each in headlines(Results(rows)) if each.work == work and measure in each.measure]
    return found


def verdicts(*rows):
    return {(each.work, each.measure): each.met for _, each in figures(Results(rows)) if each.target}


@pytest.mark.parametrize("peer", [{"ok": False}, {"status": "stopped", "draws": 1000}])
def test_a_bound_stays_out_of_the_mean_and_is_counted(peer):
    mean = headline("sampling alone, mean", [*case("a", 1), *case("b", 9), *case("c", 500, **peer)])
    assert (mean.value, mean.met, mean.note) == (pytest.approx(3), "no", "2 cases; 1 bound left out")


@pytest.mark.parametrize(("bound", "met"), [(1.5, "yes"), (0.5, "not shown")])
def test_a_bound_is_never_the_worst_case(bound, met):
    worst = headline("sampling alone, worst", [*case("a", 2), *case("b", bound, ok=False)])
    assert (worst.value, worst.met) == (2, met)


@pytest.mark.parametrize("work", ["sampling alone, mean", "sampling alone, worst"])
@pytest.mark.parametrize("fault", [{"ok": False}, {"status": "failed"}, {"misses": ["mu is off"]}])
def test_a_case_that_specc_gets_wrong_misses_the_target(work, fault):
    found = headline(work, [*case("a", 9), *case("b", 9, ours=fault)])
    assert (found.met, found.note) == ("no", "1 case; specc fails b")


def test_first_runs_are_held_to_pymc_and_to_slow_peers():
    rows = [*case("quick", 0.1), *case("slow", 0.5, "pymc", start=4)]
    against_pymc = headline("whole first run, worst", rows, "PyMC")
    assert (against_pymc.value, against_pymc.met) == (2.5, "no")
    assert headline("whole first run, worst", rows, "over 3 s").met == "yes"


UNITS = [
    row(section, "import pymc", "python", whole=each)
    for section in ("scale", "compile")
    for each in (1, 2, 9)
]


@pytest.mark.parametrize(
    ("third", "units", "met"),
    [
        ({"whole": 16}, 8, "yes"),
        ({"whole": 17}, 8.5, "no"),
        ({"ok": False}, 2, "no"),
        ({"status": "stopped", "whole": 10, "ok": None}, 2, "no"),
        (None, 2, "not shown"),
    ],
)
def test_a_scale_target_needs_every_shape_to_finish_and_be_right(third, units, met):
    rows = [fit(name, "specc", 1, "scale", whole=4, peak_gb=1) for name in ("rows", "rows_slopes")]
    rows += [fit("rows_crossed", "specc", 1, "scale", peak_gb=1, **third)] if third else []
    found = headline("1,000,000 rows, three shapes", [*UNITS, *rows])
    assert (found.value, found.met) == (units, met)


@pytest.mark.parametrize(
    ("seconds", "median", "slowest"),
    [((1, 5, 10), "yes", "yes"), ((1, 5.1, 10), "no", "yes"), ((1, 5, 10.1), "yes", "no")],
)
def test_compiling_is_judged_in_units_of_the_median_import(seconds, median, slowest):
    specs = [row("compile", f"spec{number}", compile=each) for number, each in enumerate(seconds)]
    assert verdicts(*UNITS, *specs) == {("median", "units"): median, ("slowest", "units"): slowest}


@pytest.mark.parametrize(
    ("section", "workload"),
    [
        ("compile", "ark"),
        ("compile", "many_priors"),
        ("edits", "other_family"),
        ("edits", "other_sizes"),
        ("gradient", "ark"),
        ("gradient", "large_poisson_x10"),
        ("predict", "loo"),
        ("scale", "map_x10"),
        ("scale", "rows_1e7"),
    ],
)
def test_a_run_that_failed_misses_its_target(section, workload):
    assert set(verdicts(*UNITS, row(section, workload, status="failed")).values()) == {"no"}


@pytest.mark.parametrize(("seconds", "verdict"), [(2, "yes"), (2.1, "no")])
def test_pyro_may_take_twice_as_long_as_pymc(seconds, verdict):
    rows = fit("ark", "specc", 900, "pyro"), fit("ark", "specc on Pyro", 900, "pyro", sample=seconds)
    assert list(verdicts(*rows).values()) == [verdict]


def test_the_report_keeps_the_method_and_marks_bounds(tmp_path):
    (tmp_path / PAGE).write_text(f"The method.\n\n{HEADING}\n\nEarlier figures.")
    machine = row("machine", "machine", "python", hardware="A laptop", versions={"Python": "3.13.0"})
    report({"3.13": Results([machine, *case("a", 2), *case("b", 8, ok=False)])}, tmp_path)
    page = (tmp_path / PAGE).read_text(encoding="utf-8")
    assert page.startswith(
        f"The method.\n\n{HEADING}\n\nA laptop, Python 3.13.0. Cases raced: stanli 2, PyMC 0"
    )
    assert "Earlier" not in page
    assert "| 2.0× the fastest peer (1 case; 1 bound left out) | ≥4 | **no** |" in page
    assert (tmp_path / PLOT).exists()
    with (tmp_path / TABLE).open(encoding="utf-8") as file:
        lines = [
            line for line in csv.DictReader(file) if line["measure"] == "sampling alone, × the fastest peer"
        ]
    assert [(line["work"], line["value"], line["bound"]) for line in lines] == [
        ("a", "2", ""),
        ("b", "8", "lower"),
    ]
