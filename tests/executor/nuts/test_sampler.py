"""nutpie's extension module, as the sampler drives it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from specc.backends.base import Kernel
from specc.executor.nuts.normality import LONG_STEP
from specc.executor.nuts.sampler import Plan, run_nuts
from specc.private import nutpie_has_exact_normal
from specc.storage import is_mapped
from tests.executor.densities import Plain, undefined

PLAN = Plan(chains=2, draws=1500, tune=200, target_accept=0.8)
EXACT = LONG_STEP if nutpie_has_exact_normal() else None


class Gaussian:
    size, callback = 2, Kernel.callback

    def __call__(self, point):
        return -0.5 * float(np.sum((point - [1, -3]) ** 2)), np.array([1.0, -3.0]) - point


def sample(plan=PLAN, report=lambda done: None):
    return run_nuts(Gaussian(), plan, 1, 1, lambda seed: np.full(2, 0.1), report)[:2]


@pytest.mark.parametrize("options", [{}, {"low_rank": True}, {"thin": 2}, {"normal_step": EXACT}])
def test_draws_follow_the_density(options):
    points, statistics = sample(replace(PLAN, **options))
    assert stats.kstest(points[..., 1].ravel(), stats.norm(-3).cdf).statistic < 0.05
    assert statistics["lp"] == pytest.approx(-0.5 * ((points - [1, -3]) ** 2).sum(axis=2))


@pytest.mark.parametrize("cores", [1, 3])
def test_points_that_are_stored_as_they_come_are_those_that_nutpie_keeps(monkeypatch, cores):
    plan = replace(PLAN, chains=5, draws=20, tune=30, thin=3)
    expected, _ = sample(plan)
    monkeypatch.setattr("specc.storage.MOST_IN_MEMORY", 100)
    monkeypatch.setattr("specc.storage.PIECE", 500)
    monkeypatch.setattr("specc.executor.nuts.sampler.count", lambda: iter([3, 0, 4, 1, 2]))
    points, *_ = run_nuts(Gaussian(), plan, 1, cores, lambda seed: np.full(2, 0.1), lambda done: None)
    assert is_mapped(points) and (points == expected).all()


class LogGamma:
    size, callback = 1, Kernel.callback

    def __call__(self, point):
        return float(2 * point[0] - np.exp(point[0])), 2 - np.exp(point)


@pytest.mark.parametrize(("kernel", "truth"), [(Gaussian(), stats.norm(1)), (LogGamma(), stats.loggamma(2))])
def test_exact_normal_steps_reach_the_tails_of_any_density(kernel, truth):
    plan = Plan(chains=2, draws=10_000, tune=200, target_accept=0.85, normal_step=EXACT)
    points, *_ = run_nuts(kernel, plan, 1, 1, lambda seed: np.full(kernel.size, 0.1), lambda done: None)
    assert stats.kstest(points[..., 0].ravel(), truth.cdf).statistic < 0.02
    assert points[..., 0].std() == pytest.approx(truth.std(), rel=0.04)


@pytest.mark.skipif(not EXACT, reason="this nutpie has just the leapfrog")
def test_exact_normal_steps_take_three_gradients_a_draw():
    _, statistics = sample(replace(PLAN, normal_step=EXACT))
    assert statistics["n_steps"].mean() < 3.1


def test_a_flat_coordinate_does_not_freeze_the_others():
    def density(x):
        return (-(x[1] ** 2) / 2, np.array([0, -x[1]])) if abs(x[0]) < 1 else undefined(x)

    plan = replace(PLAN, draws=400, max_depth=6)
    points, *_ = run_nuts(Plain(density, 2), plan, 1, 1, lambda seed: np.full(2, 0.5), lambda done: None)
    assert points.std(axis=(0, 1)) == pytest.approx([3**-0.5, 1], rel=0.5)


@pytest.mark.parametrize("most_in_memory", [10**9, 10**6])
def test_an_interruption_gives_no_short_trace(monkeypatch, most_in_memory):
    monkeypatch.setattr("specc.storage.MOST_IN_MEMORY", most_in_memory)

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sample(replace(PLAN, draws=10**6), interrupt)
