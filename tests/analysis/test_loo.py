import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import specc
from specc import Fit
from specc.analysis import pointwise
from specc.analysis.loo import loo, waic
from specc.executor.result import Diagnostics
from specc.executor.settings import Settings
from tests.fits import lowered, made_up

SPECS = Path(__file__).parents[2] / "specs"


def model(priors, likelihoods, **tables):
    data = "".join(f"  {name}: {name}.csv\n" for name in tables)
    text = f"name: m\ndata:\n{data}priors: {{{priors}}}\nlikelihoods:\n{likelihoods}\n"
    return lowered(text, {name: pd.DataFrame(columns) for name, columns in tables.items()})


def columns(fitted, *names):
    return [fitted.draws[name].reshape(fitted.count, -1) for name in names]


def log_likelihoods(fitted):
    found = pointwise.log_likelihoods(fitted)
    return {name: values.reshape(fitted.count, -1) for name, (_, values) in found.items()}


def normal_mean(y, draws=2_000, seed=0):
    """Exact draws of the mean of unit-variance data, under a Normal(0, 10) prior."""
    precision = len(y) + 0.01
    mean = np.random.default_rng(seed).normal(np.sum(y) / precision, precision**-0.5, (2, draws))
    fitted = made_up(model("m: 'Normal(0, 10)'", "  y: Normal(m, 1)", rows={"y": y}), draws=draws)
    return replace(fitted, result=replace(fitted.result, draws={"m": mean}))


def test_it_finds_the_exact_leave_one_out_densities():
    y = np.random.default_rng(1).normal(size=20)
    precision = 19.01
    exact = stats.norm.logpdf(y, (y.sum() - y) / precision, np.sqrt(1 + 1 / precision))
    found = loo(normal_mean(y))
    np.testing.assert_allclose(found.pointwise, exact, atol=0.03)
    assert found.reliable and not found.notes


def test_it_agrees_with_arviz_on_correlated_draws():
    import arviz

    fitted = normal_mean(np.random.default_rng(1).standard_t(3, 30))
    slow = np.apply_along_axis(np.convolve, 1, fitted.result.draws["m"], np.ones(3) / 3, "same")
    fitted = replace(fitted, result=replace(fitted.result, draws={"m": slow}))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = arviz.loo(Fit(fitted).to_arviz(log_likelihood=True), pointwise=True)
    old = arviz.__version__.startswith("0.")
    ours = loo(fitted)
    np.testing.assert_allclose(ours.pointwise, theirs.loo_i if old else theirs.elpd_i, atol=1e-4)
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-6 if old else 0.03)
    assert ours.se == pytest.approx(theirs.se * (30 / 29) ** (old / 2), rel=1e-4)  # ArviZ 0 divides by n
    assert ours.p == pytest.approx(theirs.p_loo if old else theirs.p, abs=1e-3)


def test_waic_follows_its_definition():
    y = np.array([0.1, -0.5, 1.2, 0.4])
    fitted = normal_mean(y)
    each = stats.norm.logpdf(y, *columns(fitted, "m"))
    expected = special.logsumexp(each, axis=0) - np.log(fitted.count) - each.var(axis=0)
    np.testing.assert_allclose(waic(fitted).pointwise, expected)


def test_attendance_keeps_a_value_for_each_record():
    attendance = specc.load(SPECS / "attendance.yaml").lowered
    (outcome,) = attendance.model.likelihoods
    fitted = made_up(attendance)
    eta = fitted.values("x").reshape(fitted.count, -1)
    y = attendance.tables["records"].numbers("Y")
    np.testing.assert_allclose(log_likelihoods(fitted)["Y"], y * eta - np.logaddexp(0, eta), atol=1e-9)
    assert len(loo(fitted).pointwise) == outcome.dims[0].size > 2_000


def test_outcomes_of_a_row_are_summed_with_their_weights_and_tables_are_pooled():
    left = {"y": [1, 2, np.nan, 3, np.nan, 5], "n": [0, 1, 4, np.nan, np.nan, 2], "w": [2, 1, 1, 0.5, 1, 0]}
    likelihoods = "  y: {dist: 'Normal(a, 1)', weights: w}\n  n: Poisson(b)\n  z: Normal(b, a)"
    fitted = made_up(model("a: HalfNormal(1), b: HalfNormal(1)", likelihoods, left=left, right={"z": [1, 7]}))
    a, b = columns(fitted, "a", "b")
    expected = np.nan_to_num(stats.norm.logpdf(left["y"], a) * left["w"])
    expected += np.nan_to_num(stats.poisson.logpmf(left["n"], b))
    found = log_likelihoods(fitted)
    np.testing.assert_allclose(found["n+y"], np.delete(expected, 4, axis=1))
    np.testing.assert_allclose(found["z"], stats.norm.logpdf([1, 7], b, a))
    result = loo(fitted)
    assert {name: list(labels) for name, labels in result.rows.items()} == {
        "left": [1, 2, 3, 4, 6],
        "right": [1, 2],
    }
    assert len(result.pointwise) == 7


def test_censored_rows_are_scored_by_their_tail():
    rows = {"t": [1.0, 2.0, 3.0], "alive": [0, 1, 0]}
    fitted = made_up(model("r: HalfNormal(1)", "  t: Censored(Exponential(r), right=alive == 1)", rows=rows))
    (r,) = columns(fitted, "r")
    np.testing.assert_allclose(log_likelihoods(fitted)["t"], np.log(r) * [1, 0, 1] - r * rows["t"])


def test_a_gp_is_scored_by_conditional_densities():
    x, y = np.array([0, 1, 2.5, 3, 7]), np.array([0.3, 1, np.nan, -1, 2])
    likelihood = "  y: GP(x, ExpQuad(a, l), mu=a, noise=0.5)"
    fitted = made_up(model("a: HalfNormal(1), l: HalfNormal(1)", likelihood, rows={"x": x, "y": y}), draws=2)
    x, y = x[~np.isnan(y)], y[~np.isnan(y)]
    for found, a, length in zip(log_likelihoods(fitted)["y"], *fitted.draws.values(), strict=True):
        cov = a**2 * np.exp(-0.5 * (np.subtract.outer(x, x) / length) ** 2) + 0.25 * np.eye(4)
        rest = [
            stats.multivariate_normal.logpdf(y[kept] - a, cov=cov[np.ix_(kept, kept)])
            for kept in ~np.eye(4, dtype=bool)
        ]
        np.testing.assert_allclose(found, stats.multivariate_normal.logpdf(y - a, cov=cov) - rest)


@pytest.mark.parametrize("held", [5_000, 0])
def test_imputed_cells_predict_but_are_not_scored(held, monkeypatch):
    monkeypatch.setattr(pointwise, "_SMALL", held)
    rows = {"x": [1, np.nan, 2, 4, 3], "y": [1, 2, 3, 4, 5]}
    fitted = made_up(model("b: 'Normal(0, 1)'", "  x: Normal(0, 2)\n  y: Normal(b * x, 1)", rows=rows))
    b, gap = columns(fitted, "b", fitted.lowered.imputed["x"].prior)
    x = np.where(np.isnan(rows["x"]), gap, rows["x"])
    expected = stats.norm.logpdf(rows["y"], b * x) + np.nan_to_num(stats.norm.logpdf(rows["x"], 0, 2))
    np.testing.assert_allclose(log_likelihoods(fitted)["x+y"], expected)
    assert "imputed cells of `x` are not scored" in loo(fitted).notes[0]


def test_a_series_says_that_it_is_no_forecast():
    found = loo(made_up(model("r: 'Normal(0, 1)'", "  y: Normal(r * lag(y), 9)", rows={"y": [1, 2, 4, 3]})))
    assert list(found.rows["rows"]) == [2, 3, 4]
    assert "no forecast" in found.notes[0]


def test_an_outlier_is_named_and_points_to_kfold():
    found = loo(normal_mean([0.1, -0.2, 30.0, 0.3, 0.0]))
    assert not found.reliable
    assert "(row 3" in found.warnings[0] and "--by kfold" in found.warnings[0]


def test_a_failed_fit_warns_and_a_mode_is_refused():
    with pytest.warns(specc.DiagnosticsWarning) as caught:
        Fit(made_up(diagnostics=Diagnostics(failures=("R-hat is 2",)))).loo()
    assert "R-hat is 2" in str(caught[0].message)
    with pytest.raises(specc.SpecError, match="needs posterior draws"):
        loo(made_up(chains=1, draws=1, settings=Settings(method="map")))


def test_memory_does_not_grow_with_rows_times_draws(monkeypatch):
    monkeypatch.setattr("specc.threads.analysis_threads", lambda: 1)
    x = np.random.default_rng(0).normal(size=20_000)
    rows = {"x": np.where(np.arange(len(x)) < 3, np.nan, x), "y": 3 * x}
    both = model("b: 'Normal(0, 1)'", "  x: Normal(0, 1)\n  y: Normal(b * x, 1)", rows=rows)
    fitted = made_up(both, draws=500)
    tracemalloc.start()
    loo(fitted)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * len(x) * fitted.count / 4
