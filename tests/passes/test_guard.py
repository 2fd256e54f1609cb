import numpy as np
import pytest

from specc.evaluate.density import log_density
from specc.passes.guard import guard
from tests.passes.models import SPECS, model_of, spec


@pytest.mark.parametrize(
    ("likelihood", "valid", "invalid"),
    [
        ("nil: Poisson(a)", 1, -1),
        ("nil: Bernoulli(a)", 0.5, -0.5),
        ("nil: ZeroInflated(0.2, Poisson(a))", 1, -0.1),
        ("pick: Categorical([a, 0.3, 0.2])", 0.5, 0.6),
        ("y: Mixture([a, 0.5], Normal(0, 1))", 0.5, 0.4),
        ("grade: OrderedProbit(0, [-1, a, 1])", 0, 2),
        ("y: Uniform(abs(a) - 9, 9)", 0, 20),
        ("n: Binomial(a, 0.5)", 5, 2),
        ("Y: MvNormal(0, [[2, a], [1, 2]])", 1, 0.5),
    ],
)
def test_an_invalid_argument_is_rejected(likelihood, valid, invalid):
    model = model_of(spec("a: Flat()", likelihood))
    guarded, draws = guard(model), {"a": np.array([valid, invalid], dtype=float)}
    assert {factor.guards for factor in guarded.factors} == {likelihood.partition(":")[0]}
    inside, outside = log_density(guarded, draws)
    assert inside == log_density(model, draws)[0]
    assert np.isfinite(inside) and not np.isfinite(outside)


def test_a_censored_row_may_lie_beyond_a_bound():
    model = model_of(spec("a: Flat()", "m: Censored(Uniform(0, a), left=m > 4)"))
    inside, outside = log_density(guard(model), {"a": np.array([5.0, 3.5])})
    assert inside == pytest.approx(-16 * np.log(5))
    assert outside == -np.inf


@pytest.mark.parametrize(
    "name",
    ["correlated", "gp", "mixture", "listed mixture", "ordinal", "shares", "imputed positive", "zeros"],
)
def test_what_the_supports_secure_costs_nothing(name):
    assert not guard(model_of(SPECS[name])).factors
