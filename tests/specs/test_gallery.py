import runpy

import numpy as np
import pytest

import specc
from specc.api.init import example_names
from specc.resources import EXAMPLES

SIMULATION = runpy.run_path(str(EXAMPLES / "simulate.py"))
NAMES = example_names()


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8")


def assert_covers(draws, truth, name):
    mean, sd = draws.mean(("chain", "draw")).values, draws.std(("chain", "draw")).values
    assert (abs(mean - truth) < 3.5 * sd).all(), f"{name}: {mean} ± {sd} against {truth}"


@pytest.mark.parametrize("name", NAMES)
def test_an_example_checks_wherever_it_is_copied(cli, name):
    assert cli("init", "--example", name, "-o", "copy").status == 0
    assert cli("check", f"copy/{name}.yaml").out.startswith(f"{name}: ")


def test_the_script_makes_the_shipped_tables(tmp_path):
    SIMULATION["write_all"](tmp_path)
    shipped = {path.name for path in (EXAMPLES / "data").iterdir()}
    assert {path.name for path in tmp_path.iterdir()} == shipped - {"poly.csv"}
    for made in tmp_path.iterdir():
        assert made.read_text() == (EXAMPLES / "data" / made.name).read_text(), made.name


def test_the_gallery_page_lists_every_example():
    page = (EXAMPLES.parent / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"specs/{name}.yaml" not in page] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_fit_recovers_the_truth(name):
    fit = specc.load(EXAMPLES / f"{name}.yaml").fit(seed=1, quiet=True)
    assert fit.diagnostics.ok
    for variable, truth in truths(name).items():
        assert_covers(fit.posterior[variable], truth, variable)


def truths(name):
    """The simulated values, or else an estimate from outside specc."""
    if name == "poly":
        points = table(EXAMPLES / "data" / "poly.csv")
        design = np.vander(points["x"], 5, increasing=True) / 0.2
        return {"weight": np.linalg.solve(design.T @ design + np.eye(5) / 100, design.T @ points["y"] / 0.2)}
    if name == "joint":
        hits, false_alarms, apparent = 123 / 145, 19 / 670, np.array([29 / 400, 84 / 650, 58 / 300])
        return {"sensitivity": hits, "prevalence": (apparent - false_alarms) / (hits - false_alarms)}
    truth = SIMULATION["TRUTH"][name]
    if name == "smooth":
        hires = table(EXAMPLES / "data" / "hires.csv")
        return truth | {"log_mean": SIMULATION["hires_log_mean"](hires["celsius"], hires["hour"])}
    return truth
