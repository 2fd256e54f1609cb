"""Faults that users of similar tools have met, tried through the command line and the Python API."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import specc
from specc.evaluate.density import log_density
from tests.fits import made_up
from tests.jobs.toys import MEAN

GROUPS = {
    "data": {"t": {}},
    "priors": {"b": "Normal(0, 1)", "s": "HalfNormal(1)", "u[g]": "Normal(0, s)"},
    "deterministics": {"mu": "u[g] + b * standardize(x)"},
    "likelihoods": {"y": "Normal(mu, 1)"},
}
IDS = ["007", "7", "None", "9007199254740992", "9007199254740993", "NO"]
TABLE = pd.DataFrame({"g": IDS * 2, "x": np.arange(12) ** 2, "y": np.linspace(-1, 3, 12)})


def fit_of(spec=GROUPS, table=TABLE):
    return specc.Fit(made_up(specc.load(spec, data={"t": table}).lowered))


def logp(dist, **columns):
    """Of an outcome `y`, beside a prior that adds nothing."""
    spec = {"data": {"t": {}}, "priors": {"a": "Flat()"}, "likelihoods": {"y": dist}}
    model = specc.load(spec, data={"t": pd.DataFrame(columns)}).lowered.model
    return log_density(model, {"a": np.zeros(1)})[0]


def test_ids_stay_apart_from_the_file_to_the_saved_run_and_its_predictions(cli, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    fit = fit_of(table=tmp_path / "t.csv")
    assert sorted(specc.load_fit(fit.save("run", plots=False)).posterior["g"].values) == sorted(IDS)
    fitted = fit.draws("mu").mean(["chain", "draw"]).values
    # Alone in a file, each of these looks like a plain number.
    for rows in ([0], [1], [4], [4, 3, 1]):
        TABLE.iloc[rows].to_csv(tmp_path / "new.csv", index=False)
        assert (
            cli("predict", "run", "--data", "t=new.csv", "--expected", "-o", "p.csv", "--force").status == 0
        )
        written = pd.read_csv(tmp_path / "p.csv", dtype={"g": str})
        assert list(written["g"]) == [IDS[row] for row in rows]
        np.testing.assert_allclose(written["mean"], fitted[rows])


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"g": pd.CategoricalDtype(["unused", *sorted(IDS)]), "x": "category"}),
        lambda frame: frame.astype({"x": "uint8"}).set_axis([5] * 12),
        lambda frame: frame.loc[frame.index.repeat(2)].iloc[::2, ::-1],
        lambda frame: frame.astype(object),
    ],
)
def test_a_frames_types_and_index_change_nothing(change):
    plain = fit_of()
    assert fit_of(table=change(TABLE)).posterior.equals(plain.posterior)
    means = (plain.predict({"t": table}, seed=1)["mean"] for table in (TABLE, change(TABLE)))
    np.testing.assert_array_equal(*means)


@pytest.mark.parametrize(
    ("dist", "columns", "expected"),
    [
        ("Normal(x ** 10, 1)", {"x": np.int8([100]), "y": [1e20]}, stats.norm.logpdf(0)),
        (
            "Normal(x - z, 1/2)",
            {"x": np.uint8([1]), "z": np.uint8([2]), "y": [-1]},
            stats.norm.logpdf(0, 0, 0.5),
        ),
        ("Normal(x + x, 1)", {"x": [True], "y": [2]}, stats.norm.logpdf(0)),
        ("Poisson(2 ** 33)", {"y": [2**33]}, -0.5 * math.log(2 * math.pi * 2**33)),
        ("Binomial(1e7, 0.3)", {"y": [3_000_100]}, stats.binom.logpmf(3_000_100, 10**7, 0.3)),
        ("Bernoulli(logit=x)", {"x": [40, -40], "y": [0, 1]}, 2 * special.log_expit(-40)),
        ("NegativeBinomial(mu=10, alpha=2)", {"y": [0]}, math.log(1 / 36)),
        ("Truncated(Gamma(2, 0.5), upper=4)", {"y": [2]}, math.log(0.5 / math.e / (1 - 3 / math.e**2))),
        ("Truncated(Normal(0, 1), lower=40)", {"y": [40.5]}, stats.truncnorm.logpdf(40.5, 40, np.inf)),
        ("Truncated(Poisson(3), lower=2, upper=3)", {"y": [2, 3]}, 2 * math.log(0.5)),
        ("Truncated(Poisson(3), lower=1.5, upper=3.5)", {"y": [2]}, math.log(0.5)),
    ],
)
def test_densities_are_in_float64_and_follow_the_conventions(dist, columns, expected):
    assert logp(dist, **columns) == pytest.approx(expected, rel=1e-5 if "2 ** 33" in dist else 1e-7)


@pytest.mark.parametrize(
    ("dist", "columns"),
    [
        ("Poisson(1)", {"y": [1, 2.0000001]}),
        ("Bernoulli(0.5)", {"y": [1, 2]}),
        ("Binomial(n, 0.5)", {"n": [3, 2.5], "y": [1, 1]}),
        ("BetaBinomial(n, 1, 1)", {"n": [3, 2], "y": [1, 3]}),
        ("ZeroInflated(0.5, Poisson(1))", {"y": [0, -1]}),
        ("Truncated(Normal(0, 1), upper=1)", {"y": [0, 2]}),
        ("Beta(2, 2)", {"y": [0.5, 1]}),
        ("Normal(sqrt(x), 1)", {"x": [1, -1], "y": [1, 1]}),
        ("Normal(a * logit(x), 1)", {"x": [0.5, 1], "y": [1, 1]}),
        ("Normal(a * x, 1)", {"x": pd.array([1, None], dtype="Int64"), "y": [1, 1]}),
    ],
)
def test_a_cell_outside_the_support_is_named(dist, columns):
    with pytest.raises(specc.DataError, match="row 2"):
        logp(dist, **columns)


def test_a_stand_in_for_the_outcome_matters_only_where_it_predicts():
    new = {"t": TABLE.assign(y="?")}
    expected = fit_of().predict({"t": TABLE}, seed=1)["mean"]
    np.testing.assert_array_equal(fit_of().predict(new, seed=1)["mean"], expected)
    for dist in ("Normal(b * lag(y), s)", "GP(x, ExpQuad(s, 50), noise=1)", "AR(0.5, s)"):
        with pytest.raises(specc.DataError, match=r"`\?` is not a number"):
            fit_of(GROUPS | {"likelihoods": {"y": dist}}).predict(new)


def test_a_misspelled_keyword_of_predict_gets_a_suggestion():
    with pytest.raises(specc.SpecError, match="did you mean `set_column`"):
        fit_of().predict(set_columns={"x": 1})


def test_an_outcome_without_any_value_says_so(capsys):
    assert logp("Normal(a, 1)", y=[np.nan, np.nan], x=[1, 2]) == 0
    assert "learns nothing from" in capsys.readouterr().err


def test_fits_of_other_rows_or_of_another_scale_are_not_compared():
    for table in (TABLE[1:], TABLE.assign(y=np.log(TABLE["y"] + 2)), TABLE.assign(y=TABLE["y"].shift())):
        with pytest.raises((specc.SpecError, specc.DataError)):
            specc.compare({"one": fit_of(), "other": fit_of(table=table)})


def test_every_command_carries_a_failed_verdict(cli, tmp_path):
    (tmp_path / "mean.yaml").write_text(MEAN)
    assert cli("run", "mean.yaml", "-o", "good", "--seed", 1, "--no-plots").status == 0
    assert (
        cli("run", "mean.yaml", "-o", "bad", "--seed", 1, "--draws", 30, "--tune", 200, "--no-plots").status
        == 3
    )
    for command in ("predict bad", "evidence bad", "compare good bad", "report bad"):
        done = cli(*command.split())
        assert "failed its diagnostics" in (done.out + done.err).lower(), command
    assert "Too few effective draws" in (tmp_path / "bad" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "flags", ["--tune 0", "--seed -1", "--draws 2.5", "-o mean.yaml", "-o mean.yaml/run"]
)
def test_a_wrong_flag_never_reaches_the_sampler(cli, tmp_path, flags):
    (tmp_path / "mean.yaml").write_text(MEAN)
    done = cli("run", "mean.yaml", *flags.split())
    assert (done.status, "help: " in done.err) == (2, True)


def test_a_cache_that_cannot_be_written_names_its_variable(cli_process, tmp_path):
    (spec := tmp_path / "mean.yaml").write_text(MEAN)
    done = cli_process("run", spec, SPECC_CACHE_DIR=str(spec / "cache"))
    assert (done.status, done.err.count("set SPECC_CACHE_DIR")) == (0, 1)


STRANGER = """
name: ../../escaped
constants: {"`../../c`": 2}
data:
  ../../table: {values: {y: [1, 2, 4]}}
priors:
  m: Normal(0, `../../c`)
likelihoods:
  y: Normal(m, 1)
"""


def test_names_in_a_spec_cannot_lead_out_of_the_folder(cli, tmp_path, monkeypatch):
    (work := tmp_path / "a" / "b" / "c").mkdir(parents=True)
    monkeypatch.chdir(work)
    (work / "one.yaml").write_text(STRANGER)
    (work / "many.yaml").write_text(STRANGER + 'inference: {sweep: "../../c=1,2"}')
    for command in ("run one.yaml --no-plots", "simulate one.yaml -o fake", "compile one.yaml -o code"):
        assert cli(*command.split()).status == 0, command
    assert cli("run", "many.yaml", "-o", "sweep", "--cores", 1, "--no-plots").status == 0
    written = {path.relative_to(tmp_path).parts[:4] for path in tmp_path.rglob("*") if path.is_file()}
    assert {parts[3:] for parts in written} <= {
        (name,) for name in ("one.yaml", "many.yaml", "runs", "fake", "code", "sweep")
    }


KILLED = """
import os, sys, specc
from specc.runs import save
save.write_csv = lambda *arguments: os._exit(9)
specc.load_fit("run").save(sys.argv[1], force=True)
"""


@pytest.mark.parametrize("folder", ["earlier", "new"])
def test_a_kill_while_saving_leaves_no_half_run(tmp_path, folder):
    def visible():
        files = (path for top in tmp_path.glob("[!.]*") for path in [top, *top.rglob("*")])
        return {path: path.is_file() and path.read_bytes() for path in files}

    for name in ("run", "earlier"):
        fit_of().save(tmp_path / name, plots=False)
    before = visible()
    assert subprocess.run([sys.executable, "-c", KILLED, folder], cwd=tmp_path, timeout=300).returncode == 9
    assert visible() == before
    assert fit_of().save(tmp_path / folder, force=True, plots=False) == tmp_path / folder
