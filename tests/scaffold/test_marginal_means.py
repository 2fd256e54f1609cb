"""Predictions after correlated residuals, in a trial whose worst subjects drop out."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import specc

pytestmark = pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")

RNG, WEEKS = np.random.default_rng(0), [2, 4, 8, 12]
OWN = RNG.normal(0, 1, 60).repeat(4)
TRIAL = pd.DataFrame({"id": np.arange(240) // 4, "week": WEEKS * 60, "y": OWN + RNG.normal(0, 0.7, 240)})
TRIAL = TRIAL[(OWN < 0.3) | (TRIAL.week < 8)].assign(y=lambda d: d.y + d.week / 4)


@cache
def fit(term):
    return specc.init(TRIAL, f"y ~ week + {term}").fit(method="laplace", seed=1, quiet=True)


@pytest.mark.parametrize("term", ["unstr(week, id)", pytest.param("arma(week, id)", marks=pytest.mark.slow)])
def test_averages_and_typical_rows_are_marginal(term):
    found = fit(term)
    intercept, slope = (found.summary([name])["mean"].item() for name in ("Intercept", "b_week"))
    line = intercept + slope * np.array(WEEKS)
    np.testing.assert_allclose(found.predict(by=["week"])["mean"], line)
    for how in ({"typical": True}, {"mean": True}):
        assert found.predict(grid={"week": [12]}, **how)["mean"].item() == pytest.approx(line[-1])
    assert found.predict(expected=True).query("week == 12")["mean"].std() > 0.1


def test_a_new_subject_may_miss_visits():
    found = fit("unstr(week, id)")
    new = pd.DataFrame({"id": 99, "week": [2, 12], "y": [3.0, np.nan]})
    v = {name: np.asarray(values) for name, values in found.fitted.draws.items()}
    first, last = (v["level"] + v["b_week"] * (week - TRIAL.week.mean()) for week in (2, 12))
    expected = (last + v["cortime"][:, 0, 3] * (3 - first)).mean()
    assert found.predict({"observations": new}, expected=True)["mean"].iloc[-1] == pytest.approx(expected)


@pytest.mark.slow
def test_cosy_names_the_flag_for_marginal_means(capsys):
    found = fit("cosy(week, id)")
    with warnings.catch_warnings(record=True, action="always") as caught:
        found.predict(by=["week"])
        means = found.predict(by=["week"], without_groups=["id"])["mean"]
    said = " ".join([capsys.readouterr().err, *(str(each.message) for each in caught)])
    assert " ".join(said.split()).count("--without-groups id gives marginal means") == 1
    np.testing.assert_allclose(means, found.predict(by=["week"], var=["mu"])["mean"])


def test_an_unknown_visit_is_one_error():
    with pytest.raises(specc.DataError) as caught:
        fit("unstr(week, id)").predict(
            {"observations": pd.DataFrame({"id": 99, "week": [2, 3], "y": np.nan})}
        )
    assert [each.message for each in caught.value.problems] == [
        "`week` holds `3`, which the dim `week` lacks"
    ]


def test_notes_on_marginal_means_leave_the_recorded_outcome_out(capsys):
    model = specc.init(TRIAL.assign(arm=TRIAL.id % 2), "y ~ arm + unstr(week, id)")
    found = model.fit(method="laplace", seed=1, quiet=True)
    answers = found.predict(typical=True, by=["week"]), found.predict(contrast="arm=0,1", by=["week"])
    said = capsys.readouterr().err + str([each.attrs for each in answers])
    assert "a typical row has `arm`" in said and "marginal means" in said and "`y`" not in said
