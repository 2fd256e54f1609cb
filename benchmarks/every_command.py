"""Every command, the kinds of term and family, and the Python API, on a small table and a large one.

A row's workload is the size and the name, as in `large predict`. Each is timed once, with a shared cache.
"""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.bench import Bench, Row, whole
from benchmarks.processes import Stopped
from benchmarks.workloads import Columns, write_table

TIME_BOX = 60  # seconds
SIZES = {"small": (400, 20), "large": (100_000, 1_000)}  # rows and groups
# Where specc changes its method. A model has a few elements beside its groups.
THRESHOLDS, MARGIN = (250, 300, 500, 1_200), 15
_VISITS = 5

_FORMULA = "yes ~ x + arm + (1 | g)"
_QUANTILE = "'bf(y ~ x, quantile = 0.5)' --family asym_laplace"
_FIT = "run {spec} --seed 1 --force --no-plots -o {out}"
_FORMULA_FIT = "run {table} --seed 1 --force --no-plots -o {out}"
COMMANDS = {
    "init": f"init {{table}} -f '{_FORMULA}'",
    "schema": "schema",
    "check": "check {spec}",
    "explain": "explain {spec}",
    "graph": "graph {spec} --force -o {out}.png",
    "compile": "compile {spec} --optimize",
    "simulate": "simulate {spec} --seed 1 --force -o {out}",
    "run": "run {spec} --seed 1 --force -o {out}",
    "run --no-plots": _FIT,
    "run --no-optimize": f"{_FIT} --no-optimize",
    **{f"run --method {method}": f"{_FIT} --method {method}" for method in ("svi", "laplace")},
    "run --method map": f"{_FORMULA_FIT} -f 'yes ~ x + arm' --method map",
    "run --sweep": f"{_FORMULA_FIT} -f {_QUANTILE} --sweep quantile=0.2,0.8",
    "summary": "summary {run} 'odds=exp(b_x)' u_g --force --plot {out}.png",
    "predict": "predict {run} --force -o {out}.csv",
    "predict --grid": "predict {run} --grid x=-2:2:50 --typical --force --plot {out}.png",
    "predict --contrast": "predict {run} --contrast arm --pairs --by visit --data rows={table}",
    "predict --slope": "predict {run} --slope x --mean",
    "score": "score {run}",
    "score --data": "score {run} --data rows={table} --by arm",
    "evidence": "evidence {run}",
    "compare": "compare {run} {other}",
    "compare --by kfold": "compare {run} {other} --by kfold --folds 3 --group g",
    "compare --by backtest": "compare {run} {other} --by backtest --folds 3 --order file --horizon 20",
    "report": "report {run}",
    "calibrate": "calibrate {spec} --simulations 20 --seed 1",
    "pyro check": "check {spec} --backends",
    "pyro compile": "compile {spec} --backend pyro",
    "pyro run": f"{_FIT} --backend pyro",
    "pyro run --method svi": f"{_FIT} --backend pyro --method svi",
}
FEATURES = {
    "slopes": "-f 'y ~ x + (x | g) + (1 | h)'",
    "nested": "-f 'y ~ x + (1 | g/arm)'",
    "multiple membership": "-f 'y ~ x + (1 | mm(g, h))'",
    "smooth": "-f 'y ~ s(x) + s(z, by=arm) + arm'",
    "surface": "-f 'y ~ t2(x, z)'",
    "gp": "-f 'y ~ gp(z)'",
    "monotonic": "-f 'y ~ x + mo(visit)'",
    "measurement error": "-f 'y ~ me(x, se)'",
    "imputation": "-f 'bf(y ~ mi(patchy)) + bf(patchy | mi() ~ z) + set_rescor(FALSE)'",
    "sigma": "-f 'bf(y ~ x, sigma ~ z + (1 | g))'",
    "two outcomes": "-f 'mvbind(y, z) ~ x'",
    "ar": "-f 'y ~ x + ar(visit, id)'",
    "unstr": "-f 'y ~ x + unstr(visit, id)'",
    "car": "-f 'count ~ x + car(W, gr=g, type=\"bym2\")' --family poisson --data2 W={borders}",
    "weights": "-f 'y | weights(se) ~ x + (1 | g)' --family student",
    "zero-inflated": "-f 'count ~ x + (1 | g)' --family zero_inflated_negbinomial",
    "ordinal": "-f 'grade ~ x + (1 | g)' --family cumulative",
    "categorical": "-f 'arm ~ x + z' --family categorical",
    "censored": "-f 'Surv(time, event) ~ x + (1 | g)' --family weibull",
    "cox": "-f 'Surv(time, event) ~ x + arm' --family cox",
    "mixture": "-f 'twofold ~ x' --family 'mixture(gaussian, gaussian)'",
}
PYTHON = {
    "init and fit": f"specc.init(frame, '{_FORMULA}').fit(seed=1).summary()",
    "to_pymc": "specc.load(spec).to_pymc()",
    "simulate": "specc.load(spec).simulate(seed=1).data",
    "posterior": "specc.load_fit(run).posterior",
    "to_arviz": "specc.load_fit(run).to_arviz()",
    "loo": "specc.load_fit(run).loo()",
    "predict": "specc.load_fit(run).predict(frame, expected=True)",
    "predict_draws": "specc.load_fit(run).predict_draws(frame[:1000])",
    "pyro to_pyro": "specc.load(spec).to_pyro()",
}
_PRELUDE = "import sys, pandas, specc; spec, table, run = sys.argv[1:]; frame = pandas.read_csv(table)"


def _table(rows: int, groups: int) -> Columns:
    rng, row = np.random.default_rng(1), np.arange(rows)
    x, z, g, arm = (
        rng.normal(size=rows),
        rng.uniform(-2, 2, rows),
        row // _VISITS % groups,
        rng.integers(3, size=rows),
    )
    eta = 0.5 * x + 0.4 * np.sin(2 * z) + 0.2 * arm + rng.normal(0, 0.5, groups)[g]
    time, end = rng.weibull(1.5, rows) * np.exp(-eta), rng.exponential(3, rows)
    return {
        "x": x,
        "z": z,
        "g": g,
        "h": rng.integers(groups, size=rows),
        "arm": np.array(["a", "b", "c"])[arm],
        "id": row // _VISITS,
        "visit": row % _VISITS,
        "se": rng.uniform(0.2, 0.6, rows),
        "patchy": np.where(rng.random(rows) < 0.1, np.nan, x),
        "y": rng.normal(eta),
        "yes": rng.binomial(1, expit(eta)),
        "count": rng.poisson(np.exp(eta) * rng.gamma(4, 0.5, rows)) * (rng.random(rows) > 0.2),
        "grade": 1 + np.digitize(rng.logistic(eta), [-1, 0, 1]),
        "time": np.minimum(time, end),
        "event": (time < end).astype(int),
        "twofold": rng.normal(eta + 5 * (rng.random(rows) < 0.4)),
    }


def every_command(bench: Bench) -> None:
    checkout = bench.ours.within(bench.time_box or TIME_BOX)
    has_pyro = bench.has("pyro", needed_for="the commands on Pyro")

    @cache
    def file(size: tuple[int, int], name: str) -> Path:
        """Made when a command first needs it, outside the command's time."""
        rows, groups = size
        path = (
            bench.folder
            / "commands"
            / f"{rows}_{groups}"
            / {"table": "rows.csv", "spec": "model.yaml"}.get(name, name)
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        if name == "table":
            write_table(path, _table(rows, groups))
        elif name == "borders":
            path, areas = path.with_suffix(".csv"), np.arange(groups)
            write_table(path, {"one": np.r_[areas[1:], areas[4:]], "other": np.r_[areas[:-1], areas[:-4]]})
        elif name == "spec":
            checkout.specc("init", file(size, "table"), "-f", _FORMULA, "--force", "-o", path)
        elif name in ("run", "other"):
            model = (
                [file(size, "spec")] if name == "run" else [file(size, "table"), "-f", "yes ~ x + (1 | g)"]
            )
            shutil.rmtree(path, ignore_errors=True)
            with suppress(Stopped):  # then each command that needs it fails at once
                checkout.within(3 * checkout.limit).specc(
                    "run", *model, "--seed", 1, "--no-plots", "-o", path
                )
        return path

    def command(size: tuple[int, int], name: str, template: str) -> Row:
        needed = [each for each in ("table", "spec", "run", "other", "borders") if f"{{{each}}}" in template]
        files = {each: file(size, each) for each in needed} | {"out": file(size, name.replace(" ", "_"))}
        timing = checkout.specc(*(word.format(**files) for word in shlex.split(template)), memory=True)
        return whole(timing) | {"ok": timing.status == 0}

    def python(size: tuple[int, int], code: str) -> Row:
        files = file(size, "spec"), file(size, "table"), file(size, "run") if "(run)" in code else ""
        return whole(checkout.python("-c", f"{_PRELUDE}; {code}", *files, memory=True))

    def time(workload: str, figures: Callable[[], Row]) -> None:
        if bench.wants(workload) and (has_pyro or "pyro" not in workload):
            bench.measure(workload, "specc", 1, figures)

    fits = {f"fit {name}": f"{_FORMULA_FIT} {flags}" for name, flags in FEATURES.items()}
    on_pyro = {f"pyro {name}": f"{template} --backend pyro" for name, template in fits.items()}
    for label, (rows, groups) in SIZES.items():
        size = max(SIZES["small"][0], bench.scaled(rows)), max(SIZES["small"][1], bench.scaled(groups))
        for name, template in (COMMANDS | fits | on_pyro).items():
            time(f"{label} {name}", partial(command, size, name, template))
        for name, code in PYTHON.items():
            time(f"{label} python {name}", partial(python, size, code))
    for groups in (threshold + side for threshold in THRESHOLDS for side in (-MARGIN, MARGIN)):
        for outcome in ("y", "yes"):
            template = f"{_FORMULA_FIT} -f '{outcome} ~ x + (1 | g)'"
            time(f"groups {outcome} {groups}", partial(command, (10 * groups, groups), outcome, template))
