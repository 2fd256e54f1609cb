"""Runs that earlier releases wrote, which every release must open whole. Never write one anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import specc
from specc.evaluate.density import log_density
from specc.runs import layout

RUN = Path(__file__).with_name("format-1")
AGE_MEAN, AGE_SD = 15.5, 4.760952285695233


@pytest.fixture(scope="module")
def fit():
    return specc.load_fit(RUN)


@pytest.fixture(scope="module")
def draws():
    return xr.load_dataset(RUN / "posterior.nc", group="posterior", engine="h5netcdf")


def expected_height(draws, bed, age, lit):
    slope = draws["b%2Fage"] * (age - AGE_MEAN) / AGE_SD
    return draws["a"] + draws["u"].sel(bed=bed) + slope + draws["b_light"] * lit


def test_each_format_has_a_stored_run():
    assert all(RUN.with_name(f"format-{number + 1}").is_dir() for number in range(layout.FORMAT))


def test_the_record_is_replayed(fit):
    record = json.loads((RUN / "run.json").read_bytes())
    # A value that is sought under another name would be recomputed in silence.
    assert fit.fitted.lowered.frozen.to_json() == record["frozen"]
    assert fit.fitted.spec.constants["spread"].value == 3
    assert (fit.diagnostics.ok, fit.settings.seed, fit.fitted.shape) == (True, 1, (2, 200))


def test_the_summary_is_the_stored_one(fit):
    stored = pd.read_csv(RUN / "summary.csv", index_col="variable")
    pd.testing.assert_frame_equal(fit.summary()[stored.columns], stored, rtol=1e-6)


def test_it_predicts_with_the_fitted_scale_map_and_groups(fit, draws):
    new = pd.DataFrame(
        {"bed": ["Süd", "007", "P3"], "age": [30, 5, AGE_MEAN], "light": ["half", "sun", "shade"]}
    )
    means = fit.predict({"seed trays": new}, expected=True, seed=1)["mean"]
    known = [expected_height(draws, "Süd", 30, 0.4).mean(), expected_height(draws, "007", 5, 1).mean()]
    np.testing.assert_allclose(means[:2], known, rtol=1e-9)
    assert means[2] == pytest.approx(float(draws["a"].mean()), abs=0.25)


@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
def test_loo_is_the_stored_one(fit, draws):
    pointwise = fit.to_arviz(log_likelihood=True)["log_likelihood"]["h%2Fcm"]
    first = stats.norm.logpdf(3.9, expected_height(draws, "P10", 12, 0), draws["σ"])
    np.testing.assert_allclose(pointwise[..., 0], first, rtol=1e-9)
    found = fit.loo(no_refit=True)
    assert (found.elpd, found.se, found.p) == pytest.approx((-4.0054236, 2.2217639, 5.0429778), rel=1e-6)


def test_it_can_be_saved_again_and_replaced(fit, tmp_path):
    copy = shutil.copytree(RUN, tmp_path / "copy")
    assert specc.load_fit(fit.save(copy, force=True, plots=False)).posterior.equals(fit.posterior)


@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
def test_format_2_keeps_its_basis_its_order_and_its_classes():
    folder = RUN.with_name("format-2")
    fit, record = specc.load_fit(folder), json.loads((folder / "run.json").read_bytes())
    assert fit.fitted.lowered.frozen.to_json() == record["frozen"]
    first = {name: values[:2] for name, values in fit.fitted.draws.items()}
    np.testing.assert_allclose(
        log_density(fit.fitted.model, first), [-65.79222678972181, -68.86226052231636], rtol=1e-10
    )
    new = pd.DataFrame({"day": ["2024-03-13"], "x": [5.0], "w": [0.5]})
    assert fit.predict(new, var="y", expected=True)["mean"].item() == pytest.approx(0.5183623709992822)


def test_format_2_keeps_its_doses_its_recurrence_and_its_hidden_classes():
    folder = RUN.with_name("format-2-additions")
    fit, stored = specc.load_fit(folder), pd.read_csv(folder / "summary.csv", index_col="variable")
    pd.testing.assert_frame_equal(fit.summary()[stored.columns], stored, rtol=1e-6)

    draws = xr.load_dataset(folder / "posterior.nc", group="posterior", engine="h5netcdf")
    rate, relief = np.exp(draws["log_rate"].sel(patient="P1")), 0
    for hours in (0, 2, 6, 12, 18):  # P1 was given 100 mg at 0 hours and 50 mg at 6
        blood = 100 * np.exp(-rate * hours) + (hours >= 6) * 50 * np.exp(-rate * (hours - 6))
        relief = blood / (blood + 50) + draws["decay"] * relief
    later = pd.DataFrame({"patient": ["P1"], "hours": [18]})
    for outcome, expected in {
        "pain": 5.5 - 1.5 * relief,
        "event": 0.05 + 0.4 * draws["prone"].sel(patient="P1"),
    }.items():
        found = fit.predict(later, var=outcome, expected=True)["mean"].item()
        assert found == pytest.approx(float(expected.mean()), rel=1e-6)
