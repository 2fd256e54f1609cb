"""Distributions on the whole line."""

import math

import numpy as np

from specc.catalog.domains import POSITIVE
from specc.catalog.entry import Parameter
from specc.catalog.formulas import (
    LOG_2,
    LOG_PI,
    Tails,
    absolute,
    arctan2,
    exp,
    from_one_tail,
    hazard_tails,
    log,
    log1p,
    log_normal,
    log_normal_cdf,
    log_rising,
    named,
    normal_tails,
    softplus,
    sqrt,
    where,
)
from specc.catalog.scalar import Scalar
from specc.catalog.special import skew_normal_tails, student_tails
from specc.ir.nodes import Expr, Operand

MU, SIGMA, NU = Parameter("mu"), Parameter("sigma", POSITIVE), Parameter("nu", POSITIVE)


def log_student(x: Expr, nu: Expr, mu: Operand, sigma: Expr) -> Expr:
    constant = named("log_constant", log_rising(nu / 2, 0.5) - 0.5 * log(math.pi * nu))
    return constant - log(sigma) - (nu + 1) / 2 * log1p(((x - mu) / sigma) ** 2 / nu)


def log_cauchy(x: Expr, mu: Operand, sigma: Expr) -> Expr:
    return -log1p(((x - mu) / sigma) ** 2) - log(sigma) - LOG_PI


def _cauchy_tails(x: Expr, mu: Expr, sigma: Expr) -> Tails:
    return log(arctan2(sigma, mu - x)) - LOG_PI, log(arctan2(sigma, x - mu)) - LOG_PI


def _laplace_tails(x: Expr, mu: Expr, sigma: Expr) -> Tails:
    return from_one_tail(x < mu, where(x < mu, x - mu, mu - x) / sigma - LOG_2)


def _log_logistic(x: Expr, mu: Expr, sigma: Expr) -> Expr:
    z = named("z", (x - mu) / sigma)
    return z - 2 * softplus(z) - log(sigma)


def _log_gumbel(x: Expr, mu: Expr, sigma: Expr) -> Expr:
    z = named("z", (x - mu) / sigma)
    return -z - exp(-z) - log(sigma)


def _draw_skew_normal(
    rng: np.random.Generator, size: tuple[int, ...], mu: np.ndarray, sigma: np.ndarray, alpha: np.ndarray
) -> np.ndarray:
    folded, plain = np.abs(rng.standard_normal(size)), rng.standard_normal(size)
    return mu + sigma * (alpha * folded + plain) / np.hypot(1, alpha)


ENTRIES = (
    Scalar(
        name="Flat",
        meaning="an improper uniform prior",
        logp=lambda x: 0,
        pymc="pm.Flat()",
    ),
    Scalar(
        name="Normal",
        meaning="mean `mu`, standard deviation `sigma`",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=log_normal,
        tails=lambda x, mu, sigma: normal_tails((x - mu) / sigma),
        expected=lambda mu, sigma: mu,
        random=lambda rng, size, mu, sigma: mu + sigma * rng.standard_normal(size),
        pymc="pm.Normal(mu={mu}, sigma={sigma})",
        pyro="dist.Normal({mu}, {sigma})",
    ),
    Scalar(
        name="StudentT",
        meaning="`nu` degrees of freedom, centre `mu`, scale `sigma`",
        parameters=(NU, MU, SIGMA),
        location_scale=True,
        logp=log_student,
        tails=lambda x, nu, mu, sigma: student_tails(nu, named("z", (x - mu) / sigma)),
        expected=lambda nu, mu, sigma: mu,
        random=lambda rng, size, nu, mu, sigma: mu + sigma * rng.standard_t(nu, size),
        pymc="pm.StudentT(nu={nu}, mu={mu}, sigma={sigma})",
        pyro="dist.StudentT({nu}, {mu}, {sigma})",
    ),
    Scalar(
        name="Cauchy",
        meaning="median `mu`, scale `sigma`",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=log_cauchy,
        tails=_cauchy_tails,
        expected=lambda mu, sigma: mu,
        random=lambda rng, size, mu, sigma: mu + sigma * rng.standard_cauchy(size),
        pymc="pm.Cauchy(alpha={mu}, beta={sigma})",
        pyro="dist.Cauchy({mu}, {sigma})",
    ),
    Scalar(
        name="Laplace",
        meaning="mean `mu`, mean absolute deviation `sigma`",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=lambda x, mu, sigma: -absolute(x - mu) / sigma - log(sigma) - LOG_2,
        tails=_laplace_tails,
        expected=lambda mu, sigma: mu,
        random=lambda rng, size, mu, sigma: rng.laplace(mu, sigma, size),
        pymc="pm.Laplace(mu={mu}, b={sigma})",
        pyro="dist.Laplace({mu}, {sigma})",
    ),
    Scalar(
        name="Logistic",
        meaning="P(X ≤ x) = inv_logit((x - mu) / sigma)",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=_log_logistic,
        tails=lambda x, mu, sigma: (-softplus((mu - x) / sigma), -softplus((x - mu) / sigma)),
        expected=lambda mu, sigma: mu,
        random=lambda rng, size, mu, sigma: rng.logistic(mu, sigma, size),
        pymc="pm.Logistic(mu={mu}, s={sigma})",
        pyro="dist.Logistic({mu}, {sigma})",
    ),
    Scalar(
        name="Gumbel",
        meaning="mode `mu`, scale `sigma`, skewed to the right",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=_log_gumbel,
        tails=lambda x, mu, sigma: hazard_tails((mu - x) / sigma)[::-1],
        expected=lambda mu, sigma: mu + np.euler_gamma * sigma,
        random=lambda rng, size, mu, sigma: rng.gumbel(mu, sigma, size),
        pymc="pm.Gumbel(mu={mu}, beta={sigma})",
        pyro="dist.Gumbel({mu}, {sigma})",
    ),
    # PyMC's own class underflows in the thin tail.
    Scalar(
        name="SkewNormal",
        meaning="location `mu` and scale `sigma`, which are not its mean and sd; `alpha` > 0 skews it right",
        parameters=(MU, SIGMA, Parameter("alpha")),
        location_scale=True,
        logp=lambda x, mu, sigma, alpha: (
            log_normal(x, mu, sigma) + log_normal_cdf(alpha * (x - mu) / sigma) + LOG_2
        ),
        tails=lambda x, mu, sigma, alpha: skew_normal_tails(named("z", (x - mu) / sigma), alpha),
        expected=lambda mu, sigma, alpha: mu + sigma * alpha * sqrt(2 / math.pi / (1 + alpha**2)),
        random=_draw_skew_normal,
        draw_helper="draw_skew_normal({mu}, {sigma}, {alpha}, {size})",
    ),
)
