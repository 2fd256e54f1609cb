import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import specc
from specc.analysis.outcomes import rows_of
from specc.analysis.predictive import narrowing
from specc.analysis.predictive.realisation import Realisation
from specc.analysis.summary import estimates
from specc.evaluate.density import evaluate_all, row_density
from specc.lower import extend, read_tables
from specc.lower.new_rows.labels import announce_new_labels
from tests.analysis.predictions import COUNT, assert_moments, fit_of, flat, model_of

NAN = np.nan
FIGURES = ["mean", "sd", "hdi_2.5%", "hdi_97.5%", "median"]
ROWS = pd.DataFrame({"x": [1, 2, 6, 9], "g": list("mzmq"), "y": [1, 2, 3, 4]})
Z = (ROWS.x - ROWS.x.mean()) / ROWS.x.std()
GROUPS = """
    priors:
      b: Normal(0, 1)
      tau: HalfNormal(1)
      u[g]: Normal(0, tau)
    deterministics:
      mu: b * standardize(x) + u[g]
    likelihoods:
      y: {}
"""


def grouped(dist="Normal(mu, 2)"):
    return fit_of(model_of(GROUPS.format(dist), t=ROWS), {"b": 2, "tau": 3, "u": [1, 2, 3]})


@pytest.fixture(autouse=True, params=["kept whole", "narrowed"])
def size_of_small(request, monkeypatch):
    """Long tables take another path than short ones, to the same results."""
    if request.param == "narrowed":
        monkeypatch.setattr(narrowing, "SMALL", 0)


def test_fitted_rows_have_the_likelihoods_distribution():
    fit, mu = grouped(), 2 * Z + [1, 3, 1, 2]
    table = fit.predict()
    assert list(table) == ["x", "g", "y", "variable", *FIGURES]
    assert_moments(table, mu, 2)
    np.testing.assert_allclose(table["hdi_97.5%"] - table["hdi_2.5%"], 2 * 2 * 1.96, rtol=0.05)
    np.testing.assert_allclose(fit.predict(expected=True)["mean"], mu)
    np.testing.assert_allclose(fit.predict(var="mu")["mean"], mu)
    assert list(fit.predict(var=["u", "b"])["variable"]) == ["u[m]", "u[q]", "u[z]", "b"]


@pytest.mark.parametrize(
    "dist",
    [
        "Normal(mu, 2)",
        "NegativeBinomial(log=mu / 9, alpha=2)",
        "Truncated(Normal(mu, 2), lower=0)",
        "ZeroInflated(0.3, Poisson(log=mu / 9))",
        "Hurdle(0.3, Poisson(log=mu / 9))",
        "Mixture([0.3, 0.7], [Normal(mu, 1), Normal(0, 2)])",
    ],
)
def test_a_row_owes_nothing_to_order_other_rows_or_its_outcome(dist):
    fit = grouped(dist)
    whole = fit.predict()[FIGURES].to_numpy()
    for rows in (ROWS[::-1], ROWS[3:], ROWS.drop(columns="y"), ROWS.assign(y=NAN), ROWS.assign(y=7)):
        np.testing.assert_allclose(fit.predict(rows)[FIGURES], whole[rows.index])
    assert not np.allclose(fit.predict(seed=5)[FIGURES], whole)


def test_the_figures_are_those_of_the_draws():
    fit = grouped("LogNormal(mu, 1)")
    exact = estimates(fit.predict_draws()["y"].values)
    np.testing.assert_allclose(fit.predict()[FIGURES].T, [exact[key] for key in FIGURES])


def test_equal_rows_have_independent_noise():
    draws = flat(grouped().predict_draws({"t": {"x": [1] * 3, "g": ["m"] * 3}}), "y")
    assert abs(np.corrcoef(draws.T) - np.eye(3)).max() < 0.06
    assert stats.kstest(draws[:, 0], stats.norm(2 * Z[0] + 1, 2).cdf).pvalue > 0.001


def test_a_new_group_is_drawn_once_for_each_draw_and_label(capsys):
    fit, rows = grouped(), pd.DataFrame({"x": 4.5, "g": ["new", "z", "other", "new"]})
    draws = flat(fit.predict_draws(rows, var="mu"), "mu")
    assert "2 new labels of `g` (`new` and `other`)" in capsys.readouterr().err
    np.testing.assert_array_equal(draws[:, 0], draws[:, 3])
    np.testing.assert_allclose(draws.std(axis=0), [3, 0, 3, 3], rtol=0.05, atol=1e-9)
    assert abs(np.corrcoef(draws[:, 0], draws[:, 2])[0, 1]) < 0.06
    np.testing.assert_array_equal(flat(fit.predict_draws(rows[2:3], var="mu"), "mu")[:, 0], draws[:, 2])


def test_new_labels_need_a_hierarchy_which_may_be_written_as_a_product():
    spec = "priors:\n  s: HalfNormal(1)\n  u[g]: Normal(0, 1)\nlikelihoods:\n  y: Normal({}, s)"
    values, new = {"s": 3, "u": 0}, {"t": {"g": ["new"]}}
    with pytest.raises(specc.DataError, match=r"`u` has no value for 1 new label of `g` \(`new`\)"):
        fit_of(model_of(spec.format("u[g]"), t=ROWS), values).predict(new)
    assert_moments(
        fit_of(model_of(spec.format("s * u[g]"), t=ROWS), values).predict(new, expected=True), 0, 3
    )


def test_nested_and_correlated_groups():
    spec = """
        coords: {term: [a, b]}
        priors:
          s: HalfNormal(1)
          R[term, term]: LKJ(2)
          top[area]: Normal(0, s)
          u[g, term]: MvNormal(top[per(g, area)], sigma=[1, 2], corr=R)
        deterministics:
          both[t, term]: u[g]
        likelihoods:
          y: Normal(sum(both, term), 1)
    """
    model = model_of(spec, t=ROWS.assign(area=list("nsns")))
    fit = fit_of(model, {"s": 2, "R": [[1, 0.5], [0.5, 1]], "top": [10, 20], "u": 0})
    draws = flat(fit.predict_draws({"t": {"g": list("ijk"), "area": list("sww")}}, var="both"), "both")
    np.testing.assert_allclose(draws.mean(axis=0), [[20, 20], [0, 0], [0, 0]], atol=0.2)
    np.testing.assert_allclose(np.cov(draws[:, 0].T), [[1, 1], [1, 4]], rtol=0.1)
    np.testing.assert_allclose(np.cov(draws[:, 1:, 0].T), [[5, 4], [4, 5]], rtol=0.1)


def test_new_rows_inherit_no_effects_and_reductions_keep_the_fitted_rows():
    spec = "priors:\n  s: HalfNormal(1)\n  e[t]: Normal(0, s)\nlikelihoods:\n  y: Normal(e - mean(e) + x, 1)"
    fit = fit_of(model_of(spec, t=ROWS), {"s": 2, "e": [50, 60, 70, 80]})
    assert_moments(fit.predict(ROWS, expected=True), ROWS.x - 65, 2)
    assert_moments(fit.predict(expected=True), [-14, -3, 11, 24], 0)
    change = fit.predict(ROWS, contrast={"x": (1, 4)})
    assert_moments(change, 3, 0)
    assert set(change["x"]) == {"4 vs 1"}


def test_an_outcome_that_predicts_another_is_drawn_where_it_is_empty():
    spec = "priors: {a: Flat()}\nlikelihoods:\n  x: Normal(a, 3)\n  y: Normal(2 * x, 1)"
    fit = fit_of(model_of(spec, t={"x": [NAN, 1], "y": [0, 0]}), {"a": 5, "x": 100})
    assert_moments(fit.predict(var="y"), [200, 2], 1)
    new = {"t": {"x": [NAN, 7]}}
    assert_moments(fit.predict(new, var="y"), [10, 14], [37**0.5, 1])
    draws = fit.predict_draws(new)
    assert (flat(draws, "y") - 2 * flat(draws, "x"))[:, 0].std() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("mean", ["rho * lag(y, by=g)", "rho * before", "mu"])
def test_lags_are_fed_forward(mean):
    spec = f"""
        data:
          t:
            columns: {{before: "lag(y, by=g)"}}
        priors: {{rho: Flat()}}
        deterministics:
          mu: rho * lag(y, by=g)
        likelihoods:
          y: Normal({mean}, 1)
    """
    fit = fit_of(model_of(spec, t={"g": list("abab"), "y": [0, 0, 8, -16]}), {"rho": 0.5})
    table = fit.predict({"t": {"g": list("aabaa"), "y": [NAN, NAN, NAN, 40, NAN]}})
    assert_moments(table, [4, 2, -8, 1, 20], np.sqrt([1, 1.25, 1, 1.3125, 1]))
    assert_moments(fit.predict(), [0, 0], 1)


def test_a_series_continues_in_any_order():
    spec = "data: {t: {key: day}}\npriors:\n  v[t]: RandomWalk(2)\nlikelihoods:\n  y: Normal(v, 1)"
    fit = fit_of(model_of(spec, t={"day": [1, 2], "y": [0, 0]}), {"v": [3, 7]})
    assert_moments(fit.predict({"t": {"day": [4, 1, 3]}}, var="v"), [7, 3, 7], [8**0.5, 0, 2])
    assert_moments(fit.predict(grid={"day": "3..4"}), 7, [5**0.5, 3])


@pytest.mark.parametrize("noise", [0, 0.5])
def test_gaussian_processes_are_conditioned(noise):
    x, f, new = np.array([0.0, 1, 3]), np.array([1, -1, 2]), np.array([4, 0.5, 2])
    kernel = lambda a, b: 4 * np.exp(-0.5 * np.subtract.outer(a, b) ** 2)  # noqa: E731
    gain = np.linalg.solve(kernel(x, x) + noise**2 * np.eye(3), kernel(x, new)).T
    sd = np.sqrt(np.diag(kernel(new, new) - gain @ kernel(x, new)) + noise**2)
    latent = "  f: GP(x, ExpQuad(a, 1))\nlikelihoods:\n  y: Normal(f, 1)"
    marginal = "likelihoods:\n  y: GP(x, ExpQuad(a, 1), noise=0.5)"
    model = model_of("priors:\n  a: HalfNormal(1)\n" + (marginal if noise else latent), t={"x": x, "y": f})
    fit = fit_of(model, {"a": 2, "f": f})
    assert_moments(fit.predict(grid={"x": new}, expected=not noise), gain @ f, sd)
    if noise:
        np.testing.assert_allclose(fit.predict(grid={"x": new}, expected=True)["mean"], gain @ f)


def test_categories_get_probabilities():
    spec = """
        coords: {y: [low, mid, high], cut: 2}
        priors:
          cuts[cut]: Ordered(Normal(0, 1))
        likelihoods:
          y: OrderedProbit(x, cuts)
    """
    fit = fit_of(model_of(spec, t={"x": [0, 1, 2], "y": ["low", "mid", "high"]}), {"cuts": [0, 2]})
    table = fit.predict(grid={"x": [0.5]})
    assert list(table["variable"]) == ["y[low]", "y[mid]", "y[high]"]
    np.testing.assert_allclose(table["mean"], np.diff(stats.norm.cdf([-np.inf, -0.5, 1.5, np.inf])))


def test_matrix_outcomes_and_censoring():
    spec = """
        data:
          t:
            columns:
              Y[side]: [x, y]
        priors:
          m[side]: Normal(0, 1)
          R[side, side]: LKJ(2)
        likelihoods:
          Y: MvNormal(m, sigma=[1, 2], corr=R)
          w: Censored(Exponential(0.5), right=late)
    """
    model = model_of(spec, t=ROWS.assign(w=1, late=1))
    fit = fit_of(model, {"m": [3, 4], "R": [[1, -0.5], [-0.5, 1]]})
    new = {"t": {"id": [1, 2]}}
    assert_moments(fit.predict(new, var="Y"), [3, 4, 3, 4], [1, 2, 1, 2])
    assert np.cov(flat(fit.predict_draws(new), "Y")[:, 0].T)[0, 1] == pytest.approx(-1, abs=0.15)
    np.testing.assert_allclose(fit.predict(new, var="w")["mean"], 2, rtol=0.07)


def test_a_mean_without_a_formula_is_simulated(capsys):
    table = grouped("Truncated(Gamma(2, 0.5), upper=4)").predict(ROWS[:1], expected=True)
    exact = stats.gamma(2, scale=2).expect(ub=4, conditional=True)
    assert table["mean"][0] == pytest.approx(exact, rel=0.01)
    assert "has no formula" in capsys.readouterr().err


def test_grids_cross_and_reach_through_keyed_tables():
    table = grouped().predict(grid={"g": "m,z", "x": "0:0.3:4"}, expected=True)
    assert list(table["g"]) == [*"mmmmzzzz"]
    assert list(table["x"][:4]) == [0, 0.1, 0.2, 0.3]
    spec = """
        data:
          people: {key: id}
          t: t.csv
        priors: {b: Flat()}
        likelihoods:
          y: Normal(b * age[id] + x, 1)
    """
    fit = fit_of(model_of(spec, people={"id": [7], "age": [3]}, t={"id": [7], "x": [0], "y": [0]}), {"b": 2})
    assert list(fit.predict(grid={"age": [10, 20], "x": [0, 1]}, expected=True)["mean"]) == [20, 21, 40, 41]
    with pytest.raises(specc.SpecError, match="--set-column x=VALUE"):
        fit.predict(grid={"age": [10]})


def test_held_out_rows_can_be_scored_and_fitted_rows_replicated():
    fitted = grouped().fitted
    tables = read_tables(fitted.spec, {"t": {"x": [4.5, 4.5], "g": ["z", "new"], "y": [1, 1]}})
    lowered = extend(fitted.lowered, tables, scoring=True)
    params, source = (
        [each.param for each in lowered.model.priors],
        Realisation.continuing(lowered, fitted.draws, 1),
    )
    draws, messages = {each.name: source.whole(each) for each in params}, announce_new_labels(lowered, params)
    (density,) = evaluate_all([row_density(lowered.model.likelihoods[0])], draws)
    exact = stats.norm.pdf(1, [3, 0], [2, 13**0.5])
    np.testing.assert_allclose(np.exp(density).mean(axis=0), exact, rtol=0.05)
    assert len(messages) == 1
    known, (y,) = {name: values[::4] for name, values in fitted.draws.items()}, fitted.model.likelihoods
    replicas = Realisation(fitted.lowered, known, COUNT // 4, 1).outcomes(y, rows_of(y))
    np.testing.assert_allclose(replicas.mean(axis=0), 2 * Z + [1, 3, 1, 2], atol=0.25)


def test_memory_does_not_grow_with_rows_times_draws(monkeypatch):
    monkeypatch.setattr("specc.threads.analysis_threads", lambda: 2)
    spec = GROUPS.replace("    determ", "      e[t]: Normal(0, tau)\n    determ").format("Normal(mu + e, 1)")
    fit, size = fit_of(model_of(spec, t=ROWS), {"b": 2, "tau": 3, "u": 0, "e": 0}), 4000
    tracemalloc.start()
    try:
        table = fit.predict({"t": {"x": np.full(size, 4.5), "g": np.arange(size) // 2}})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * size * COUNT / 2
    assert table["sd"].mean() == pytest.approx(19**0.5, rel=0.01)


@pytest.mark.parametrize("shapes", ["2, 3", "mu=0.4, kappa=5"])
def test_a_beta_binomial_is_drawn(shapes):
    spec = f"priors:\n  v: Normal(0, 1)\nlikelihoods:\n  y: BetaBinomial(n, {shapes})"
    found = fit_of(model_of(spec, t={"n": [4, 20], "y": [1, 2]}), {"v": 0}).predict(seed=1)
    truth = stats.betabinom([4, 20], 2, 3)
    assert_moments(found, truth.mean(), truth.std())


def test_a_series_of_outcomes_goes_on_from_its_last_row():
    spec = "data: {t: {key: day}}\npriors:\n  rho: Uniform(-1, 1)\nlikelihoods:\n  y: AR(rho, 2)"
    fit = fit_of(model_of(spec, t={"day": [1, 2, 3], "y": [1, 3, 8]}), {"rho": 0.5})
    assert_moments(fit.predict(seed=1), [0, 0.5, 1.5], [2 / np.sqrt(0.75), 2, 2])
    assert_moments(fit.predict({"t": {"day": [4, 5]}}, seed=1), [4, 2], [2, np.sqrt(5)])
