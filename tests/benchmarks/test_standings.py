import pytest

from benchmarks.standings import fastest, standings


def run(program, ess, seconds, **more):
    return {"program": program, "status": "done", "ess": ess, "whole": seconds, "misses": []} | more


def test_a_rate_is_the_median_over_seeds():
    (only,) = standings([run("specc", 100, 1), run("specc", 900, 3), run("specc", 4000, 2)], "whole")
    assert only.rate == 300


def test_a_wrong_posterior_is_never_the_fastest():
    rows = [run("stanli dense", 4000, 1, misses=["mu is off"]), run("pymc diagonal", 1000, 5)]
    assert fastest(standings(rows, "whole")).program == "pymc diagonal"


@pytest.mark.parametrize(("program", "matches"), [("specc", False), ("stanli dense", True)])
def test_only_specc_must_match_on_every_seed(program, matches):
    (only,) = standings([run(program, 100, 1), run(program, 100, 1, misses=["mu is off"])], "whole")
    assert only.matches == matches


def test_without_a_reference_another_tool_judges():
    rows = [
        run("specc", 4000, 1, estimates={"mu": [0, 1, 0.01]}),
        run("stanli dense", 3000, 1, estimates={"mu": [0.01, 1, 0.01]}),
        run("pymc diagonal", 500, 1, estimates={"mu": [0.5, 1, 0.05]}),
    ]
    assert [each.matches for each in standings(rows, "whole")] == [True, True, False]


@pytest.mark.parametrize(("gradient", "seconds"), [(0.001, 25), (0.01, 5 + 60)])
def test_a_stopped_peer_is_granted_all_its_draws(gradient, seconds):
    row = {"program": "stanli dense", "status": "stopped", "sample": 20, "whole": 25, "draws": 4000}
    (only,) = standings([row | {"gradient": gradient, "iterations_per_core": 1000}], "whole")
    assert only.bound
    assert only.rate == pytest.approx(4000 / seconds)
