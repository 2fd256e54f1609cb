import arviz
import numpy as np
import pytest

from specc.analysis.summary import summarise
from specc.executor.settings import Settings
from specc.stats.intervals import estimates
from tests.fits import made_up


def test_rows_are_named_by_label_in_the_specs_order():
    names = summarise(made_up()).names
    assert names[:4] == ["sigma", "b[a, intercept]", "b[a, slope]", "b[b, intercept]"]
    assert names[-1] == "mu[6]"


def test_a_row_agrees_with_arviz():
    fitted = made_up(chains=4, draws=200)
    row = next(each for each in summarise(fitted).records() if each["variable"] == "b[c, intercept]")
    draws = fitted.result.draws["b"][:, :, 2, 0]
    dataset = arviz.convert_to_dataset({"x": draws})
    assert (row["mean"], row["sd"]) == pytest.approx((draws.mean(), draws.std(ddof=1)))
    assert [row["hdi_2.5%"], row["hdi_97.5%"]] == pytest.approx(arviz.hdi(dataset, 0.95)["x"].values)
    assert row["r_hat"] == pytest.approx(float(arviz.rhat(dataset)["x"]))
    assert row["ess_bulk"] == pytest.approx(float(arviz.ess(dataset)["x"]))


def test_a_constant_is_exact():
    found = estimates(np.full((4, 1000), 0.1))
    assert (found["mean"], found["sd"]) == (0.1, 0)


def test_a_mode_has_only_its_value():
    fitted = made_up(chains=1, draws=1, settings=Settings(method="map"))
    _, mean, *others = next(summarise(fitted).rows())
    assert mean == fitted.draws["sigma"][0]
    assert np.isnan(others).all()


def test_an_approximation_claims_no_convergence():
    columns = summarise(made_up(settings=Settings(method="svi"))).columns
    assert np.isnan(columns["r_hat"]).all()
    np.testing.assert_allclose(columns["mcse_mean"], columns["sd"] / 10)


@pytest.mark.parametrize("method", ["nuts", "svi"])
def test_a_long_variable_is_summed_up_in_runs_to_the_same_figures(method, monkeypatch):
    fitted = made_up(settings=Settings(method=method))
    whole = summarise(fitted).columns
    monkeypatch.setattr("specc.stats.elements._BLOCK", 4 * fitted.count)
    for key, values in summarise(fitted).columns.items():
        np.testing.assert_allclose(values, whole[key], rtol=1e-12)
