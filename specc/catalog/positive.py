"""Distributions of positive numbers."""

import math

import numpy as np

from specc.catalog.domains import POSITIVE
from specc.catalog.entry import Parameter
from specc.catalog.formulas import (
    LOG_2,
    Tails,
    arctan2,
    erf,
    exp,
    hazard_tails,
    lgamma,
    log,
    log1mexp,
    log1p,
    log_normal,
    log_normal_cdf,
    log_rising,
    named,
    normal_tails,
    sqrt,
    where,
)
from specc.catalog.real import MU, NU, SIGMA, log_cauchy, log_student
from specc.catalog.scalar import Scalar
from specc.catalog.special import beta_tails, gamma_tails
from specc.ir.nodes import Expr

SHAPE, RATE, SCALE = (Parameter(name, POSITIVE) for name in ("shape", "rate", "scale"))


def _half_normal_tails(x: Expr, sigma: Expr) -> Tails:
    return log(erf(x / sigma / math.sqrt(2))), LOG_2 + log_normal_cdf(-x / sigma)


def _half_cauchy_tails(x: Expr, sigma: Expr) -> Tails:
    return log(arctan2(x, sigma) * (2 / math.pi)), log(arctan2(sigma, x) * (2 / math.pi))


def _half_student_tails(x: Expr, nu: Expr, sigma: Expr) -> Tails:
    odds = named("odds", (x / sigma) ** 2 / nu)
    return beta_tails(0.5, nu / 2, -log1p(1 / odds), -log1p(odds))


def _half_student_mean(nu: Expr, sigma: Expr) -> Expr:
    return where(nu > 1, 2 * sigma * sqrt(nu / math.pi) * exp(log_rising(nu / 2, 0.5)) / (nu - 1), math.inf)


def _log_gamma_of_mean(x: Expr, shape: Expr, mu: Expr) -> Expr:
    return shape * (log(shape) - log(mu)) - lgamma(shape) + (shape - 1) * log(x) - x * (shape / mu)


def _log_weibull(x: Expr, shape: Expr, scale: Expr) -> Expr:
    log_hazard = named("log_hazard", shape * log(x) - shape * log(scale))
    return log(shape) - log(x) + log_hazard - exp(log_hazard)


def _from_upper(log_above: Expr) -> Tails:
    return log1mexp(log_above), log_above


ENTRIES = (
    Scalar(
        name="HalfFlat",
        meaning="an improper uniform prior",
        lower=0,
        logp=lambda x: 0,
        pymc="pm.HalfFlat()",
    ),
    Scalar(
        name="HalfNormal",
        meaning="the absolute value of `Normal(0, sigma)`",
        parameters=(SIGMA,),
        lower=0,
        logp=lambda x, sigma: log_normal(x, 0, sigma) + LOG_2,
        tails=_half_normal_tails,
        expected=lambda sigma: math.sqrt(2 / math.pi) * sigma,
        random=lambda rng, size, sigma: sigma * np.abs(rng.standard_normal(size)),
        pymc="pm.HalfNormal(sigma={sigma})",
        pyro="dist.HalfNormal({sigma})",
    ),
    Scalar(
        name="HalfCauchy",
        meaning="the absolute value of `Cauchy(0, sigma)`",
        parameters=(SIGMA,),
        lower=0,
        logp=lambda x, sigma: log_cauchy(x, 0, sigma) + LOG_2,
        tails=_half_cauchy_tails,
        expected=lambda sigma: math.inf,
        random=lambda rng, size, sigma: sigma * np.abs(rng.standard_cauchy(size)),
        pymc="pm.HalfCauchy(beta={sigma})",
        pyro="dist.HalfCauchy({sigma})",
    ),
    Scalar(
        name="HalfStudentT",
        meaning="the absolute value of `StudentT(nu, 0, sigma)`",
        parameters=(NU, SIGMA),
        lower=0,
        logp=lambda x, nu, sigma: log_student(x, nu, 0, sigma) + LOG_2,
        tails=_half_student_tails,
        expected=_half_student_mean,
        random=lambda rng, size, nu, sigma: sigma * np.abs(rng.standard_t(nu, size)),
        pymc="pm.HalfStudentT(nu={nu}, sigma={sigma})",
        pyro_export="HalfStudentT({nu}, {sigma})",
    ),
    Scalar(
        name="Exponential",
        meaning="mean 1 / `rate`",
        parameters=(RATE,),
        lower=0,
        logp=lambda x, rate: log(rate) - x * rate,
        tails=lambda x, rate: _from_upper(-x * rate),
        expected=lambda rate: 1 / rate,
        random=lambda rng, size, rate: rng.standard_exponential(size) / rate,
        pymc="pm.Exponential(lam={rate})",
        pyro="dist.Exponential({rate})",
    ),
    Scalar(
        name="LogNormal",
        meaning="its logarithm is `Normal(mu, sigma)`",
        parameters=(MU, SIGMA),
        lower=0,
        open=True,
        logp=lambda x, mu, sigma: log_normal(log(x), mu, sigma) - log(x),
        tails=lambda x, mu, sigma: normal_tails((log(x) - mu) / sigma),
        expected=lambda mu, sigma: exp(mu + sigma**2 / 2),
        random=lambda rng, size, mu, sigma: rng.lognormal(mu, sigma, size),
        pymc="pm.LogNormal(mu={mu}, sigma={sigma})",
        pyro="dist.LogNormal({mu}, {sigma})",
    ),
    Scalar(
        name="Gamma",
        meaning="mean `shape` / `rate`",
        parameters=(SHAPE, RATE),
        lower=0,
        open=True,
        logp=lambda x, shape, rate: shape * log(rate) - lgamma(shape) + (shape - 1) * log(x) - x * rate,
        tails=lambda x, shape, rate: gamma_tails(shape, named("z", x * rate)),
        expected=lambda shape, rate: shape / rate,
        random=lambda rng, size, shape, rate: rng.standard_gamma(shape, size) / rate,
        pymc="pm.Gamma(alpha={shape}, beta={rate})",
        pyro="dist.Gamma({shape}, {rate})",
    ),
    Scalar(
        name="Gamma",
        meaning="mean `mu`, variance mu² / `shape`",
        parameters=(SHAPE, Parameter("mu", POSITIVE, by_name=True)),
        lower=0,
        open=True,
        logp=_log_gamma_of_mean,
        tails=lambda x, shape, mu: gamma_tails(shape, named("z", x * shape / mu)),
        expected=lambda shape, mu: mu,
        random=lambda rng, size, shape, mu: rng.standard_gamma(shape, size) * mu / shape,
        pymc_export="pm.Gamma(alpha={shape}, beta={shape:()} / {mu:()})",
        pyro_export="dist.Gamma({shape}, {shape:()} / {mu:()})",
    ),
    Scalar(
        name="InverseGamma",
        meaning="its reciprocal is `Gamma(shape, rate=scale)`",
        parameters=(SHAPE, SCALE),
        lower=0,
        open=True,
        logp=lambda x, shape, scale: shape * log(scale) - lgamma(shape) - (shape + 1) * log(x) - scale / x,
        tails=lambda x, shape, scale: gamma_tails(shape, named("z", scale / x))[::-1],
        expected=lambda shape, scale: where(shape > 1, scale / (shape - 1), math.inf),
        random=lambda rng, size, shape, scale: scale / rng.standard_gamma(shape, size),
        pymc="pm.InverseGamma(alpha={shape}, beta={scale})",
        pyro="dist.InverseGamma({shape}, {scale})",
    ),
    Scalar(
        name="Weibull",
        meaning="P(X > x) = exp(-(x / scale) ^ shape)",
        parameters=(SHAPE, SCALE),
        lower=0,
        open=True,
        logp=_log_weibull,
        tails=lambda x, shape, scale: hazard_tails(named("log_hazard", shape * (log(x) - log(scale)))),
        expected=lambda shape, scale: scale * exp(lgamma(1 + 1 / shape)),
        random=lambda rng, size, shape, scale: scale * rng.weibull(shape, size),
        pymc="pm.Weibull(alpha={shape}, beta={scale})",
        pyro="dist.Weibull({scale}, {shape})",
    ),
    Scalar(
        name="Pareto",
        meaning="P(X > x) = (minimum / x) ^ shape",
        parameters=(SHAPE, Parameter("minimum", POSITIVE)),
        lower="minimum",
        logp=lambda x, shape, minimum: log(shape) + shape * log(minimum) - (shape + 1) * log(x),
        tails=lambda x, shape, minimum: _from_upper(-shape * log1p((x - minimum) / minimum)),
        expected=lambda shape, minimum: where(shape > 1, shape * minimum / (shape - 1), math.inf),
        random=lambda rng, size, shape, minimum: minimum * (1 + rng.pareto(shape, size)),
        pymc_export="pm.Pareto(alpha={shape}, m={minimum})",
        pyro_export="dist.Pareto({minimum}, {shape})",
    ),
)
