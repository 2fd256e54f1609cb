import numpy as np
import pytest

from specc.errors import DataError
from specc.executor.fit import fit
from specc.executor.perfect_fit import refuse_perfect_fit
from specc.executor.settings import Settings
from tests.executor.small_models import build

X = np.arange(10.0)


def line(y, x=X, **priors):
    priors = {"a": "Normal(0, 10)", "b": "Normal(0, 10)", "s": "HalfNormal(1)"} | priors
    return build(priors, {"y": "Normal(a + b * x, s)"}, {"x": x, "y": y})


@pytest.mark.parametrize("y", [2 + 3 * X, 0.1 + X / 3, 0 * X])
def test_a_fit_without_residuals_is_refused(y):
    with pytest.raises(DataError, match="no residuals, so the posterior of `s` is improper"):
        fit(line(y), Settings(seed=1))


def test_proper_posteriors_are_not():
    refuse_perfect_fit(line(2 + 3 * X + 1e-9 * (X % 2)))
    refuse_perfect_fit(line(2 + 3 * X[:2], X[:2]))
    refuse_perfect_fit(line(2 - 3 * X, b="HalfNormal(1)"))
    for prior in ("InverseGamma(2, 1)", "Uniform(0.1, 1)", "Gamma(20, 1)"):
        refuse_perfect_fit(line(2 + 3 * X, s=prior))
