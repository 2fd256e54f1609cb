import numpy as np
import pytest
from scipy import stats

from specc.analysis.replicates import TABLES, replicates
from specc.errors import SpecError
from tests.analysis.draws import with_draws

RNG = np.random.default_rng(0)


def checked(likelihood, columns, mu=0.0):
    spec = f"name: m\ndata:\n  rows: {{}}\npriors:\n  mu: Normal(0, 1)\nlikelihoods:\n  y: {likelihood}\n"
    fitted = with_draws(spec, {"rows": columns}, mu=np.full((2, 100), mu))
    (check,) = replicates(fitted, fitted.model.likelihoods[0], seed=1)
    return check


@pytest.mark.parametrize(
    ("likelihood", "values", "kind"),
    [
        ("Normal(mu, 1)", [0, 1, 1], "continuous"),
        ("Poisson(exp(mu))", [0, 1, 1], "counts"),
        ("Bernoulli(logit=mu)", [0, 1, 1], "binary"),
        ("OrderedLogistic(mu, [-1, 1])", [1, 2, 3], "categories"),
        ("Censored(Normal(mu, 1), right=y > 1)", [0, 1, 2], "censored"),
    ],
)
def test_each_likelihood_gets_its_kind_of_check(likelihood, values, kind):
    check = checked(likelihood, {"y": values})
    assert (check.kind, check.draws.shape) == (kind, (TABLES, 3))


def test_extra_zeros_lie_outside_the_simulations():
    y = RNG.poisson(np.e, 500) * (RNG.random(500) < 0.7)
    zeros = checked("Poisson(exp(mu))", {"y": y}, mu=1.0).statistics()[-1]
    assert zeros["mean"] == pytest.approx(stats.poisson.pmf(0, np.e), abs=0.005)
    assert zeros["recorded"] == (y == 0).mean() > zeros["hdi_97.5%"]


@pytest.mark.parametrize("side", ["left", "right", "until"])
def test_censored_rows_fall_evenly_only_under_the_right_model(side):
    true = RNG.normal(size=1_000)
    y = {"left": np.maximum(true, 0), "right": np.minimum(true, 0), "until": np.floor(true)}[side]
    likelihood = f"Censored(Normal(mu, 1), {side}=c)"
    columns = {"y": y, "c": y + 1 if side == "until" else (y == 0) * 1}
    assert stats.chisquare(checked(likelihood, columns).tenths(0)).pvalue > 0.001
    assert not checked(likelihood, columns, mu=0.5).is_even(0)


def test_rows_count_by_their_weights():
    check = checked("\n    dist: Normal(mu, 1)\n    weights: w", {"y": [1, 2, 3], "w": [3, 1, 0]})
    assert check.recorded.mean() == pytest.approx(1.25)


def test_a_long_table_is_sampled_without_its_empty_rows():
    y = np.where(np.arange(30_000) % 2, np.nan, RNG.normal(size=30_000))
    check = checked("Normal(mu, 1)", {"y": y})
    assert (check.draws.shape[1], check.rows) == (5_000, 15_000)


def test_a_log_density_is_refused():
    with pytest.raises(SpecError, match="no random draws"):
        checked("LogDensity(-(y - mu) ** 2)", {"y": [1, 2]})
