"""Draws of new elements given fitted ones, against the conditional distributions in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from specc import catalog
from specc.errors import SpecError
from specc.evaluate.expressions import Evaluator
from specc.ir.nodes import Param
from tests.catalog.table import (
    AR,
    BY_CORR,
    BY_COV,
    COV,
    GAMMA,
    MEAN,
    NORMAL,
    POISSON,
    THREE,
    TWO,
    WALK,
    D,
    vector,
)

DRAWS = 20_000
VALUES = np.array([2.0, -1.0, 0.5])


def extend(dist, known, dims=(THREE,), **draws):
    sampler = Evaluator(draws).sampler(np.random.default_rng(3), DRAWS)
    known = np.array(known, dtype=bool)
    return catalog.entry_of(dist).extend(dist, dims, known, np.where(known, VALUES, np.nan), sampler)


def conditional(mean, cov, known):
    known = np.array(known, dtype=bool)
    gain = cov[:, known] @ np.linalg.inv(cov[np.ix_(known, known)])
    return mean + gain @ (VALUES - mean)[known], cov - gain @ cov[known]


def check(draws, mean, cov):
    assert_allclose(draws.mean(axis=0), mean, atol=0.06)
    assert_allclose(np.cov(draws.T), cov, rtol=0.05, atol=0.08)


@pytest.mark.parametrize("known", [(1, 0, 0), (1, 1, 0), (1, 0, 1), (0, 1, 0), (0, 0, 1), (1, 1, 1)])
@pytest.mark.parametrize(
    ("dist", "mean", "cov"),
    [(D("MvNormal", over=THREE, **BY_COV), MEAN, COV), (D("MvNormal", over=THREE, **BY_CORR), MEAN, COV), AR],
)
def test_gaussian_vectors(dist, mean, cov, known):
    draws = extend(dist, known)
    assert (draws == VALUES)[:, np.flatnonzero(known)].all()
    check(draws, *conditional(mean, cov, known))


@pytest.mark.parametrize("known", [(1, 0, 0), (1, 0, 1), (0, 1, 0)])
def test_a_walk_goes_on_in_both_directions(known):
    walk = D("RandomWalk", D("Flat"), sigma=0.5, over=THREE)
    check(extend(walk, known), *conditional(np.zeros(3), WALK[2] + 1e6, known))


@pytest.mark.parametrize(("dist", "mean", "cov"), [(D("MvNormal", over=THREE, **BY_COV), MEAN, COV), WALK])
def test_a_new_group_beside_a_partly_known_one(dist, mean, cov):
    draws = extend(dist, [(1, 1, 0), (0, 0, 0)], (TWO, THREE))
    check(draws[:, 0], *conditional(mean, cov, (1, 1, 0)))
    check(draws[:, 1], mean, cov)


def test_student_vectors_widen_after_a_surprise():
    mean, cov = conditional(MEAN, COV, (1, 1, 0))
    surprise = (VALUES - MEAN)[:2] @ np.linalg.solve(COV[:2, :2], (VALUES - MEAN)[:2])
    truth = stats.t(5, mean[2], np.sqrt(cov[2, 2] * (3 + surprise) / 5))
    draws = extend(D("MvStudentT", nu=3, over=THREE, **BY_COV), (1, 1, 0))
    assert stats.kstest(draws[:, 2], truth.cdf).pvalue > 1e-3


def test_independent_elements_are_drawn_afresh():
    check(extend(NORMAL, (1, 0, 0)), [2, 1, 1], np.diag([0, 4, 4]))


@pytest.mark.parametrize(
    "dist",
    [
        D("ZeroSumNormal", sigma=1, over=THREE),
        D("Dirichlet", a=1, over=THREE),
        D("Ordered", NORMAL, over=THREE),
    ],
)
def test_constrained_vectors_cannot_grow_but_can_multiply(dist):
    with pytest.raises(SpecError, match="ties the labels of `b` together"):
        extend(dist, (1, 1, 0))
    assert np.isfinite(extend(dist, [(1, 1, 1), (0, 0, 0)], (TWO, THREE))).all()


def test_a_new_walk_needs_a_proper_start():
    with pytest.raises(SpecError, match="first=Normal"):
        extend(D("RandomWalk", D("Flat"), sigma=1, over=THREE), (0, 0, 0))


def test_truncated_draws_follow_each_draws_own_arguments():
    mu, lower = np.resize([0.0, -40.0], DRAWS), np.array([-1, 0.5, 3])
    dist = D("Truncated", D("Normal", mu=Param("mu", ()), sigma=1), lower=vector(THREE, *lower))
    chances = stats.truncnorm(lower - mu[:, None], np.inf, mu[:, None]).cdf(extend(dist, (0, 0, 0), mu=mu))
    assert stats.kstest(chances.ravel(), "uniform").pvalue > 1e-3


def test_unequal_ordered_elements_are_drawn_given_their_order():
    draws = extend(D("Ordered", D("Normal", mu=vector(THREE, 0, 1, 50), sigma=1), over=THREE), (0, 0, 0))
    gap = stats.truncnorm(-(0.5**0.5), np.inf, 1, 2**0.5)
    assert stats.kstest(draws[:, 1] - draws[:, 0], gap.cdf).pvalue > 1e-3


def test_censored_outcomes_are_drawn_uncensored():
    check(extend(D("Censored", GAMMA, right=1), (0, 0, 0)) / 2, [2, 2, 2], 2 * np.eye(3))


def test_a_wild_argument_spoils_only_its_own_draws():
    dist = replace(POISSON, args={"log": Param("eta", ())})
    draws = extend(dist, (0, 0, 0), eta=np.resize([0.0, 60.0, np.nan], DRAWS))
    assert draws[::3].mean() == pytest.approx(1, abs=0.05)
    assert_allclose(draws[1::3], np.exp(60))
    assert np.isnan(draws[2::3]).all()
