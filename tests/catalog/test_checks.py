"""What entries tell the checker and the analyses: objections, conditions, supports and normalisation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from specc import catalog
from specc.evaluate.expressions import Evaluator, constant
from specc.ir.build import data
from specc.ir.nodes import Param
from tests.catalog.table import (
    BY_COV,
    CORR,
    CUTS,
    FOUR,
    GAMMA,
    NORMAL,
    POISSON,
    SQUARE,
    THREE,
    TWO,
    WEIGHTS,
    D,
    P,
    icar,
    outcome,
    steps,
    vector,
)

CATEGORY = D("Categorical", p=vector(THREE, *P), over=THREE)
VECTOR = D("MvNormal", over=THREE, **BY_COV)


@pytest.mark.parametrize(
    ("dist", "reason"),
    [
        (D("Truncated", VECTOR, lower=0), "gives vectors"),
        (D("Censored", CATEGORY, left=1), "gives labels"),
        (D("Truncated", D("LogDensity", expr=0), lower=0), "needs a distribution function"),
        (D("Truncated", D("Censored", NORMAL, left=1), lower=0), "goes outside `Truncated`"),
        (D("Ordered", POISSON, over=THREE), "can give ties"),
        (D("Ordered", D("Dirichlet", a=1, over=THREE), over=THREE), "constraint"),
        (D("Mixture", NORMAL, POISSON, w=WEIGHTS, over=TWO), "of one kind"),
        (D("Mixture", NORMAL, NORMAL, NORMAL, w=WEIGHTS, over=TWO), "2 weights but 3"),
        (D("Hurdle", D("Hurdle", GAMMA, zero=0.1), zero=0.1), "for zero already"),
        (D("Censored", D("Hurdle", CATEGORY, zero=0.1), left=1), "`Hurdle` needs"),
        (D("RandomWalk", POISSON, sigma=1, over=THREE), "continuous"),
        (D("ZeroSumNormal", sigma=vector(THREE, 1, 2, 3), over=THREE), "one number for all of `b`"),
        (D("MvNormal", mu=0, cov=1, over=THREE), "must be a matrix"),
    ],
)
def test_objections(dist, reason):
    assert reason in catalog.objection(dist)


def broken(conditions):
    return " ".join(each.words for each in conditions if not constant(each.holds).all())


@pytest.mark.parametrize(
    ("dist", "words"),
    [
        (D("Uniform", lower=1, upper=1), "`lower` must be below `upper`"),
        (D("Truncated", GAMMA, upper=-1), "leave some values"),
        (D("Hurdle", D("Uniform", lower=2, upper=1), zero=0.1), "below `upper`"),
        (D("Categorical", p=vector(TWO, 0.3, 0.3), over=TWO), "sum to 1"),
        (D("Mixture", NORMAL, w=0.3, over=TWO), "sum to 1"),
        (D("OrderedProbit", eta=0, cuts=vector(TWO, 1, 0), over=TWO), "must increase"),
        (D("MvNormal", mu=0, cov=data("cov", SQUARE, np.tril(CORR)), over=THREE), "symmetric"),
        (D("MvNormal", mu=0, cov=data("cov", SQUARE, -CORR), over=THREE), "positive definite"),
        (D("MvNormal", mu=0, sigma=1, corr=data("corr", SQUARE, 2 * CORR), over=THREE), "diagonal"),
    ],
)
def test_conditions_of_arguments(dist, words):
    assert words in broken(catalog.conditions(dist))


@pytest.mark.parametrize(
    ("dist", "x", "words"),
    [
        (POISSON, 2.5, "whole number"),
        (POISSON, -1, "at least 0"),
        (D("Binomial", n=vector(TWO, 3, 9), p=0.5), 4, "at most `n`"),
        (GAMMA, 0, "above 0"),
        (D("Beta", a=1, b=1), 1, "below 1"),
        (D("Truncated", NORMAL, upper=1), 1.5, "at most `upper`"),
        (D("Hurdle", GAMMA, zero=0.1), -1, "or be 0"),
        (D("Censored", GAMMA, right=0), 0, "above 0"),
        (D("Censored", GAMMA, left=1), 0, "must allow some value"),
        (D("Censored", POISSON, left=1, right=1), 2, "only one way"),
        (D("Mixture", GAMMA, D("Uniform", lower=-1, upper=1), w=WEIGHTS, over=TWO), -2, "some component"),
    ],
)
def test_conditions_of_outcomes(dist, x, words):
    assert words in broken(catalog.value_conditions(dist, outcome([x])))


@pytest.mark.parametrize(
    ("dist", "expected"),
    [
        (D("Truncated", D("Flat"), lower=0), False),
        (D("Truncated", D("HalfFlat"), upper=3), True),
        (D("Ordered", NORMAL, over=THREE), True),
        (D("Ordered", D("Flat"), over=THREE), False),
        (D("Ordered", D("Normal", mu=vector(THREE, *CUTS), sigma=1), over=THREE), False),
        (D("RandomWalk", D("Flat"), sigma=1, over=THREE), False),
        (D("RandomWalk", NORMAL, sigma=1, over=THREE), True),
        (D("LogDensity", expr=0), False),
    ],
)
def test_normalisation(dist, expected):
    assert catalog.entry_of(dist).is_normalised(dist) is expected


BOUND = Param("bound", ())


@pytest.mark.parametrize(
    ("dist", "inside"),
    [
        (D("Uniform", lower=0, upper=BOUND), -np.log(4)),
        (D("Truncated", NORMAL, upper=BOUND), stats.truncnorm(-np.inf, 1.5, 1, 2).logpdf(3)),
        (D("Pareto", shape=1, minimum=6 - BOUND), stats.pareto(1, scale=2).logpdf(3)),
    ],
)
def test_an_outcome_beyond_a_moving_bound_is_impossible(dist, inside):
    values = Evaluator({"bound": np.array([4.0, 2.0])})(catalog.log_density(dist, outcome([3])))
    assert_allclose(values[:, 0], [inside, -np.inf])


def test_each_connected_part_sums_to_zero():
    assert catalog.support(icar().dist).groups.tolist() == [0, 0, 0, -1, 1, 1]


def test_probabilities_of_categories():
    ordinal = D("OrderedLogistic", eta=0.3, cuts=vector(THREE, *CUTS), over=THREE)
    for dist, dim, expected in ((CATEGORY, THREE, P), (ordinal, FOUR, steps(stats.logistic, 0.3))):
        node = catalog.category_log_probabilities(dist, dim)
        assert node.dims == (dim,)
        assert_allclose(np.exp(constant(node)), expected)
