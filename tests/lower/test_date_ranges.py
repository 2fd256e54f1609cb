import numpy as np
import pandas as pd
import pytest

from specc.analysis.predictive.grids import axis_of
from specc.errors import SpecError
from tests.lower.helpers import lowered

WALK = """data: {d: {file: d.csv}}
priors:
  f[day]: RandomWalk(1, Normal(0, 1))
likelihoods:
  y: Normal(f[day], 1)"""
GAPPED = {"day": ["2024-02-27", "2024-02-28", "2024-03-01"], "y": [1, 2, 3]}


def days(first, last, **options):
    return list(pd.date_range(first, last, **options).strftime("%Y-%m-%d"))


@pytest.mark.parametrize("text", ["2024-01-31..2028-01-01", "2024-01-31 .. 2028-01-01"])
def test_a_range_of_dates_holds_every_day(text):
    (prior,) = lowered(f"coords: {{day: {text}}}\n{WALK}", d=GAPPED).model.priors
    assert list(prior.dims[0].labels) == days("2024-01-31", "2028-01-01")


@pytest.mark.parametrize(
    "text", ["2024-03-01..2024-02-01", "2023-02-29..2024-03-01", "2024-01..2030-01", "1..2024-01-01"]
)
def test_other_ranges_of_times_are_not_subtractions(text):
    with pytest.raises(SpecError, match="not a range of days"):
        lowered(f"coords: {{day: {text}}}\n{WALK}", d=GAPPED)


def test_the_error_for_a_missing_day_names_both_routes():
    with pytest.raises(SpecError, match=r"outcome is empty.*`day: 2024-02-27\.\.2024-03-01`"):
        lowered(WALK, d=GAPPED)


def test_a_grid_runs_over_days():
    assert np.array_equal(axis_of("d", "2024-02-27..2024-03-02").cells(), days("2024-02-27", "2024-03-02"))
    thirds = days("2024-01-01", "2025-01-01", periods=4)
    assert np.array_equal(axis_of("d", "2024-01-01:2025-01-01:4").cells(), thirds)
    assert axis_of("d", "2024-01-01 10:30:00").distinct == ("2024-01-01 10:30:00",)
    for text in ("2024-01-02..2024-01-01", "2024-01-01:2024-01-02:3", "2024-01-01:2024-01-02"):
        with pytest.raises(SpecError, match="no grid"):
            axis_of("d", text)
