from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import specc
from specc.analysis.loo import flagged_rows
from specc.analysis.outcomes import scored_tables
from specc.executor.settings import Settings
from specc.jobs import exact_loo, refits
from tests.analysis.draws import with_draws

LINE = """
data: {d: d.csv}
priors: {a: "Normal(0, 10)", b: "Normal(0, 10)"}
likelihoods:
  y: Normal(a + b * x, 1)
"""
X = np.append(np.linspace(-1, 1, 14), [-4, 9])
Y = np.append(np.random.default_rng(0).normal(size=14), [4, 5])
DESIGN = np.column_stack([np.ones(16), X])


def posterior(rows):
    cov = np.linalg.inv(DESIGN[rows].T @ DESIGN[rows] + np.eye(2) / 100)
    return cov @ DESIGN[rows].T @ Y[rows], cov


def brute_force():
    """The mean and sd of each row, given all the others."""
    fits = [(DESIGN[row], *posterior(np.arange(16) != row)) for row in range(16)]
    return np.array([(x @ mean, (1 + x @ cov @ x) ** 0.5) for x, mean, cov in fits]).T


@pytest.fixture(scope="module")
def fit():
    a, b = np.moveaxis(np.random.default_rng(1).multivariate_normal(*posterior(slice(None)), (4, 4000)), 2, 0)
    fitted = with_draws(LINE, {"d": pd.DataFrame({"x": X, "y": Y})}, a=a, b=b)
    settings = Settings(draws=10_000, seed=1)
    return specc.Fit(replace(fitted, result=replace(fitted.result, settings=settings)))


def test_refitted_loo_equals_brute_force(fit):
    exact = stats.norm.logpdf(Y, *brute_force())
    with pytest.warns(specc.DiagnosticsWarning, match="Pareto k"):
        plain = fit.loo(no_refit=True)
    found = fit.loo()
    assert found.reliable and found.refitted.tolist() == np.flatnonzero(plain.pareto_k > 0.7).tolist()
    assert plain.pointwise[-1] > exact[-1] + 5
    np.testing.assert_allclose(found.pointwise, exact, atol=0.2)
    assert specc.compare([fit]).loc["model", ["score", "refits"]].tolist() == [
        found.elpd,
        len(found.refitted),
    ]


def test_a_score_takes_every_measure_from_the_refits(fit):
    mean, sd = brute_force()
    found, z = fit.score(by="x").set_index("x").loc[["-4", "9"]], ((Y - mean) / sd)[-2:]
    crps = sd[-2:] * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    np.testing.assert_allclose(found["rmse"], abs(Y - mean)[-2:], rtol=0.02)
    np.testing.assert_allclose(found["crps"], crps, rtol=0.02)


def test_a_row_that_is_not_refitted_stays_flagged(fit, monkeypatch):
    def refuse(model, settings):
        raise specc.SpecError("no starting point was found")

    monkeypatch.setattr(refits, "fit_lowered", refuse)
    with pytest.warns(specc.DiagnosticsWarning) as caught:
        assert not len(fit.loo().refitted)
    assert "Pareto k" in str(caught[0].message) and "no starting point" in str(caught[1].message)
    monkeypatch.setattr(exact_loo, "MOST_REFITS", 0)
    with pytest.warns(specc.DiagnosticsWarning, match="kfold"):
        assert "no row is refitted" in fit.loo().notes[0]


@pytest.mark.parametrize(
    ("k", "p", "count"),
    [
        ([1.2, 0.9, 0.6, 0.5], 0.5, 2),  # two outliers
        ([0.8] * 3 + [0.5] * 13, 0.5, 3),  # the upper tail of many moderate rows
        ([0.9, 0.8, 0.8, 0.6, 0.45], 0.5, 5),  # rows that are alike, on both sides of the limit
        ([0.6], 1.5, 1),
    ],
)
def test_a_k_near_the_limit_is_flagged_only_with_another_sign_of_influence(fit, k, p, count):
    scores = {"elpd": np.zeros(16), "lpd": np.full(16, p), "pareto_k": np.pad(k, (0, 16 - len(k)))}
    assert flagged_rows(fit.fitted, scored_tables(fit.fitted.lowered), scores).tolist() == [*range(count)]


def test_loo_equals_quadrature_with_more_predictors_than_rows():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(8, 11))
    y = x @ rng.normal(size=11) + rng.normal(size=8)
    sigma = np.geomspace(1e-6, 50, 2000)

    def log_evidence(rows):
        values, vectors = np.linalg.eigh(4 * x[rows] @ x[rows].T)
        density = stats.norm.logpdf(y[rows] @ vectors, 0, np.sqrt(values + sigma[:, None] ** 2))
        return special.logsumexp(density.sum(axis=1) - sigma + np.log(sigma))

    exact = [log_evidence(slice(None)) - log_evidence(np.arange(8) != row) for row in range(8)]
    text = """
data: {d: {file: d.csv, columns: {"X[term]": 'columns("x*")'}}}
priors: {"b[term]": "Normal(0, 2)", sigma: Exponential(1)}
likelihoods:
  y: Normal(X @ b, sigma)
"""
    model = specc.load(text, data={"d": pd.DataFrame(x).add_prefix("x").assign(y=y)})
    found = [model.fit(seed=seed).loo() for seed in (1, 2, 3, 4)]
    assert all(each.reliable for each in found) and any(each.pareto_k.min() < 0.7 for each in found)
    np.testing.assert_allclose([each.pointwise for each in found], [exact] * 4, atol=0.15)


@pytest.mark.slow
def test_a_gross_outlier_gets_its_student_t_density_under_flat_priors():
    y = np.append(np.random.default_rng(2).normal(size=24), 30)
    text = "data: {d: d.csv}\npriors: {m: Flat(), t: Flat()}\nlikelihoods:\n  y: Normal(m, exp(t))"
    found = specc.load(text, data={"d": {"y": y}}).fit(seed=1).loo()
    exact = stats.t.logpdf(30, 23, y[:-1].mean(), y[:-1].std(ddof=1) * (1 + 1 / 24) ** 0.5)
    assert found.reliable and found.pointwise[-1] == pytest.approx(exact, abs=0.1)
