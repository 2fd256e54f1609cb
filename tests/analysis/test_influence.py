import numpy as np
import pytest
from scipy import stats

from specc.analysis.influence import MOST_ROWS, influential_rows, screened_loo
from specc.analysis.loo import loo
from tests.analysis.draws import with_draws

SLOPE = "name: m\ndata:\n  rows: {}\npriors:\n  b: Flat()\nlikelihoods:\n  y: Normal(b * x, 1)\n"


def regression(rows):
    """Exact draws, with one row of great leverage."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    x[7] = 0.5 * rows**0.5
    y = x + rng.normal(size=rows)
    y[7] += 4
    draws = rng.normal(x @ y / (x @ x), (x @ x) ** -0.5, (1, 1_000))
    return with_draws(SLOPE, {"rows": {"x": x, "y": y}}, b=draws), x, y


def test_a_short_table_gets_plain_loo():
    fitted, _, _ = regression(100)
    assert np.array_equal(screened_loo(fitted).pointwise, loo(fitted).pointwise)


def test_a_long_table_gets_the_closed_form_and_its_influential_row():
    fitted, x, y = regression(2 * MOST_ROWS)
    found, precision = screened_loo(fitted), x @ x - x**2
    truth = stats.norm.logpdf(y, x * (x @ y - x * y) / precision, np.sqrt(1 + x**2 / precision))
    assert found.elpd == pytest.approx(truth.sum(), abs=2)
    assert np.isnan(found.pareto_k).any()
    assert "approximation" in found.notes[-1]
    worst = influential_rows(fitted, found)[0]
    assert (worst.label, worst.recorded) == ("8", f"y = {y[7]:.6g}")
