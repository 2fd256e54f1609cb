import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import specc
from specc.evaluate.expressions import constant
from specc.executor.result import Diagnostics, Result
from specc.ir.nodes import Number
from specc.jobs import refine
from tests.jobs.toys import MEAN, mean_posterior

FLAT = MEAN.replace("Normal(m, 1)", "Normal(m + shift, 1)").replace("priors:", "priors:\n  shift: Flat()")


@pytest.fixture
def sampler(monkeypatch):
    """Replaces the fit by normal draws, whose mean and sd a function makes of the exact ones."""

    def use(distort):
        def fit(model, settings, progress):
            mean, sd = distort(*mean_posterior(constant(model.likelihoods[0].value), 2))
            draws = np.random.default_rng(settings.seed).normal(mean, sd, (4, 1000))
            return Result(draws={"m": draws}, settings=settings, diagnostics=Diagnostics(), source="")

        monkeypatch.setattr(refine, "fit", fit)

    return use


@pytest.mark.parametrize("tune", [200, None], ids=["NUTS", "exact"])
def test_a_fit_passes_and_the_command_writes_ranks(cli, mean_spec, tmp_path, tune):
    flags = ["--tune", tune] if tune else []
    arguments = ("calibrate", mean_spec, *flags, "--simulations", 30, "--seed", 2, "--cores", 1, "-o", "out")
    done = cli(*arguments, "--json")
    assert (done.status, json.loads(done.out)["ok"]) == (0, True)
    header, *rows = csv.reader((tmp_path / "out" / "ranks.csv").read_text().splitlines())
    assert (header, len(rows)) == (["simulation", "m", "(log likelihood)"], 30)
    assert (tmp_path / "out" / "ranks.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in cli(*arguments).err
    fewer = specc.load(mean_spec).calibrate(simulations=10, seed=2, tune=tune)
    assert fewer.ranks["m"].tolist() == [int(row[1]) for row in rows[:10]]


@pytest.mark.parametrize(
    ("distort", "failed"),
    [
        (lambda mean, sd: (mean, sd), {}),
        (lambda mean, sd: (mean, 0.5 * sd), {"m": "draws too narrow"}),
        (lambda mean, sd: (mean, 2 * sd), {"m": "draws too wide"}),
        (lambda mean, sd: (mean + 0.6 * sd, sd), {"m": "draws too high"}),
        (lambda mean, sd: (0, 2), {"m": None, "(log likelihood)": "draws too low"}),  # It ignores the data.
    ],
)
def test_a_wrong_sampler_is_caught(cli, mean_spec, sampler, distort, failed):
    sampler(distort)
    done = cli("calibrate", mean_spec, "--simulations", 150, "--seed", 1, "--cores", 1, "--json")
    readings = {each["variable"]: each["reading"] for each in json.loads(done.out)["variables"]}
    assert done.status == (3 if failed else 0)
    assert failed.items() <= readings.items()


@pytest.mark.slow
def test_nuts_on_a_wrong_density_is_caught(mean_spec, monkeypatch):
    real = refine.fit

    def counting_rows_four_times(model, settings, progress):
        likelihood = replace(model.likelihoods[0], weights=Number(4.0))
        return real(replace(model, likelihoods=(likelihood,)), settings, progress)

    monkeypatch.setattr(refine, "fit", counting_rows_four_times)
    with pytest.warns(specc.DiagnosticsWarning, match="the ranks of `m`"):
        found = specc.load(mean_spec).calibrate(simulations=150, seed=1, cores=1, tune=200)
    assert "FAILED: draws too narrow" in repr(found)


@pytest.mark.slow
def test_fixed_priors_and_weights_leave_the_fit_too(mean_spec):
    mean_spec.write_text(FLAT.replace("Normal(m + shift, 1)", "{dist: 'Normal(m + shift, 1)', weights: 9}"))
    found = specc.load(mean_spec).calibrate(at={"shift": 50}, simulations=100, seed=1)
    assert (found.ok, list(found.summary().index)) == (True, ["m", "(log likelihood)"])
    assert "not tested: `shift`" in repr(found)


def test_simulations_that_cannot_be_fitted_are_counted(mean_spec, sampler):
    def only_large(mean, sd):
        if mean < 1.5:
            raise specc.SpecError("no starting point was found")
        return mean, sd

    sampler(only_large)
    with pytest.warns(specc.DiagnosticsWarning, match="most simulations could not be fitted"):
        found = specc.load(mean_spec).calibrate(simulations=40, seed=1, cores=1)
    assert len(found.ranks) + found.record()["not_fitted"] == 40
    assert "no starting point" in found.record()["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--at shift=VALUE"),
        (["--at", "shift=0", "--at", "m=1"], "no prior is left"),
        (["--at", "shift=0", "--simulations", "1e9"], "10 to 10,000 simulations"),
        (["--at", "shift=0", "--simulations", "many"], "must be whole"),
        (["--at", "shift=0", "--method", "map"], "needs draws"),
        (["--at", "shift=0", "--draws", "10"], "95 draws in all"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(cli, mean_spec, arguments, words):
    mean_spec.write_text(FLAT)
    done = cli("calibrate", mean_spec, *arguments)
    assert (done.status, words in done.err) == (2, True)
