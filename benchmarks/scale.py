"""Large models, each fitted once from empty caches, and held to the values that its data were drawn from."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray
from scipy import sparse, spatial
from scipy.sparse.linalg import splu
from scipy.special import expit

from benchmarks.bench import IMPORT_REPEATS, Bench, Row, whole
from benchmarks.race import run_arguments, run_record
from benchmarks.workloads import BERNOULLI, NORMAL, TRUTH_SDS, Columns, Workload, written

TIME_BOX = 120  # seconds
READERS = {"pandas": "pandas.read_csv", "pyarrow": "pyarrow.csv.read_csv"}
LONGEST_TABLE = "rows_1e7"
_CHECKED = 1_000  # elements of a long vector; their errors, in posterior sds, have a mean square near 1
_LEAST_RMS, _MOST_RMS = 0.7, 1.3
_ICAR_DRAWS = 200  # for the marginal variances that scale a BYM2 model

Random = np.random.Generator


class Simulation(NamedTuple):
    tables: dict[str, Columns]
    spec: dict[str, Any]
    truth: dict[str, Any]  # by the name of the prior


def _grouped(
    rows: int,
    rng: Random,
    *,
    rows_per_group: int = 0,
    slopes: bool = False,
    crossed: bool = False,
    likelihood: str = NORMAL,
) -> Simulation:
    groups = rows // rows_per_group if rows_per_group else 200
    x, g = rng.normal(size=rows).round(4), rng.permutation(rows) % groups
    columns, truth = {"x": x, "g": g}, {"intercept": 0.3, "b": 0.5}
    priors, mean, eta = {"intercept": "Normal(0, 2)", "b": "Normal(0, 1)"}, "intercept + b * x", 0.3 + 0.5 * x
    spec: dict[str, Any] = {}
    if slopes:
        sd, R = np.array([0.8, 0.3]), np.array([[1, 0.4], [0.4, 1]])
        u = rng.multivariate_normal([0, 0], R * np.outer(sd, sd), groups)
        truth |= {"sd": sd, "R": R, "u": u}
        spec["coords"] = {"term": ["level", "slope"]}
        priors |= {"sd[term]": "HalfNormal(1)", "R[term, term]": "LKJ(2)"}
        priors["u[g, term]"] = "MvNormal(0, sigma=sd, corr=R)"
        mean, eta = f'{mean} + u[g, "level"] + u[g, "slope"] * x', eta + u[g, 0] + u[g, 1] * x
    else:
        truth |= {"sd": 0.8, "u": rng.normal(0, 0.8, groups)}
        priors |= {"sd": "HalfNormal(1)", "u[g]": "Normal(0, sd)"}
        mean, eta = f"{mean} + u[g]", eta + truth["u"][g]
    if crossed:
        columns["h"] = rng.permutation(rows) % 100
        truth |= {"sd_h": 0.5, "v": rng.normal(0, 0.5, 100)}
        priors |= {"sd_h": "HalfNormal(1)", "v[h]": "Normal(0, sd_h)"}
        mean, eta = f"{mean} + v[h]", eta + truth["v"][columns["h"]]
    if likelihood == NORMAL:
        priors["sigma"], truth["sigma"], columns["y"] = "HalfNormal(2)", 1.0, rng.normal(eta).round(4)
    else:
        columns["y"] = rng.binomial(1, expit(eta))
    spec |= {"priors": priors, "likelihoods": {"y": likelihood.format(mean)}}
    return Simulation({"rows": columns}, spec, truth)


def _series(points: int, rng: Random, *, rho: float = 1) -> Simulation:
    level = rng.normal(0, 0.5, points)
    for step in range(1, points):
        level[step] += rho * level[step - 1]
    truth: dict[str, Any] = {"sd": 0.5, "sigma": 0.7, "level": level}
    priors, mean = {"sd": "HalfNormal(1)", "sigma": "HalfNormal(1)", "level[row]": "RandomWalk(sd)"}, "level"
    if rho != 1:
        priors |= {"mu": "Normal(0, 2)", "rho": "Uniform(-1, 1)", "level[row]": "AR(rho, sd)"}
        truth, mean = truth | {"mu": 0, "rho": rho}, "mu + level"
    spec = {"priors": priors, "likelihoods": {"y": NORMAL.format(mean)}}
    return Simulation({"rows": {"y": rng.normal(level, 0.7)}}, spec, truth)


def _map(areas: int, rng: Random) -> Simulation:
    """BYM2 (Riebler et al., 2016) on the Delaunay triangulation of random points."""
    triangles = spatial.Delaunay(rng.random((areas, 2))).simplices
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    signs, edge = np.tile([1.0, -1.0], len(edges)), np.repeat(np.arange(len(edges)), 2)
    differences = sparse.csc_array((signs, (edge, edges.ravel())))[:, 1:]  # with the first area held at 0
    noise = differences.T @ rng.normal(size=(len(edges), _ICAR_DRAWS))
    fields = np.pad(splu((differences.T @ differences).tocsc()).solve(noise), ((1, 0), (0, 0)))
    fields -= fields.mean(axis=0)
    scaling = round(float(np.exp(np.log(fields.var(axis=1)).mean())), 3)
    sd, rho = 0.5, 0.7
    smooth, local = sd * np.sqrt(rho / scaling) * fields[:, 0], rng.normal(0, sd * np.sqrt(1 - rho), areas)
    x, expected = rng.normal(size=areas), rng.lognormal(2, 0.7, areas)
    y = rng.poisson(expected * np.exp(0.3 * x + smooth + local))
    spec = {
        "data": {"rows": {"dim": "area", "key": "area"}},
        "priors": {
            "intercept": "Normal(0, 2)",
            "b": "Normal(0, 1)",
            "sd": "HalfNormal(1)",
            "rho": "Beta(1, 1)",
            "smooth[area]": f"ICAR(one, other, sd * sqrt(rho / {scaling}))",
            "local[area]": "Normal(0, sd * sqrt(1 - rho))",
        },
        "likelihoods": {"y": "Poisson(log=log(expected) + intercept + b * x + smooth + local)"},
    }
    tables = {
        "rows": {"area": np.arange(areas), "x": x, "expected": expected, "y": y},
        "borders": {"one": edges[:, 0], "other": edges[:, 1]},
    }
    truth = {"intercept": 0, "b": 0.3, "sd": sd, "rho": rho, "smooth": smooth, "local": local}
    return Simulation(tables, spec, truth)


def _wide(predictors: int, rng: Random) -> Simulation:
    """The predictors share a factor, so that each pair has a correlation of 0.2."""
    rows = predictors * 5 // 2
    X = (rng.normal(size=(predictors, rows)) + rng.normal(0, 0.5, rows)).round(3)
    b = rng.normal(0, 0.1, predictors)
    spec = {
        "data": {"rows": {"columns": {"X[term]": 'columns("x*")'}}},
        "priors": {"intercept": "Normal(0, 2)", "b[term]": "Normal(0, 1)", "sigma": "HalfNormal(2)"},
        "likelihoods": {"y": NORMAL.format("intercept + sum(X * b, term)")},
    }
    columns = {f"x{k}": x for k, x in enumerate(X, 1)} | {"y": rng.normal(0.3 + b @ X)}
    return Simulation({"rows": columns}, spec, {"intercept": 0.3, "b": b, "sigma": 1})


def _unstructured(subjects: int, rng: Random, visits: int = 5) -> Simulation:
    """`y ~ 0 + visit + (0 + visit | subject)`, with one row for each visit of a subject."""
    steps = np.arange(visits)
    mu, sd, R = 0.2 * steps, 1 + 0.1 * steps, 0.6 ** abs(steps[:, None] - steps)
    y = rng.normal(rng.multivariate_normal(mu, R * np.outer(sd, sd), subjects), 0.5)
    columns = {"subject": np.repeat(np.arange(subjects), visits), "visit": np.tile(steps, subjects)}
    spec = {
        "data": {"rows": {"columns": {"Z[effect]": {f"v{k}": f"visit == {k}" for k in range(visits)}}}},
        "priors": {
            "mu[visit]": "Normal(0, 2)",
            "sd[effect]": "HalfNormal(2)",
            "R[effect, effect]": "LKJ(2)",
            "u[subject, effect]": "MvNormal(0, sigma=sd, corr=R)",
            "sigma": "HalfStudentT(4, 1)",
        },
        "likelihoods": {"y": NORMAL.format("mu[visit] + sum(Z * u[subject], effect)")},
    }
    return Simulation({"rows": columns | {"y": y.ravel()}}, spec, {"mu": mu, "sd": sd, "R": R, "sigma": 0.5})


# Each with its size. Those that should be quick come first.
MODELS: dict[str, tuple[int, Callable[[int, Random], Simulation]]] = {
    "rows": (10**6, _grouped),
    "rows_slopes": (10**6, partial(_grouped, slopes=True)),
    "rows_crossed": (10**6, partial(_grouped, crossed=True)),
    "walk": (3_000, _series),
    "ar": (3_000, partial(_series, rho=0.9)),
    "map": (3_000, _map),
    "predictors": (2_000, _wide),
    "unstructured": (300, _unstructured),
    LONGEST_TABLE: (10**7, _grouped),
    "groups_normal": (500_000, partial(_grouped, rows_per_group=5)),
    "walk_x10": (30_000, _series),
    "ar_x10": (30_000, partial(_series, rho=0.9)),
    "map_x10": (30_000, _map),
    "groups_bernoulli": (500_000, partial(_grouped, rows_per_group=5, likelihood=BERNOULLI)),
}


def truth_misses(posterior: Mapping[str, Any], truth: Mapping[str, Any]) -> Iterator[str]:
    """A posterior that is too wide shows only in a long vector, whose errors are then too small."""
    for name, value in truth.items():
        first = (slice(_CHECKED),) * np.ndim(value)
        draws, true = np.asarray(posterior[name][(..., *first)], dtype=float), np.asarray(value)[first]
        # The floor is for the diagonal of a correlation matrix, which varies by rounding alone.
        errors = (draws.mean(axis=(0, 1)) - true) / np.maximum(draws.std(axis=(0, 1)), 1e-6)
        if not (farthest := np.max(abs(errors))) <= TRUTH_SDS:
            yield f"{name} is {farthest:.1f} sds from its true value"
        elif errors.size >= _CHECKED and not _LEAST_RMS < (rms := np.sqrt(np.mean(errors**2))) < _MOST_RMS:
            yield f"the errors of {name} are {rms:.2f} of its sds"


def scale(bench: Bench) -> None:
    names = list(filter(bench.wants, MODELS))
    for number, name in enumerate(names):
        # The unit is timed between the fits, so that a slow spell of the machine falls on both.
        for repeat in range(number, IMPORT_REPEATS, len(names)):
            bench.time_import("pymc", repeat + 1)
        bench.measure(name, "specc", 1, partial(_first_fit, bench, name))


def _first_fit(bench: Bench, name: str) -> Row:
    size, simulate = MODELS[name]
    tables, spec, truth = simulate(bench.scaled(size), np.random.default_rng(1))
    workload = Workload(name, written(bench, name, spec, tables), 1_000, None)
    checkout = bench.ours.with_empty_cache().within(bench.time_box or TIME_BOX)
    row = whole(checkout.specc(*run_arguments(bench, workload, 1), memory=True))
    record = run_record(bench)
    with xarray.open_dataset(bench.folder / "run" / "posterior.nc", group="posterior") as posterior:
        misses = [*record["diagnostics"]["failures"], *truth_misses(posterior, truth)]
    shutil.rmtree(bench.folder / "run")  # which may hold gigabytes
    for library, function in READERS.items() if name == LONGEST_TABLE else ():
        code = f"import sys, {function.rpartition('.')[0]}; {function}(sys.argv[1])"
        row[f"{library}_reading"] = checkout.python("-c", code, workload.tables["rows"]).seconds
    seconds = {part: record["seconds"][part] for part in ("compile", "sample", "check")}
    return row | seconds | {"retries": len(record["retries"]), "ok": not misses, "misses": misses}
