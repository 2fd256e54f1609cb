"""Each of these ends in bounded time, right or flagged with its cause."""

import numpy as np
import pytest
from scipy import stats

import specc

RNG = np.random.default_rng(0)
X = np.linspace(-1, 1, 20)


def model(priors, likelihoods=None, coords=None, **columns):
    spec = {"priors": priors}
    if likelihoods:
        spec |= {"data": {"rows": {"dim": "row"}}, "likelihoods": likelihoods}
    return specc.load(
        spec | ({"coords": coords} if coords else {}), data={"rows": columns} if columns else None
    )


def flagged(failing):
    with pytest.warns(specc.DiagnosticsWarning):
        found = failing.fit(seed=1).diagnostics
    assert not found.ok
    return " ".join([*found.failures, *found.remarks])


@pytest.mark.slow
def test_neals_funnel_is_sampled_to_its_neck():
    funnel = model({"v": "Normal(0, 3)", "x[k]": "Normal(0, exp(v / 2))"}, coords={"k": 9})
    fit = funnel.fit(seed=1)
    assert fit.diagnostics.ok
    assert stats.kstest(fit.fitted.values("v").ravel(), stats.norm(0, 3).cdf).statistic < 0.04


@pytest.mark.slow
def test_separation_under_flat_priors_names_the_prior():
    words = flagged(model({"a": "Flat()", "b": "Flat()"}, {"y": "Bernoulli(logit=a + b * x)"}, x=X, y=X > 0))
    assert "is improper" in words and "`b`" in words


@pytest.mark.slow
@pytest.mark.parametrize("mean", ["a + b", "a * x + b * (0.7 * x)", "a * 0 + b"])
def test_an_improper_posterior_names_the_priors(mean):
    words = flagged(model({"a": "Flat()", "b": "Flat()"}, {"y": f"Normal({mean}, 1)"}, x=X + 3, y=X))
    assert "improper" in words and "`a`" in words


@pytest.mark.slow
def test_a_scale_that_the_data_cannot_bound_is_flagged():
    words = flagged(model({"a": "Flat()", "sigma": "HalfFlat()"}, {"y": "Normal(a, sigma)"}, y=[1.0]))
    assert "is improper" in words


@pytest.mark.slow
def test_swapped_labels_point_to_ordered():
    y = np.concatenate([RNG.normal(-3, 1, 60), RNG.normal(3, 1, 60)])
    mixture = model(
        {"mu[k]": "Normal(0, 5)", "w[k]": "Dirichlet(2)"}, {"y": "Mixture(w, Normal(mu, 1))"}, {"k": 2}, y=y
    )
    assert "`Ordered`" in flagged(mixture)


@pytest.mark.parametrize("seed", range(4))
def test_both_signs_of_a_root_get_half_of_the_draws(seed):
    fit = model({"a": "Normal(0, 10)"}, {"y": "Normal(a ** 2, 0.1)"}, y=25 + X / 10).fit(seed=seed)
    assert fit.diagnostics.ok
    assert (fit.fitted.values("a") > 0).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e8, 1e-8), (1e-8, 1e8), (1e8, 1e8)])
@pytest.mark.parametrize("tune", [200, None], ids=["NUTS", "exact"])
def test_a_regression_in_extreme_units_matches_least_squares(x_unit, y_unit, tune):
    x, y = x_unit * (X + 100), y_unit * (3 + 2 * X + np.random.default_rng(1).normal(size=20))
    priors = {"a": "Flat()", "b": "Flat()", "sigma": "HalfFlat()"}
    fit = model(priors, {"y": "Normal(a + b * x, sigma)"}, x=x, y=y).fit(seed=1, tune=tune)

    line = stats.linregress(x, y)
    # Under these priors the slope is Student's t with n - 3 degrees of freedom.
    exact = stats.t(17, line.slope, line.stderr * (18 / 17) ** 0.5)
    assert fit.diagnostics.ok
    assert stats.kstest(fit.fitted.values("b").ravel(), exact.cdf).statistic < 0.04


def bounded_above(prior, y):
    return model({"top": prior}, {"y": "Uniform(0, top)"}, y=y)


@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
def test_other_starts_are_tried_where_the_first_is_impossible():
    fit = bounded_above("HalfNormal(1e5)", 1e4 * np.linspace(0.1, 1, 10)).fit(seed=1, draws=500)
    assert fit.fitted.values("top").min() >= 1e4


@pytest.mark.slow
def test_init_gives_the_start_that_no_search_finds():
    counts = {"y": "Poisson(at - 5000)"}
    with pytest.raises(specc.SpecError, match=r"no starting point.*`y"):
        model({"at": "Flat()"}, counts, y=[30, 50]).fit(seed=1)
    fit = model({"at": {"dist": "Flat()", "init": 5001}}, counts, y=[30, 50]).fit(seed=1)
    assert stats.kstest(fit.fitted.values("at").ravel(), stats.gamma(81, 5000, 1 / 2).cdf).statistic < 0.05
