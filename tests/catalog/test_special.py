"""The quadratures against SciPy's special functions, over many orders of magnitude."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from specc.catalog.special import (
    beta_tails,
    gamma_tails,
    log_circle_integral,
    skew_normal_tails,
    student_tails,
)
from specc.evaluate.expressions import constant
from specc.ir.build import data
from specc.ir.dims import Dim

POINT = Dim.counted("point", 3000)


def column(values):
    return data("column", (POINT,), values)


def spread(seed, low, high):
    return 10 ** np.random.default_rng(seed).uniform(low, high, POINT.size)


def check(tails, below, above, least=1e-250):
    for node, truth in zip(tails, (below, above), strict=True):
        assert (truth > least).mean() > 0.5
        assert_allclose(constant(node)[truth > least], np.log(truth[truth > least]), rtol=1e-8, atol=2e-8)


CHANCES = special.expit(np.random.default_rng(0).standard_t(2, POINT.size).clip(-10, 10) * 3)


def test_incomplete_gamma():
    a = spread(1, -2, 5)
    x = special.gammaincinv(a, CHANCES).clip(1e-200)
    check(gamma_tails(column(a), column(x)), special.gammainc(a, x), special.gammaincc(a, x))


def test_incomplete_beta():
    a, b = spread(1, -2, 5), spread(2, -2, 5)
    x = special.betaincinv(a, b, CHANCES).clip(1e-200, 1 - 1e-15)
    tails = beta_tails(column(a), column(b), column(np.log(x)), column(np.log1p(-x)))
    check(tails, special.betainc(a, b, x), special.betaincc(a, b, x))


def test_student():
    nu, z = spread(1, -1, 9), spread(2, -3, 2) * np.sign(CHANCES - 0.5)
    check(student_tails(column(nu), column(z)), special.stdtr(nu, z), special.stdtr(nu, -z))


def test_skew_normal():
    alpha, z = spread(1, -2, 2) * np.resize([1, -1], POINT.size), spread(2, -3, 0.7) * np.sign(CHANCES - 0.5)
    owen = 2 * special.owens_t(z, alpha)
    check(
        skew_normal_tails(column(z), column(alpha)), stats.norm.cdf(z) - owen, stats.norm.sf(z) + owen, 1e-6
    )


def test_bessel():
    kappa = np.append(spread(1, -3, 9)[1:], 0)
    assert_allclose(
        constant(log_circle_integral(column(kappa))), np.log(2 * np.pi * special.i0e(kappa)), atol=1e-12
    )
