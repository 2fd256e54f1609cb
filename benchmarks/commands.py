"""The sections that are measured in seconds."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
import xarray
from scipy import stats

from benchmarks import workloads
from benchmarks.bench import Bench, Row, whole
from benchmarks.peers import tables

START_UP_REPEATS = 7
LOOPED_FITS = 6
TIME_BOX = 120  # seconds, for a peer


def _contest(
    bench: Bench,
    workload: str,
    ours: Callable[[int], Row],
    peer: str,
    theirs: Callable[[int], Row],
) -> None:
    """Both sides are functions of the seed. These peers take long, so they have fewer seeds."""
    if bench.wants(workload):
        for seed in range(1, bench.seeds + 1):
            bench.measure(workload, "specc", seed, partial(ours, seed))
        for seed in range(1, bench.slow_seeds + 1):
            bench.measure(workload, peer, seed, partial(theirs, seed))


def start_up(bench: Bench) -> None:
    attendance = workloads.case(bench, "attendance").spec
    run: list[object] = [
        "run",
        workloads.eight_schools(bench),
        "--no-plots",
        "--force",
        "--out",
        bench.folder / "run",
    ]
    commands: dict[str, list[object]] = {
        "eight_schools": run,
        "help": ["--help"],
        "check": ["check", attendance],
        "graph": ["graph", attendance, "-o", bench.folder / "model.png"],
    }

    def ours(name: str, seed: int) -> Row:
        return whole(
            bench.ours.warm_specc(*commands[name], *(["--seed", seed] if commands[name] is run else []))
        )

    def pandas() -> Row:
        return whole(bench.ours.python("-c", "import pandas"))

    # In turns, so that a slow spell of the machine falls on all alike.
    for seed in range(1, bench.scaled(START_UP_REPEATS) + 1):
        bench.measure("pandas", "python", seed, pandas)
        for name in filter(bench.wants, commands):
            bench.measure(name, "specc", seed, partial(ours, name, seed))


def predict(bench: Bench) -> None:
    workload, run = workloads.simulated(bench, "scored"), bench.folder / "scored"
    out, limit = bench.folder / "predictions.csv", bench.time_box or TIME_BOX

    @cache
    def fitted() -> Path:
        bench.ours.specc(
            "run", workload.spec, "--no-plots", "--force", "--seed", 1, "--draws", workload.draws, "-o", run
        )
        return run

    def our_predictions(seed: int) -> Row:
        return whole(bench.ours.specc("predict", fitted(), "--seed", seed, "-o", out, "--force", memory=True))

    def our_loo(seed: int) -> Row:
        code = "import specc, sys; print(specc.load_fit(sys.argv[1]).loo().elpd)"
        timing = bench.ours.python("-c", code, fitted(), memory=True)
        return whole(timing) | {"elpd": float(timing.output)}

    def our_comparison(seed: int) -> Row:
        twin = shutil.copytree(fitted(), bench.folder / "scored-twin", dirs_exist_ok=True)
        return whole(bench.ours.specc("compare", fitted(), twin, memory=True))

    def theirs(task: str, *more: object) -> Callable[[int], Row]:
        def call(draws: int) -> Row:
            files = workload.tables["rows"], fitted() / "posterior.nc"
            return bench.task(task, *files, draws, *more, limit=limit, memory=True)

        if bench.runs("pymc") and bench.wants(task):
            bench.warm(task, partial(call, 25))
        return lambda seed: call(workload.draws)

    _contest(bench, "predict", our_predictions, "pymc with ArviZ", theirs("predict", out))
    _contest(bench, "loo", our_loo, "pymc with ArviZ", theirs("loo"))
    for seed in range(1, bench.seeds + 1) if bench.wants("compare") else ():
        bench.measure("compare", "specc", seed, partial(our_comparison, seed))


def poly(bench: Bench) -> None:
    if not bench.has("pyro", needed_for="poly"):
        return
    workload, draws = workloads.case(bench, "poly"), bench.folder / "draws.npy"
    points, run = workload.tables["points"], bench.folder / "run"
    fit = ["run", workload.spec, "--backend", "pyro", "--no-plots", "--force"]
    limit = bench.time_box or TIME_BOX

    def sweep(seed: int) -> Row:
        degrees = f"degree=1..{max(2, bench.scaled(10))}"
        return whole(
            bench.ours.warm_specc(*fit, "--sweep", degrees, "--seed", seed, "-o", bench.folder / "sweep")
        )

    def our_svi(seed: int) -> Row:
        timing = bench.ours.warm_specc(
            *fit, "--method", "svi", "--set", "degree=10", "--seed", seed, "-o", run
        )
        with xarray.open_dataset(run / "posterior.nc", group="posterior") as posterior:
            elbo = gaussian_elbo(points, posterior["weight"].values.reshape(-1, 11))
        seconds = json.loads((run / "run.json").read_bytes())["seconds"]["sample"]
        return whole(timing) | {"sample": seconds, "elbo": elbo}

    def their_nuts(seed: int) -> Row:
        return bench.task("poly_nuts", points, bench.scaled(300), seed, limit=limit)

    def their_svi(seed: int) -> Row:
        row = bench.task("poly_svi", points, bench.scaled(5_000), seed, draws, limit=limit)
        return row | {"elbo": gaussian_elbo(points, np.load(draws))}

    _contest(bench, "sweep", sweep, "pyro NUTS", their_nuts)
    _contest(bench, "svi", our_svi, "pyro Adam", their_svi)


def gaussian_elbo(points: str, weights: np.ndarray) -> float:
    """The ELBO of the Gaussian that made these draws of the weights, by one rule for both sides."""
    count, size = weights.shape
    data = tables.read("poly", {"points": points}, degree=size - 1)
    joint = (
        stats.norm.logpdf(weights, 0, 10).sum()
        + stats.norm.logpdf(data["y"], weights @ data["X"].T, 0.2).sum()
    )
    # The covariance is too badly conditioned to form.
    spreads = np.linalg.svd(weights - weights.mean(axis=0), compute_uv=False) / np.sqrt(count - 1)
    return float(joint / count + stats.norm.entropy(scale=spreads).sum())


def calibration(bench: Bench) -> None:
    spec, fits = workloads.eight_schools(bench), max(20, bench.scaled(200))
    loop = partial(bench.task, "calibrate", json.dumps(workloads.SCHOOLS["se"]))

    def ours(seed: int) -> Row:
        return whole(bench.ours.warm_specc("calibrate", spec, "--simulations", fits, "--seed", seed))

    def theirs(seed: int) -> Row:
        row = loop(max(2, bench.scaled(LOOPED_FITS)), seed)
        timed_fits = row["fits"]
        return row | {"whole": row["whole"] + (fits - len(timed_fits)) * median(timed_fits[1:])}

    if bench.runs("pymc") and bench.wants("calibration"):
        bench.warm("calibration", partial(loop, 1, 0))
    _contest(bench, "calibration", ours, "pymc loop", theirs)
