import numpy as np
import pytest
from scipy import stats

import specc
from specc.analysis.simulate import simulate
from specc.evaluate.density import evaluate_all, row_density
from specc.lower import lower
from tests.analysis.predictions import flat, model_of

NAN = np.nan
LINE = """
    coords: {term: [a, b]}
    priors:
      w[term]: Flat()
      s: HalfNormal(2)
    likelihoods:
      y: Normal(w["a"] + w["b"] * x, s)
"""


def line():
    return model_of(LINE, t={"x": [0, 1, 2], "y": [5, NAN, 7]})


def test_priors_and_outcomes_follow_their_distributions():
    simulation = line().simulate({"w": [1, 10]}, draws=3000, seed=1)
    s, y = flat(simulation.prior, "s"), flat(simulation.prior_predictive, "y")
    assert stats.kstest(s, stats.halfnorm(scale=2).cdf).pvalue > 0.001
    assert stats.kstest(((y - [1, 11, 21]) / s[:, None]).ravel(), "norm").pvalue > 0.001
    row = simulation.summary().loc["mean(y)"]
    assert (row["mean"], row["recorded"]) == (pytest.approx(11, abs=0.1), 6)


@pytest.mark.parametrize("at", [{"w": "1,2"}, {"w": 1, "w[b]": "2"}, {"w": {"b": 2, "a": 1}}])
def test_ways_to_fix_a_vector(at):
    assert line().simulate(at | {"s": 3}, draws=2).truth == {"w[a]": 1, "w[b]": 2, "s": 3}


@pytest.mark.parametrize(
    ("at", "words"),
    [
        ({}, "--at w=VALUE"),
        ({"w": 0, "s": -1}, "`HalfNormal` cannot give"),
        ({"w": "1,2,3"}, "given 3 values, but has 2"),
        ({"w[a]": 1}, r"but for w\[b\]"),
        ({"w[c]": 1}, "no element"),
        ({"w": "one"}, "numbers"),
        ({"w": 0, "ss": 1}, "did you mean `s`"),
    ],
)
def test_mistakes_in_fixing(at, words):
    with pytest.raises(specc.SpecError, match=words):
        line().simulate(at)


def whitened(model, at=None):
    """Twice the negative log density, less its constant, of a fake table whose sigmas are all 1."""
    simulation = simulate(model.lowered, 1, 3, at)
    again = lower(model.lowered.spec, simulation.tables(simulation.outcomes()), model.lowered.frozen)
    density = evaluate_all([row_density(again.model.likelihoods[-1])], simulation.priors())[0]
    return -2 * density.ravel() - np.log(2 * np.pi)


@pytest.mark.parametrize(
    "likelihoods",
    [
        "y: Normal(0.9 * lag(y) + a, 1)",
        "y: Normal(0.9 * before + a, 1)",
        "y: Censored(Normal(a, 1), right=x > 0)",
        "x: Normal(a, 5)\n  y: Normal(30 * standardize(x), 1)",
        "flag: Bernoulli(0.5)\n  y: Normal(30 * flag, 1)",
        "flag: Bernoulli(0.5)\n  y: Normal(30 * u[flag], 1)",
        'arm: Categorical(p)\n  y: Normal(30 * (arm == "b"), 1)',
        "log_y: Normal(a, 1)",
    ],
)
def test_fake_tables_have_the_models_own_density(likelihoods):
    rng, size = np.random.default_rng(0), 300
    table = {"x": rng.normal(size=size), "y": rng.gamma(2, size=size), "flag": np.arange(size) % 2}
    spec = (
        "data:\n  t:\n    columns: {log_y: log(y), before: lag(y)}\n"
        "priors:\n  a: Normal(5, 1)\n  u[flag]: Normal(0, 1)\n  p[arm]: Dirichlet(50)\n"
        f"likelihoods:\n  {likelihoods}"
    )
    squares = whitened(model_of(spec, t=table | {"arm": list("abc") * 100}))
    assert len(squares) >= size - 1
    assert stats.kstest(squares, stats.chi2(1).cdf).pvalue > 0.001


def test_a_gp_likelihood_is_not_conditioned_on_the_recorded_values():
    model = model_of("likelihoods:\n  y: GP(x, ExpQuad(2, 1), noise=1)", t={"x": [0, 1], "y": [50, 50]})
    y = flat(model.simulate(draws=4000, seed=1).prior_predictive, "y")
    np.testing.assert_allclose(y.T @ y / len(y), [[5, 4 * np.exp(-0.5)], [4 * np.exp(-0.5), 5]], rtol=0.12)


def test_counts_keep_their_totals():
    spec = "data:\n  t:\n    columns:\n      Y[k]: [a, b]\n"
    spec += "priors:\n  p[k]: Dirichlet(1)\nlikelihoods:\n  Y: Multinomial(p)"
    fake = model_of(spec, t={"a": [1, 30], "b": [2, 40]}).simulate(seed=1).data["t"]
    assert list(fake["simulated(Y[a])"] + fake["simulated(Y[b])"]) == [3, 70]


def test_trials_that_depend_on_the_outcome_are_checked_but_not_faked():
    model = model_of("likelihoods:\n  won: Binomial(won + lost, 0.5)", t={"won": [10], "lost": [90]})
    simulation = model.simulate(seed=1)
    assert flat(simulation.prior_predictive, "won").mean() == pytest.approx(50, abs=1)
    with pytest.raises(specc.SpecError, match="a column of its own"):
        _ = simulation.data
