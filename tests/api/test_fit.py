import arviz
import numpy as np
import pandas as pd
import pytest
import xarray

import specc
from tests.fits import AWKWARD, GROUPS, lowered, made_up


def test_the_summary_is_summary_csv(tmp_path):
    fit = specc.Fit(made_up())
    saved = pd.read_csv(fit.save(tmp_path / "run", plots=False) / "summary.csv", index_col="variable")
    pd.testing.assert_frame_equal(fit.summary(), saved)
    pd.testing.assert_frame_equal(specc.load_fit(tmp_path / "run").summary(), saved)
    assert list(fit.summary("sigma").index) == ["sigma"]


@pytest.mark.parametrize("spec", [GROUPS, AWKWARD])
def test_to_arviz_is_the_saved_file(tmp_path, spec):
    fit = specc.Fit(made_up(lowered(spec)))
    saved, made = arviz.from_netcdf(fit.save(tmp_path / "r", plots=False) / "posterior.nc"), fit.to_arviz()
    assert type(made) is type(saved)
    for group in ("posterior", "sample_stats", "observed_data"):
        for name, values in saved[group].data_vars.items():
            xarray.testing.assert_equal(made[group][name], values)


def test_the_posterior_has_the_users_names_and_is_a_copy():
    fit = specc.Fit(made_up(lowered(AWKWARD)))
    assert list(fit.posterior.data_vars) == ["chain%var", "σ", "g", "出席", "=a/b 100%"]
    fit.posterior["σ"].values[:] = 0
    np.testing.assert_array_equal(fit.draws("σ"), made_up(lowered(AWKWARD)).result.draws["σ"])


def test_saving_numbers_the_runs_and_spares_the_one_that_was_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = specc.Fit(made_up(lowered(AWKWARD)), plots=False)
    assert [fit.save().as_posix() for _ in "12"] == ["runs/b_x_出席-001", "runs/b_x_出席-002"]
    with pytest.raises(specc.SpecError, match="is an input"):
        specc.load_fit("runs/b_x_出席-001").save("runs/b_x_出席-001", force=True)


def test_display_keeps_text_as_text():
    html = specc.Fit(made_up(lowered(AWKWARD)))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "passed its diagnostics" in html
