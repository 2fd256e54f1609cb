import numpy as np
import pytest

from specc import SpecError
from specc.executor.result import Diagnostics
from tests.fits import lowered, made_up

LINE = """
data: {rows: {}}
priors:
  a: Normal(0, 1)
deterministics:
  mu: a * x
  twice: 2 * a
likelihoods:
  y: Normal(mu, 1)
"""


def line(rows):
    return lowered(LINE, {"rows": {"x": np.arange(rows), "y": np.zeros(rows)}})


def test_deterministics_are_computed_at_each_draw():
    fitted = made_up()
    b, x = fitted.result.draws["b"][:, :, [1, 0, 2, 0, 1, 2]], np.array([1, 2, 3, 4, 5, 9])
    np.testing.assert_allclose(fitted.values("mu"), b[..., 0] + b[..., 1] * (x - x.mean()) / x.std(ddof=1))
    assert fitted.draws["b"].shape == (100, 3, 2)
    assert list(fitted.posterior) == ["sigma", "b", "mu"]


def test_a_large_deterministic_is_stored_only_if_kept():
    assert list(made_up(line(1000)).stored) == ["a", "mu", "twice"]
    assert list(made_up(line(1001), keep=("mu",)).stored) == ["a", "mu", "twice"]
    fitted = made_up(line(1001))
    assert list(fitted.stored) == ["a", "twice"]
    np.testing.assert_allclose(fitted.values("mu"), fitted.values("a")[..., None] * np.arange(1001))


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(SpecError, match="did you mean `sigma`"):
        made_up().values("sigam")


def test_a_failed_fit_carries_its_reasons():
    assert made_up().warning is None
    failed = made_up(diagnostics=Diagnostics(failures=("R-hat of `b` is 1.5",), max_r_hat=1.5))
    assert "FAILED" in failed.verdict
    assert "R-hat of `b` is 1.5." in failed.warning
