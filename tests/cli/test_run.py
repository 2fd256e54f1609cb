"""Whole runs, all of one structure of model, so that it is compiled once."""

import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import specc

MEAN = """
constants: {prior_sd: 2}
data: {rows: {values: {y: [1, 2, 4, 5]}}}
priors:
  mu: Normal(0, prior_sd)
likelihoods:
  y: Normal(mu, 1.5)
inference: {chains: 2, draws: 700, tune: 200}  # an option of NUTS, so the draws are not exact
"""
PRECISION = 1 / 2**2 + 4 / 1.5**2


@pytest.fixture(autouse=True)
def spec(tmp_path):
    (tmp_path / "mean.yaml").write_text(MEAN)
    return tmp_path / "mean.yaml"


def test_a_run_finds_the_posterior_and_saves_it(cli, tmp_path, spec):
    done = cli("run", "mean.yaml", "--seed", 1, "--draws", 2000)
    assert done.status == 0
    assert done.out.splitlines()[-1].startswith("The fit passed")
    run = tmp_path / "runs" / "mean-001"
    row = pd.read_csv(run / "summary.csv").iloc[0]
    assert row["mean"] == pytest.approx(12 / 1.5**2 / PRECISION, abs=0.08)
    assert row["sd"] == pytest.approx(PRECISION**-0.5, rel=0.1)
    assert (run / "forest.png").exists()
    seconds = json.loads((run / "run.json").read_text())["seconds"]
    assert seconds["total"] >= seconds["sample"] > 0
    again = specc.load(spec).fit(seed=1, draws=2000)
    assert again.posterior["mu"].shape == (2, 2000)
    np.testing.assert_array_equal(specc.load_fit(run).posterior["mu"], again.posterior["mu"])


def test_a_failed_fit_is_saved_and_exits_3(cli, tmp_path, spec):
    done = cli("run", "mean.yaml", "--draws", 10, "--out", "short", "--json", "--quiet", "--no-plots")
    printed = json.loads(done.out)
    assert (done.status, done.err, printed["ok"], printed["folder"]) == (3, "", False, "short")
    fit = specc.load_fit(tmp_path / "short")
    assert not fit.diagnostics.ok
    assert fit.settings.seed == printed["seed"] is not None
    with pytest.warns(specc.DiagnosticsWarning, match="ESS"):
        specc.load(spec).fit(draws=10)


def test_a_warm_run_imports_nothing_heavy(cli, cli_process):
    cli("run", "mean.yaml", "--no-plots")
    done = cli_process("run", "mean.yaml", "--no-plots", "--seed", 1, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +(\w+)", done.err))
    assert done.status == 0
    assert "h5py" in imported
    assert not imported & {"arviz", "matplotlib", "pandas", "pymc", "rich", "torch", "xarray"}


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_run_on_a_terminal_shows_a_bar_and_stops_cleanly(cli, tmp_path, stop):
    pty = pytest.importorskip("pty")
    cli("run", "mean.yaml", "--no-plots", "--out", "earlier")
    before = sorted(tmp_path.rglob("*"))
    screen, terminal = pty.openpty()
    line = "-m specc run mean.yaml --chains 4 --cores 1 --draws 1000000 --out earlier --force"
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, *line.split()], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        while not re.search(rb"sampling.*%", shown):
            shown += os.read(screen, 4096)
        process.send_signal(getattr(signal, stop))
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 1
    assert b"Traceback" not in shown
    assert sorted(tmp_path.rglob("*")) == before
