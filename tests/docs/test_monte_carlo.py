"""The check of shown numbers can fail, and the tutorial's prose agrees with its tables."""

import re

import pytest

from tests.docs import monte_carlo, pages

OUTPUT = """\
growth: 69 parameters
         mean     sd  hdi_2.5%  hdi_97.5%  mcse_mean  ess_bulk  ess_tail  r_hat  median
b[1, a] 2.644  0.200     2.242      3.021     0.0023      7550      2500  1.002   2.647
model     score    se  max k  refits
growth  -370.95  9.81   0.88       7
The fit passed its diagnostics (largest R-hat 1.004).
"""


def disagreements(old, new):
    assert old in OUTPUT
    return monte_carlo.disagreements(OUTPUT.replace(old, new).splitlines(), OUTPUT)


@pytest.mark.parametrize(
    ("old", "new"),
    [("2.644", "2.655"), ("3.021", "3.060"), ("7550", "4000"), ("0.88", "0.61"), ("1.004", "1.001")],
)
def test_monte_carlo_error_and_diagnostics_may_differ(old, new):
    assert disagreements(old, new) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2.644", "2.674"),
        ("0.200", "0.230"),
        ("3.021", "3.171"),
        ("2.647", "2.607"),
        ("-370.95", "-374.95"),
        ("69", "70"),
        ("b[1, a]", "b[2, a]"),
    ],
)
def test_anything_more_is_found(old, new):
    assert len(disagreements(old, new)) == 1


def test_the_tutorial_quotes_its_own_tables():
    text = (pages.ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    rows = dict(filter(None, monte_carlo.rows(text.splitlines())))
    loss = rows["parallel"]
    quoted = {
        r"gains ([\d.]+) a week": float(rows["b_week"]["mean"]),
        r"with an sd of ([\d.]+),": float(rows["sd_plant[week]"]["mean"]),
        r"worse by (\d+) standard errors": -float(loss["difference"]) / float(loss["difference_se"]),
    }
    for pattern, value in quoted.items():
        number = re.search(pattern, " ".join(text.split()))[1]
        assert float(number) == pytest.approx(value, abs=monte_carlo.last_digit(number) / 2)
