"""A random spec is either refused with a message, or gives a model that can be evaluated and predicted."""

import random

import numpy as np
import pytest

from specc.errors import SpeccError
from specc.evaluate.density import log_density
from specc.evaluate.expressions import constant
from specc.ir.dims import shape_of
from specc.ir.traverse import walk
from tests.lower.helpers import lowered, predicted

NAN = np.nan
TABLES = {
    "t": {
        "x": [1, 2, 3, 5],
        "e": [1, NAN, 0, 2],
        "g": list("abab"),
        "y": [0, 1, NAN, 1],
        "z": [NAN, 2, 3, 1],
    },
    "groups": {"g": ["b", "a"], "h": [0.5, 2]},
}
ATOMS = [
    "1",
    "0",
    "-2",
    '"a"',
    "x",
    "x",
    "e",
    "g",
    "y",
    "z",
    "h",
    "k",
    "a",
    "a",
    "u",
    "b",
    "X",
    "c",
    "t",
    "R",
]
EXPRESSIONS = [
    *("{} + {}", "{} * {}", "({} / {})", "({} == {})", "({} < {})", "({} @ {})", "({} or {})", "-{}"),
    *("u[{}]", "u[g]", "h[g]", "({})[{}]", "({})[:, {}]", "[{}, {}]", "log({})", "where({}, {}, {})"),
    *("sum({})", "mean({}, t)", "sum({}, k)", "softmax({})", "cumsum({}, t)", "standardize({})", "size({})"),
    *("lag({})", "lag({})", "lag({}, k)", "lag({}, by={})", "per(groups, {})", "({} ** {})"),
]
DISTRIBUTIONS = [
    *["Normal({}, 1)"] * 8,
    *("Normal(0, {})", "Bernoulli(logit={})", "Binomial({}, 0.5)", "Categorical(logit={})", "LogDensity({})"),
    *("OrderedLogistic({}, {})", "Mixture({}, Normal({}, 1))", "Censored(Normal(0, 1), right={}, until={})"),
    *(
        "GP({}, ExpQuad(1, {}))",
        "HSGP({}, Matern32(1, 1), m=3)",
        "Spline({}, {})",
        "Horseshoe({})",
        "LKJ({})",
    ),
    *(
        "MvNormal({}, {})",
        "MvNormal({}, sigma=1, corr=R)",
        "RandomWalk({})",
        "ICAR({}, {})",
        "Multinomial({})",
    ),
    *("Truncated(Normal(0, 1), lower={})", "Categorical(logit={}, base={})", "Ordered(Normal({}, 1))"),
]
SPEC = """
data:
  t:
    missing: {missing}
    columns:
      X[k]: [x, 1]
      c: '{column}'
  groups: {{key: g}}
coords: {{k: 2}}
priors:
  a: Normal(0, 1)
  u[groups]: Normal(0, 1)
  b[k]: Normal(0, 1)
  R[k, k]: LKJ(2)
  v{dims}: '{prior}'
deterministics:
  d: '{deterministic}'
likelihoods:
  z: Normal(a * x, 1)
  {outcome}: '{likelihood}'
"""


def random_spec(rng):
    def fill(templates, depth):
        template = rng.choice(templates)
        parts = (
            fill(EXPRESSIONS, depth - 1) if depth and rng.random() < 0.6 else rng.choice(ATOMS) for _ in "abc"
        )
        return template.format(*parts)

    parts = {"column": "2 * x", "prior": "Normal(0, 1)", "deterministic": "a", "likelihood": "Normal(c, 1)"}
    varied = rng.choice(list(parts))
    parts[varied] = fill(DISTRIBUTIONS if varied in ("prior", "likelihood") else EXPRESSIONS, 2)
    dims, outcome = rng.choice(["", "[t]", "[k]", "[groups, k]"]), rng.choice("yyyygXc")
    outcome = outcome if varied == "likelihood" else "y"
    return SPEC.format(missing=rng.choice(["drop", "error"]), dims=dims, outcome=outcome, **parts)


def known_values(model):
    """The data that the log density reads. An empty `until` is no fault."""
    dists = [prior.dist for prior in model.priors] + [each.observed().dist for each in model.likelihoods]
    roots = [arg for dist in dists if dist.family != "Censored" for arg in dist.expressions()]
    return [node for node in walk(roots, lambda node: not node.is_data) if node.is_data]


def exercise(text):
    """How many stages went through: the fit, then the prediction."""
    stages = 0
    try:
        fit = lowered(text, **TABLES)
        point = {prior.name: np.full((1, *shape_of(prior.dims)), 0.5) for prior in fit.model.priors}
        assert log_density(fit.model, point).shape == (1,)
        assert all(np.isfinite(constant(node)).all() for node in known_values(fit.model))
        stages += 1
        new = predicted(fit, t={"x": [2, 4], "e": [1, 1], "g": ["a", "c"]}, groups={"g": ["c"], "h": [1]})
        assert new.fitted.keys() == {prior.name for prior in new.model.priors}
        assert all(each.observed().dims[0].size <= 2 for each in new.model.likelihoods)
        stages += 1
    except SpeccError as error:
        assert error.problems[0].message
    return stages


@pytest.mark.parametrize("seed", range(3))
def test_no_traceback(seed):
    rng = random.Random(seed)
    assert [exercise(random_spec(rng)) for _ in range(150)].count(2) > 10
