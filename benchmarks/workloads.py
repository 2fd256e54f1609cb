"""What is fitted: a spec with its tables, and what its posterior is checked against."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from scipy.special import expit

import specc
from benchmarks.bench import Bench, Row
from benchmarks.processes import ROOT, Failed
from benchmarks.reference import Estimate, posterior_misses, read_reference
from specc.analysis.summary import element_names
from specc.executor.nuts.diagnostics import ESS_PER_CHAIN, r_hat_limit
from specc.passes.discrete.latents import is_discrete
from specc.spec import read_spec
from specc.stats.convergence import convergence

SPECS = ROOT / "specs"
CHAINS = 4
SCHOOLS = {"effect": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}  # Rubin (1981)
_KEPT_ESTIMATES = 30  # of each prior, for comparing programs where there is no reference
TRUTH_SDS = 5

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Workload:
    name: str
    spec: Path
    draws: int
    program: str | None  # the name of the peers' programs
    truth: dict[str, float] = field(default_factory=dict)  # values that the data were simulated from

    @cached_property
    def tables(self) -> dict[str, str]:
        spec = read_spec(self.spec)
        return {name: str(spec.folder / table.file) for name, table in spec.tables.items() if table.file}

    @cached_property
    def elements(self) -> dict[str, list[str]]:
        """The names in a summary of each continuous prior that the user wrote."""
        lowered = specc.load(self.spec).lowered
        variables, names = lowered.model.variables(), [prior.name for prior in lowered.spec.priors]
        discrete = {prior.name for prior in lowered.model.priors if is_discrete(prior)}
        return {name: element_names(name, variables[name].dims) for name in names if name not in discrete}

    def judge(self, draws: Any) -> Row:
        """The smallest bulk or tail ESS, whether the chains converged, and how their estimates compare."""
        found, kept, ess = dict[str, Estimate](), dict[str, Estimate](), list[float]()
        r_hats, chains = list[float](), 0
        for name, elements in self.elements.items():
            values = np.asarray(draws[name], dtype=float)
            values = values.reshape(*values.shape[:2], len(elements))
            figures, mean, sd = convergence(values), values.mean(axis=(0, 1)), values.std(axis=(0, 1), ddof=1)
            # The diagonal of a correlation matrix varies by rounding alone.
            varies = ~(sd <= 1e-12 * abs(mean))
            ess += np.nan_to_num(np.minimum(figures["ess_bulk"], figures["ess_tail"])[varies]).tolist()
            r_hats, chains = r_hats + figures["r_hat"][varies].tolist(), len(values)
            estimates = map(Estimate, mean.tolist(), sd.tolist(), figures["mcse_mean"].tolist())
            found |= dict(zip(elements, estimates, strict=True))
            kept |= {each: found[each] for each in np.array(elements)[varies][:_KEPT_ESTIMATES].tolist()}
        row = {"ess": min(ess, default=0.0), "r_hat": float(np.max(r_hats, initial=1))}
        row["ok"] = row["ess"] >= ESS_PER_CHAIN * chains and row["r_hat"] <= r_hat_limit(len(ess))
        if (reference := self.spec.with_suffix(".ref.csv")).exists():
            # The peers report no deterministic and no discrete prior; `benchmarks.cases` checks those.
            truth = read_reference(reference).items()
            shared = {name: each for name, each in truth if name.partition("[")[0] in self.elements}
            return row | {"misses": posterior_misses(found, shared)}
        far = [
            name
            for name, value in self.truth.items()
            if abs(found[name].mean - value) > TRUTH_SDS * found[name].sd
        ]
        return row | {"estimates": kept, "misses": [f"{name} is far from its true value" for name in far]}


def cases(bench: Bench) -> list[Workload]:
    specs = sorted((bench.cases or SPECS).glob("*.yaml"))
    return [case(bench, spec.stem) for spec in specs]


def extended(bench: Bench) -> list[Workload]:
    """The cases with loops, discrete priors or differential equations, which have a folder of their own."""
    specs = sorted(bench.cases.glob("extended/*.yaml")) if bench.cases else []
    return [Workload(spec.stem, spec, bench.scaled(1_000), spec.stem) for spec in specs]


def gallery(bench: Bench) -> list[Workload]:
    """The examples in specs/, unless they are the cases."""
    specs = sorted(SPECS.glob("*.yaml")) if bench.cases else []
    return [Workload(f"specs/{spec.stem}", spec, bench.scaled(1_000), None) for spec in specs]


def case(bench: Bench, name: str, draws: int = 1_000) -> Workload:
    if bench.cases and (spec := bench.cases / f"{name}.yaml").exists():
        return Workload(name, spec, bench.scaled(draws), name)
    # Other examples share a case's name, but not its model.
    program = name if name in ("attendance", "poly") else None
    return Workload(name, SPECS / f"{name}.yaml", bench.scaled(draws), program)


def attendance(bench: Bench) -> Workload:
    return case(bench, "attendance", draws=2_000)


def edited(bench: Bench, workload: Workload, changes: dict[str, str]) -> Workload:
    """A copy of the spec with some text replaced, which reads the same tables."""
    text = workload.spec.read_text(encoding="utf-8")
    for old, new in changes.items():
        if old not in text:
            raise Failed(f"{workload.spec.name} has no `{old}` to edit")
        text = text.replace(old, new)
    for table in read_spec(workload.spec).tables.values():
        text = text.replace(str(table.file), (workload.spec.parent / str(table.file)).as_posix())
    copy = bench.folder / workload.spec.name
    copy.write_text(text, encoding="utf-8")
    return replace(workload, spec=copy)


def write_table(path: Path, columns: Columns) -> None:
    """NaN becomes an empty cell."""
    arrays = {name: pyarrow.array(values, from_pandas=True) for name, values in columns.items()}
    pyarrow.csv.write_csv(pyarrow.table(arrays), path)


def written(bench: Bench, name: str, spec: dict[str, Any], tables: dict[str, Columns]) -> Path:
    """The file of a spec, whose `data` is completed with the tables' files. `rows` has the dim `row`."""
    path, data = bench.folder / "data" / f"{name}.yaml", {}
    path.parent.mkdir(exist_ok=True)
    for table, columns in tables.items():
        keys = {"file": f"{name}_{table}.csv"} | ({"dim": "row"} if table == "rows" else {})
        data[table] = keys | spec.get("data", {}).get(table, {})
        write_table(path.with_name(keys["file"]), columns)
    path.write_text(json.dumps({"name": name} | spec | {"data": data}, indent=2))
    return path


def eight_schools(bench: Bench) -> Path:
    spec = {
        "name": "eight_schools",
        "data": {"schools": {"dim": "school", "values": SCHOOLS}},
        "priors": {"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)", "theta[school]": "Normal(mu, tau)"},
        "likelihoods": {"effect": "Normal(theta, se)"},
    }
    path = bench.folder / "eight_schools.yaml"
    path.write_text(json.dumps(spec, indent=2))
    return path


def many_priors(bench: Bench) -> Workload:
    """200 scalar priors: a regression's intercept and noise, and 18 scales of ten coefficients each."""
    scales, per_scale = bench.scaled(18), 10
    numbers = range(1, scales * per_scale + 1)
    priors = {"intercept": "Normal(0, 2)", "sigma": "HalfNormal(2)"}
    priors |= {f"s{j}": "HalfNormal(1)" for j in range(scales)}
    priors |= {f"b{k}": f"Normal(0, s{(k - 1) // per_scale})" for k in numbers}
    mean = " + ".join(["intercept", *(f"b{k} * x{k}" for k in numbers)])
    path = bench.folder / "many_priors.yaml"
    pyarrow.csv.write_csv(Design(1_000, len(numbers), NORMAL).table(1_000), path.with_suffix(".csv"))
    spec = {"name": path.stem, "data": {"rows": f"{path.stem}.csv"}, "priors": priors}
    path.write_text(json.dumps(spec | {"likelihoods": {"y": NORMAL.format(mean)}}, indent=2))
    return Workload(path.stem, path, bench.scaled(1_000), None)


@dataclass(frozen=True)
class Design:
    """A regression to simulate. `groups` gives each factor's size, and the name of its effects."""

    rows: int
    predictors: int
    likelihood: str
    groups: dict[str, tuple[int, str]] = field(default_factory=dict)
    binary: bool = False

    def spec(self, table: str) -> dict[str, Any]:
        priors = {"intercept": "Normal(0, 2)", "b[term]": "Normal(0, 1)"}
        eta = "intercept + sum(X * b, term)"
        for group, (_, effect) in self.groups.items():
            priors |= {f"sd_{group}": "HalfNormal(1)", f"{effect}[{group}]": f"Normal(0, sd_{group})"}
            eta += f" + {effect}[{group}]"
        return {
            "data": {"rows": {"file": table, "columns": {"X[term]": 'columns("x*")'}}},
            "priors": priors | ({"sigma": "HalfNormal(2)"} if self.likelihood == NORMAL else {}),
            "likelihoods": {"y": self.likelihood.format(eta)},
        }

    @property
    def slopes(self) -> np.ndarray:
        return np.linspace(-0.4, 0.5, self.predictors)

    def table(self, rows: int) -> pyarrow.Table:
        rng, shape = np.random.default_rng(1), (self.predictors, rows)
        X = rng.integers(2, size=shape) if self.binary else rng.normal(size=shape).round(4)
        columns, eta = {f"x{k}": x for k, x in enumerate(X, 1)}, _INTERCEPT + self.slopes @ X
        for group, (size, _) in self.groups.items():
            columns[group] = rng.integers(size, size=rows)
            eta += rng.normal(0, 0.5, size)[columns[group]]
        outcomes = {
            NORMAL: lambda: rng.normal(eta).round(4),
            BERNOULLI: lambda: rng.binomial(1, expit(eta)),
            POISSON: lambda: rng.poisson(np.exp(eta)),
        }
        return pyarrow.table(columns | {"y": outcomes[self.likelihood]()})


NORMAL, BERNOULLI, POISSON = "Normal({}, sigma)", "Bernoulli(logit={})", "Poisson(log={})"
_INTERCEPT = 0.3
DESIGNS = {
    "large_crossed": Design(
        10**6, 2, BERNOULLI, {"shop": (50, "u_shop"), "week": (20, "u_week")}, binary=True
    ),
    "large_linear": Design(10**6, 30, NORMAL),
    "large_bernoulli": Design(10**5, 3, BERNOULLI, {"group": (1_000, "u")}),
    "large_poisson": Design(10**5, 3, POISSON, {"group": (1_000, "u")}),
    "scored": Design(10**5, 5, NORMAL),
    "contrasted": Design(10**5, 5, BERNOULLI),
}


def simulated(bench: Bench, name: str, times: float = 1) -> Workload:
    """Writes the design's table and spec into the benchmark's folder, unless they are there."""
    design = DESIGNS[name]
    rows = bench.scaled(round(design.rows * times))
    spec = bench.folder / "data" / f"{name}_{rows}.yaml"
    if not spec.exists():
        spec.parent.mkdir(exist_ok=True)
        pyarrow.csv.write_csv(design.table(rows), spec.with_suffix(".csv"))
        spec.write_text(json.dumps({"name": name} | design.spec(f"{spec.stem}.csv"), indent=2))
    truth = {"intercept": _INTERCEPT} | {f"b[x{k}]": slope for k, slope in enumerate(design.slopes, 1)}
    return Workload(name, spec, bench.scaled(1_000), name, truth)
