import csv
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import specc
from specc import Fit
from specc.analysis.compare import Score, compare, rank, stacking
from specc.analysis.loo import loo
from specc.executor.result import Diagnostics
from specc.runs.sweep_folder import members
from tests.evidence import SPECS, poly_evidence
from tests.fits import lowered, made_up

Y = np.random.default_rng(0).normal(3, 1, 12).round(2)


def fit(likelihood="y: Normal(m, 1)", table="", y=Y, **fields):
    text = f"name: m\ndata:\n  rows: {{file: r.csv, {table}}}\npriors:\n  m: Normal(0, 5)\nlikelihoods:\n  "
    rows = pd.DataFrame({"y": y, "i": np.arange(len(y))})
    return made_up(lowered(text + likelihood, {"rows": rows}), draws=500, **fields)


@pytest.fixture
def sweep(tmp_path):
    for degree in (10, 1, 3):
        poly = specc.load(SPECS / "poly.yaml", constants={"degree": degree}).lowered
        Fit(made_up(poly)).save(tmp_path / "poly" / f"degree={degree}", plots=False)
    return tmp_path / "poly"


def test_differences_are_paired_by_row():
    fits = {"wide": fit("y: Normal(m, 4)"), "right": fit()}
    best, other = compare(fits).ranks
    gaps = loo(fits["wide"]).pointwise - loo(fits["right"]).pointwise
    assert (best.model, best.difference, best.difference_se) == ("right", 0, 0)
    assert other.difference == pytest.approx(gaps.sum())
    assert other.difference_se == pytest.approx(math.sqrt(12) * gaps.std(ddof=1))
    assert compare(fits, "loo").weights == pytest.approx({"wide": 0, "right": 1}, abs=1e-6)


def test_stacking_finds_the_best_mixture_and_splits_between_twins():
    y = np.random.default_rng(0).normal(np.repeat([-2, 2], [30, 70]))
    each = stats.norm.logpdf(y[:, None], [-2, 2, 2, 40])
    best = optimize.minimize_scalar(
        lambda w: -special.logsumexp(each[:, :2], axis=1, b=[w, 1 - w]).sum(), bounds=(0, 1)
    ).x
    np.testing.assert_allclose(stacking(each), [best, (1 - best) / 2, (1 - best) / 2, 0], atol=1e-4)


def test_any_pointwise_score_can_be_ranked():
    scores = {"a": Score.of_rows(np.array([-2.0, -3.0])), "b": Score.of_rows(np.array([-1.0, -1.0]))}
    assert [(each.model, each.difference) for each in rank(scores, "kfold").ranks] == [("b", 0), ("a", -3)]


def test_aic_and_bic_come_from_the_maximum_likelihood():
    fits = {sd: fit(f"y: Normal(m, {sd})") for sd in ("2", "1")}
    highest = np.array([stats.norm.logpdf(Y, Y.mean(), sd).sum() for sd in (1, 2)])
    for by, cost in (("aic", 2), ("bic", math.log(12))):
        ranks = compare(fits, by).ranks
        np.testing.assert_allclose([each.score for each in ranks], cost - 2 * highest)
        np.testing.assert_allclose([each.weight for each in ranks], special.softmax(highest))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"table": "where: i > 0"}, "different rows: 12 and 11 of `y`"),
        ({"y": Y[::-1]}, "different rows or values of `y`"),
        ({"table": "columns: {y: log(y)}"}, "different rows or values of `y`"),
        ({"table": "columns: {z: log(y)}", "likelihood": "z: Normal(m, 1)"}, "different outcomes"),
        ({"likelihood": "y: Normal(m, 1)\n  i: Normal(m, 1)"}, "different outcomes"),
        ({"likelihood": "y: {dist: 'Normal(m, 1)', weights: i + 1}"}, "different `weights`"),
    ],
)
@pytest.mark.parametrize("by", ["loo", "evidence"])
def test_fits_of_different_data_are_refused(other, words, by):
    with pytest.raises(specc.SpecError, match=words):
        compare({"a": fit(), "b": fit(**other)}, by)


def test_equal_outcomes_in_different_rows_are_refused():
    halves = {where: fit(table=f"where: {where}", y=[1, 2, 1, 2]) for where in ("i < 2", "i > 1")}
    with pytest.raises(specc.SpecError, match="different rows"):
        compare(halves)


def test_other_families_of_the_same_outcome_compare():
    assert not compare({"a": fit(), "b": fit("y: LogNormal(log(m), 0.4)")}).remarks
    counts = {"a": fit(y=Y.round()), "b": fit("y: Poisson(m)", y=Y.round())}
    assert "continuous in `a` but discrete in `b`" in compare(counts).warnings[0]


def test_python_names_fits_and_carries_a_failed_verdict():
    failed = fit("y: Normal(m, 4)", diagnostics=Diagnostics(failures=("R-hat is 2",)))
    with pytest.warns(specc.DiagnosticsWarning, match="`m-2`: .* R-hat is 2"):
        table = specc.compare([Fit(fit("y: Normal(m, 3)")), Fit(failed)])
    assert table["reliable"].to_dict() == {"m-1": True, "m-2": False}
    with pytest.raises(specc.SpecError, match="`int` is not a fit"):
        specc.compare([1, 2])


def test_a_sweep_stands_for_its_runs_in_numeric_order(sweep):
    assert list(members(sweep)) == ["degree=1", "degree=3", "degree=10"]
    assert members(sweep / "degree=3") == {"degree=3": sweep / "degree=3"}


def test_the_command_ranks_a_sweep_by_evidence(sweep, cli, tmp_path):
    (sweep / "degree=4").mkdir()
    done = cli("compare", "poly", "--by", "evidence", "-o", "table.csv", "--plot", "bars.png")
    assert done.status == 0
    assert "`degree=4` is left out" in done.err
    header, *rows = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert header == ["model", "score", "se", "difference", "difference_se", "weight"]
    assert [row[0] for row in rows] == ["degree=1", "degree=3", "degree=10"]
    truth = [poly_evidence(degree) for degree in (1, 3, 10)]
    np.testing.assert_allclose([float(row[1]) for row in rows], truth)
    np.testing.assert_allclose([float(row[5]) for row in rows], special.softmax(truth), rtol=1e-5)
    assert (tmp_path / "bars.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in cli("compare", "poly", "-o", "table.csv").err
    assert "is an input" in cli("compare", "poly", "-o", "poly/degree=1/summary.csv", "--force").err


def test_the_command_flags_a_high_pareto_k(sweep, cli):
    done = cli("compare", "poly/degree=1", "poly/degree=3", "--no-refit", "--json")
    assert not json.loads(done.out)["reliable"]
    assert "--by kfold" in done.err
    assert "NOT reliable" in cli("compare", "poly", "--no-refit").out


def test_runs_of_one_name_are_told_apart_and_errors_name_theirs(cli):
    flat = made_up(
        lowered("data: {r: {values: {y: [1]}}}\npriors: {m: Flat()}\nlikelihoods:\n  y: Normal(m, 1)")
    )
    for folder in ("a/run", "b/run"):
        Fit(flat).save(folder, plots=False)
    done = cli("compare", "a/run", "b/run", "--by", "evidence")
    assert done.status == 2
    assert "in `a/run`, the evidence needs priors" in done.err


def test_pareto_doubts_of_several_models_are_told_once():
    fits = {name: fit(f"y: Normal(m, {sigma})") for name, sigma in (("a", 0.02), ("b", 0.03), ("sound", 9))}
    (warning,) = compare(fits).warnings
    assert warning.startswith("Pareto k is over 0.67 in `a` (")
    assert "`b` (" in warning and "`sound`" not in warning and warning.endswith("compare --by kfold`")
    (alone,) = compare({name: fits[name] for name in ("a", "sound")}).warnings
    assert alone == f"`a`: {loo(fits['a']).warnings[0]}"


def test_the_rows_of_a_group_count_once_in_a_standard_error():
    own, groups = np.array([1.0, 3.0, 2.0, 7.0]), np.repeat(np.arange(4), 25)
    scores = {"a": Score.of_rows(own[groups], groups), "b": Score.of_rows(np.zeros(100), groups)}
    best, other = rank(scores, "kfold").ranks
    assert best.se == other.difference_se == pytest.approx(100 * own.std(ddof=1) / 2)
