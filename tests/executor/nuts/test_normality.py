from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from specc.executor.nuts import normality
from specc.executor.nuts.normality import SHORT_STEP, suited
from specc.executor.nuts.sampler import Plan, run_nuts
from specc.private import nutpie_has_exact_normal
from specc.stats.convergence import convergence
from tests.executor.densities import Plain, normal, undefined


def long_tailed(x):
    """Normal within 1.5 sds, and flat from there on to the left."""
    inside = np.maximum(x, -1.5)
    return -inside @ inside / 2, -inside * (x > -1.5)


def with_last(log_density, gradient):
    """Standard normals, but for the last coordinate."""
    return lambda x: (log_density(x[-1]) - x[:-1] @ x[:-1] / 2, np.r_[-x[:-1], gradient(x[-1])])


STUDENT = with_last(lambda t: -2 * np.log1p(t**2 / 4), lambda t: -4 * t / (4 + t**2))
LOG_HALF_NORMAL = with_last(
    lambda t: t / 2**0.5 - np.exp(2**0.5 * t) / 2, lambda t: -np.expm1(2**0.5 * t) / 2**0.5
)
SCALES = np.geomspace(0.01, 100, 20)


PLAN = Plan(chains=4, draws=1000, tune=200, target_accept=0.8, max_depth=6)
with_exact_steps = pytest.mark.skipif(
    not nutpie_has_exact_normal(), reason="this nutpie has just the leapfrog"
)


def log_gamma(shape):
    """Of the log of a Gamma variable, in units of its sd."""
    sd = shape**-0.5
    return with_last(lambda t: shape * (sd * t - np.exp(sd * t)), lambda t: -np.expm1(sd * t) / sd)


def plan_for(density, scales, plan=PLAN):
    return suited(plan, density, np.zeros_like(scales), scales)


@pytest.mark.parametrize(
    ("density", "scales", "depth", "step"),
    [
        (normal(0, np.diag(SCALES**-2)), SCALES, 1, 1.5),
        (log_gamma(1000), np.ones(2), 1, 1.5),
        (log_gamma(8), np.ones(3), 2, None),
        (log_gamma(8), np.ones(20), 2, 0.9),
        (long_tailed, np.ones(20), 6, None),
        (undefined, np.ones(20), 6, None),
        (STUDENT, np.ones(20), 6, None),
        (STUDENT, np.ones(2000), 6, None),
        (LOG_HALF_NORMAL, np.ones(2000), 6, SHORT_STEP),
    ],
)
def test_static_trajectories_and_long_exact_steps_need_light_tails(monkeypatch, density, scales, depth, step):
    monkeypatch.setattr(normality, "nutpie_has_exact_normal", lambda: True)
    plan = plan_for(density, scales)
    assert (plan.max_depth, plan.normal_step, plan.is_static) == (depth, step, depth < 6)


@pytest.mark.parametrize(
    ("size", "correlation", "expected"), [(2, 0.5, True), (2, 0.05, False), (40, 0.1, False)]
)
def test_a_low_rank_mass_matrix_is_for_correlations_that_are_worth_learning(size, correlation, expected):
    precision = np.linalg.inv(correlation + (1 - correlation) * np.eye(size))
    assert plan_for(normal(0, precision), np.diag(precision) ** -0.5).low_rank is expected


def test_a_higher_target_acceptance_keeps_nuts():
    assert not plan_for(normal(0, np.eye(2)), np.ones(2), replace(PLAN, target_accept=0.95)).is_static


def sampled(density, size, plan):
    return run_nuts(Plain(density, size), plan, 1, 1, lambda seed: np.full(size, 0.5), lambda done: None)


@pytest.mark.parametrize(("shape", "size"), [(8, 3), (8, 8), (100, 3)])
def test_static_trajectories_get_both_tails_of_a_skewed_target_right(shape, size):
    plan = plan_for(log_gamma(shape), np.ones(size), replace(PLAN, chains=2, draws=2500))
    points, found, _ = sampled(log_gamma(shape), size, plan)
    shares = stats.gamma.cdf(shape * np.exp(points[..., -1] * shape**-0.5), shape)
    assert plan.is_static and not found["reached_max_treedepth"].any()
    assert [(shares < 0.02).mean(), (shares > 0.98).mean()] == pytest.approx([0.02, 0.02], abs=0.008)


@with_exact_steps
def test_one_gradient_gives_a_nearly_independent_draw_of_a_correlated_normal():
    covariance = np.array([[1, 0.8], [0.8, 1]])
    density = normal(0, np.linalg.inv(covariance))
    points, found, _ = sampled(density, 2, plan_for(density, np.full(2, 0.6)))
    assert (found["n_steps"] == 1).all() and convergence(points)["ess_tail"].min() > 3200
    assert np.cov(points.reshape(-1, 2).T) == pytest.approx(covariance, abs=0.07)


@with_exact_steps
def test_many_parameters_gain_from_exact_steps_although_one_is_not_normal():
    plan = replace(PLAN, chains=1, draws=200)
    exact, leapfrog = (
        sampled(log_gamma(2), 500, each)[1]["n_steps"].mean()
        for each in (plan_for(log_gamma(2), np.ones(500), plan), plan)
    )
    assert exact < 0.75 * leapfrog
