import pytest

from specc.analysis.summary import summarise
from specc.executor.result import Diagnostics
from specc.render.text import aligned, fit_text, printable
from tests.fits import AWKWARD, lowered, made_up


def printed(fitted):
    return fit_text(fitted, summarise(fitted))


def test_a_big_model_prints_a_screenful_and_ends_with_the_verdict():
    priors = "".join(f"  a{at}[k]: Normal(0, 1)\n" for at in range(30))
    spec = f"data: {{t: {{values: {{y: [1]}}}}}}\ncoords: {{k: 100}}\npriors:\n{priors}"
    fitted = made_up(
        lowered(spec + "likelihoods:\n  y: Normal(sum(a0), 1)"),
        diagnostics=Diagnostics(failures=("The chains disagree.",)),
        retries=("Tuned for longer.",),
    )
    lines = printed(fitted).splitlines()
    assert len(lines) < 75
    assert "… 97 more of a0" in lines
    assert lines[-3:] == ["retry: Tuned for longer.", "failed: The chains disagree.", fitted.verdict]


@pytest.mark.parametrize(("centre", "scale"), [(0, 1e-8), (1, 1e-8), (1e8, 1), (0, 1e8), (-250, 7)])
def test_a_mean_is_printed_well_within_its_sd(centre, scale):
    fitted = made_up()
    sigma = fitted.result.draws["sigma"] = centre + scale * fitted.result.draws["sigma"]
    row = next(line for line in printed(fitted).splitlines() if line.startswith("sigma"))
    assert abs(float(row.split()[1]) - sigma.mean()) < 0.02 * sigma.std()


def test_labels_cannot_steer_the_terminal():
    assert "\x1b" not in printed(made_up(lowered(AWKWARD)))
    assert printable("abcdefghijklmnop", 9) == "abcd…mnop"


def test_wide_characters_line_up():
    assert aligned([["東京", "1"], ["a", "22"], ["a long aside"]]) == "東京   1\na     22\na long aside"


def test_a_spread_of_mere_rounding_is_printed_as_none():
    fitted = made_up()
    sigma = fitted.result.draws["sigma"]
    fitted.result.draws["sigma"] = 1 + 2e-16 * (sigma > sigma.mean())
    row = next(line for line in printed(fitted).splitlines() if line.startswith("sigma"))
    assert row.split()[1:3] == ["1", "0"]
