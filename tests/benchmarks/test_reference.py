import math

import pytest

from benchmarks.reference import Estimate, density_misses, posterior_misses


@pytest.mark.parametrize(
    ("our_error", "true_error", "allowance"),
    [(0.03, 0.04, 4.5 * 0.05), (0.0, 0.001, 0.05 * 2), (1.0, 1.0, 0.25 * 2)],
    ids=["joint error", "never tighter", "never looser"],
)
@pytest.mark.parametrize("side", [-1, 1])
def test_a_mean_matches_up_to_its_allowance(our_error, true_error, allowance, side):
    def misses(share):
        found = Estimate(10 + side * share * allowance, 2, our_error)
        return posterior_misses({"mu": found}, {"mu": Estimate(10, 2, true_error)})

    assert not misses(0.99)
    assert "mu has mean" in misses(1.01)[0]


@pytest.mark.parametrize(("sd", "matches"), [(1.59, False), (1.61, True), (2.39, True), (2.41, False)])
def test_an_sd_matches_within_a_fifth(sd, matches):
    assert (not posterior_misses({"mu": Estimate(0, sd, 0)}, {"mu": Estimate(0, 2, 0)})) == matches


@pytest.mark.parametrize("found", [{}, {"mu": Estimate(math.nan, 1, 0)}, {"mu": Estimate(0, math.nan, 0)}])
def test_what_is_absent_or_not_a_number_misses(found):
    assert posterior_misses(found, {"mu": Estimate(0, 1, 0)})


def test_densities_may_differ_by_a_constant_only():
    reference = [-10.0, -110.0, -1010.0]
    assert not density_misses([5.0, -95.00005, -995.0], reference)
    assert "point 2" in density_misses([5.0, -95.0002, -995.0], reference)[0]
    assert len(density_misses([-math.inf] * 3, reference)) == 2
