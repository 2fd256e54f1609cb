import numpy as np
import pytest
from scipy.stats import chi2

import specc
from specc.executor.nuts.diagnostics import _apart, diagnose, r_hat_limit

MODEL = specc.load(
    {"coords": {"site": ["north", "south"]}, "priors": {"s": "HalfNormal(1)", "u[site]": "Normal(0, s)"}}
).lowered.model


def verdict(spoil=lambda draws, stats: None):
    rng = np.random.default_rng(0)
    draws = {"s": np.abs(rng.normal(size=(4, 1000))), "u": rng.normal(size=(4, 1000, 2))}
    stats = {"diverging": np.zeros((4, 1000), dtype=bool), "energy": rng.normal(size=(4, 1000))}
    spoil(draws, stats)
    return diagnose(MODEL, draws, stats)[0]


def test_independent_draws_pass():
    assert verdict().ok


def test_a_chain_apart_names_the_element():
    def spoil(draws, stats):
        draws["u"][0, :, 1] += 1

    assert "R-hat" in (failure := verdict(spoil).failures[0]) and "`u[south]`" in failure


def test_sticky_draws_fail_on_their_effective_number():
    def spoil(draws, stats):
        draws["s"][:] = np.repeat(draws["s"][:, :50], 20, axis=1)

    assert any("ESS" in each and "`s`" in each for each in verdict(spoil).failures)


def test_energy_that_wanders_fails():
    def spoil(draws, stats):
        stats["energy"] = stats["energy"].cumsum(axis=1)

    assert "E-BFMI" in verdict(spoil).failures[0]


@pytest.mark.parametrize(("count", "ok"), [(4, True), (5, False)])
def test_every_divergence_is_reported_and_over_a_thousandth_fail(count, ok):
    def spoil(draws, stats):
        stats["diverging"].ravel()[np.argsort(draws["s"], axis=None)[:count]] = True

    found = verdict(spoil)
    assert found.ok is ok
    assert (*found.failures, *found.remarks)[0].startswith(f"{count} of 4,000 draws diverged")
    assert ok or "where `s` is small" in found.failures[0]


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_variable_that_never_moves_fails(value):
    def spoil(draws, stats):
        draws["s"][:] = value

    assert not verdict(spoil).ok


@pytest.mark.parametrize("elements", [1_000, 10_000, 100_000, 1_000_000])
def test_the_limit_on_r_hat_allows_for_the_largest_of_many(elements):
    """Eight half chains of 500 draws: the variance of their means is a chi-square."""

    def chance_of_failing(ess):
        between = r_hat_limit(elements) ** 2 - 499 / 500
        return 1 - chi2.cdf(7 * between * ess / 8, 7) ** elements

    assert chance_of_failing(1_000) < 0.02 and chance_of_failing(400) > 0.99


def test_a_narrow_miss_never_reads_as_its_limit():
    assert _apart(399.7, 400, 0) == ("399", "400")
    assert _apart(1.0112, 1.01095, 3) == ("1.012", "1.011")
    assert _apart(1.0363, 1.012, 3) == ("1.036", "1.012")
