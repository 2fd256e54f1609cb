import pytest

from benchmarks.standings import fastest, our_standing, peer_standings


def run(program, ess, seconds, **more):
    figures = {"ess": ess, "sample": seconds, "whole": seconds + 1, "misses": [], "ok": True}
    return {"program": program, "status": "done"} | figures | more


def start(program, seconds, **more):
    return {"program": f"{program} start", "status": "done", "start": seconds} | more


def test_a_rate_is_the_median_over_seeds():
    rows = [run("specc", 100, 1), run("specc", 900, 3), run("specc", 4000, 2)]
    assert our_standing(rows, "sample").rate == 300


def test_each_clock_has_its_own_seconds():
    rows = [run("specc", 1200, 1), run("specc first", 1200, 1, whole=6), run("pymc diagonal", 1200, 2)]
    rows += [start("pymc first", 9, exit=1), start("pymc warm", 4)]
    clocks = ("sample", "first", "warm")
    assert [our_standing(rows, clock).rate for clock in clocks] == [1200, 200, 600]
    assert [peer_standings(rows, clock)[0].rate for clock in clocks] == [600, 100, 200]


def test_a_warm_run_that_was_not_made_is_bounded_by_the_import():
    (only,) = peer_standings([run("pymc diagonal", 1200, 2), start("pymc first", 9, **{"import": 1})], "warm")
    assert only.doubt
    assert only.rate == 400


@pytest.mark.parametrize("fault", [{"misses": ["mu is off"]}, {"ok": False}])
def test_specc_must_be_right_on_every_seed_and_a_peer_on_one(fault):
    rows = [run(program, 100, 1, **more) for program in ("specc", "stanli dense") for more in ({}, fault)]
    assert our_standing(rows, "sample").doubt
    assert not peer_standings(rows, "sample")[0].doubt


@pytest.mark.parametrize(("ess", "is_bound"), [(300, True), (100, False)])
def test_a_peer_that_did_not_converge_is_a_bound_only_if_it_might_be_the_fastest(ess, is_bound):
    rows = [run("stanli dense", ess, 1, ok=False), run("pymc diagonal", 1000, 5)]
    assert bool(fastest(peer_standings(rows, "sample")).doubt) == is_bound


def test_without_a_reference_another_tool_judges():
    rows = [
        run("specc", 4000, 1, estimates={"mu": [0, 1, 0.01]}),
        run("stanli dense", 3000, 1, estimates={"mu": [0.01, 1, 0.01]}),
        run("pymc diagonal", 500, 1, estimates={"mu": [0.5, 1, 0.05]}),
    ]
    assert not our_standing(rows, "sample").doubt
    assert [bool(each.doubt) for each in peer_standings(rows, "sample")] == [False, True]


def test_a_stopped_peer_is_granted_all_its_draws():
    rows = [{"program": "stanli dense", "status": "stopped", "sample": 20, "draws": 4000}]
    (only,) = peer_standings([*rows, start("stanli first", 5)], "first")
    assert only.doubt
    assert only.rate == 4000 / 25
