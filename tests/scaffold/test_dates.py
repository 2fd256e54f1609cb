import numpy as np
import pandas as pd
import pytest

import specc
from tests.scaffold.helpers import FRAME

DAY = pd.date_range("2024-01-01", periods=len(FRAME), freq="3D")
DATED = pd.DataFrame({"y": FRAME.y, "day": DAY.strftime("%Y-%m-%d")})
VISITS = DATED.assign(start=np.resize(["2023-01-01", "2023-06-01"], len(FRAME)))


@pytest.mark.parametrize("term", ["day", "as.numeric(day)", ".", "scale(day)", "s(day)"])
@pytest.mark.parametrize("frame", [DATED, DATED.assign(day=DAY)])
def test_a_date_has_a_slope_for_each_day(term, frame):
    text = specc.init(frame, f"y ~ {term}").text
    assert "days(day)" in text
    assert "2024-01-04" not in text


@pytest.mark.parametrize(
    ("term", "written"),
    [
        ("I(day - start)", "day - start"),
        ("I((day - start) / 7)", "(day - start) / 7"),
        ("month(day)", "month(day)"),
        ('I(day > "2024-03-01")', 'day > "2024-03-01"'),
        ("(1 | start)", "[start]"),
        ("factor(start)", "dummies(start"),
    ],
)
def test_other_uses_of_dates_stay_as_written(term, written):
    text = specc.init(VISITS, f"y ~ {term}").text
    assert written in text
    assert "days(" not in text


def test_a_weekday_says_how_to_become_a_factor():
    with pytest.raises(specc.SpecError, match="add a column"):
        specc.init(DATED, "y ~ factor(weekday(day))")
    for term, is_noted in [
        ("weekday(day)", True),
        ("year(day)", False),
        ("sin(hour(day) + month(day))", False),
    ]:
        notes = specc.init(DATED, f"y ~ {term}").draft.messages
        assert any("one slope" in note for note in notes) == is_noted


def test_the_note_on_a_category_named_na_says_how_to_keep_it():
    frame = FRAME.assign(region=pd.Categorical(np.resize(["NA", "EU", "APAC"], len(FRAME))))
    notes = specc.init(frame, "y ~ region").draft.messages
    assert any("the text `NA`" in note and "`na: []`" in note for note in notes)
    assert "drop" not in specc.init(frame, "y ~ region", table={"na": []}).text
