"""Skewed distributions: of reaction times, of quantile regression and of extremes."""

from __future__ import annotations

import math

import numpy as np

from specc.catalog.bounds import IMPOSSIBLE
from specc.catalog.domains import POSITIVE, PROPORTION
from specc.catalog.entry import Parameter
from specc.catalog.formulas import (
    LOG_SQRT_2PI,
    Tails,
    absolute,
    exp,
    expm1,
    from_one_tail,
    hazard_tails,
    lgamma,
    log,
    log1mexp,
    log1p,
    log_complement,
    log_normal_cdf,
    logaddexp,
    maximum,
    minimum,
    named,
    softplus,
    sqrt,
    where,
)
from specc.catalog.positive import SHAPE
from specc.catalog.real import MU, SIGMA
from specc.catalog.scalar import Scalar
from specc.ir.nodes import Expr

_MILLS_SERIES_FROM = 30.0  # from here on, the first term left out is below 1e-15
_LEAST_GAP = 1e-17  # between two logarithms whose difference has rounded away
_SERIES_BELOW = 1e-3  # the size of xi z, or of xi, below which a ratio to it is taken from its series
# Of (gamma(1 - xi) - 1) / xi, lowest power first.
_GEV_MEAN_SERIES = (np.euler_gamma, 0.9890559953279725, 0.9074790760808863, 0.9817280868344002)


def _log_mills_series(z: Expr) -> Expr:
    far = maximum(z, _MILLS_SERIES_FROM)
    r = named("inverse_square", 1 / far**2)
    return log1p(-r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r * (1 - 11 * r)))))) - log(far)


def _log_mills(z: Expr) -> Expr:
    """The log of Mills' ratio: the upper tail of a standard normal, over its density."""
    near = named("near", minimum(z, _MILLS_SERIES_FROM))
    direct = log_normal_cdf(-near) + near**2 / 2 + LOG_SQRT_2PI
    return named("log_mills", where(z > _MILLS_SERIES_FROM, _log_mills_series(z), direct))


def _log_less(log_share: Expr) -> Expr:
    """log(1 - share), of a share that only rounding can bring to 1."""
    return log1mexp(minimum(log_share, -_LEAST_GAP))


def _log_inverse_gaussian(x: Expr, mu: Expr, shape: Expr) -> Expr:
    return 0.5 * log(shape) - 1.5 * log(x) - LOG_SQRT_2PI - shape / (2 * x) * (x / mu - 1) ** 2


def _inverse_gaussian_tails(x: Expr, mu: Expr, shape: Expr) -> Tails:
    """The usual term exp(2 shape / mu) Phi(-b) is phi(a) times Mills' ratio at b, which cannot overflow."""
    root = named("root", sqrt(shape / x))
    a, mills = named("a", root * (x / mu - 1)), _log_mills(named("b", root * (x / mu + 1)))
    below = log_normal_cdf(a) + softplus(mills - _log_mills(-a))
    return minimum(below, 0), log_normal_cdf(-a) + _log_less(mills - _log_mills(a))


def _draw_inverse_gaussian(
    rng: np.random.Generator, size: tuple[int, ...], mu: np.ndarray, shape: np.ndarray
) -> np.ndarray:
    """Michael, Schucany and Haas (1976), from the larger root: NumPy's takes the smaller, which cancels."""
    half = mu / (2 * shape) * rng.standard_normal(size) ** 2
    ratio = 1 + half + np.sqrt(half * (half + 2))
    return np.where(rng.random(size) * (1 + ratio) < 1, mu * ratio, mu / ratio)


def _log_delayed(z: Expr, k: Expr) -> Expr:
    """log P(Z <= z < Z + E), for a standard normal Z and an exponential E of rate k."""
    w = named("w", k - z)
    near = k * (k / 2 - z) + log_normal_cdf(-minimum(w, _MILLS_SERIES_FROM))
    return where(w > _MILLS_SERIES_FROM, _log_mills_series(w) - z**2 / 2 - LOG_SQRT_2PI, near)


def _ex_gaussian_tails(x: Expr, mu: Expr, sigma: Expr, tau: Expr) -> Tails:
    z, k = named("z", (x - mu) / sigma), named("k", sigma / tau)
    delayed, normal = named("log_delayed", _log_delayed(z, k)), named("log_normal", log_normal_cdf(z))
    share = where(z < 0, _log_mills(k - minimum(z, 0)) - _log_mills(-minimum(z, 0)), delayed - normal)
    return normal + _log_less(share), minimum(logaddexp(log_normal_cdf(-z), delayed), 0)


def _log_asymmetric_laplace(x: Expr, mu: Expr, sigma: Expr, quantile: Expr) -> Expr:
    loss = (absolute(x - mu) / 2 + (quantile - 0.5) * (x - mu)) / sigma
    return log(quantile) + log_complement(quantile) - log(sigma) - loss


def _asymmetric_laplace_tails(x: Expr, mu: Expr, sigma: Expr, quantile: Expr) -> Tails:
    z = named("z", (x - mu) / sigma)
    tail = where(z < 0, log(quantile) + (1 - quantile) * z, log_complement(quantile) - quantile * z)
    return from_one_tail(z < 0, tail)


def _draw_asymmetric_laplace(
    rng: np.random.Generator, size: tuple[int, ...], mu: np.ndarray, sigma: np.ndarray, quantile: np.ndarray
) -> np.ndarray:
    up, down = rng.standard_exponential(size), rng.standard_exponential(size)
    return mu + sigma * (up / quantile - down / (1 - quantile))


def _as_gumbel(x: Expr, mu: Expr, sigma: Expr, xi: Expr) -> tuple[Expr, Expr]:
    """Whether x is within the support, and there log(1 + xi z) / xi, which is a standard Gumbel variable."""
    z = named("z", (x - mu) / sigma)
    u = named("u", xi * z)
    is_inside, is_small = named("is_inside", u > -1), named("is_small", absolute(u) < _SERIES_BELOW)
    small, large = named("small", where(is_small, u, 0)), named("large", where(is_inside - is_small, u, 1))
    series = 1 - small * (1 / 2 - small * (1 / 3 - small * (1 / 4 - small * (1 / 5 - small / 6))))
    return is_inside, named("gumbel", where(is_inside, z, 0) * where(is_small, series, log1p(large) / large))


def _log_gev(x: Expr, mu: Expr, sigma: Expr, xi: Expr) -> Expr:
    is_inside, gumbel = _as_gumbel(x, mu, sigma, xi)
    return where(is_inside, -(1 + xi) * gumbel - exp(-gumbel) - log(sigma), IMPOSSIBLE)


def _gev_tails(x: Expr, mu: Expr, sigma: Expr, xi: Expr) -> Tails:
    is_inside, gumbel = _as_gumbel(x, mu, sigma, xi)
    above, below = hazard_tails(-gumbel)
    return (
        where(is_inside, below, where(xi > 0, IMPOSSIBLE, 0)),
        where(is_inside, above, where(xi > 0, 0, IMPOSSIBLE)),
    )


def _gev_mean(mu: Expr, sigma: Expr, xi: Expr) -> Expr:
    a, b, c, d = _GEV_MEAN_SERIES
    standard = where(
        absolute(xi) < _SERIES_BELOW, a + xi * (b + xi * (c + xi * d)), expm1(lgamma(1 - xi)) / xi
    )
    return where(xi < 1, mu + sigma * standard, math.inf)


def _draw_gev(
    rng: np.random.Generator, size: tuple[int, ...], mu: np.ndarray, sigma: np.ndarray, xi: np.ndarray
) -> np.ndarray:
    gumbel = -np.log(rng.standard_exponential(size))
    return mu + sigma * np.where(xi == 0, gumbel, np.expm1(xi * gumbel) / xi)


REAL_ENTRIES = (
    # PyMC's own class turns into a Normal where `tau` is small.
    Scalar(
        name="ExGaussian",
        meaning="`Normal(mu, sigma)` plus an exponential of mean `tau`, so its mean is mu + tau",
        parameters=(MU, SIGMA, Parameter("tau", POSITIVE)),
        logp=lambda x, mu, sigma, tau: (
            _log_delayed(named("z", (x - mu) / sigma), named("k", sigma / tau)) - log(tau)
        ),
        tails=_ex_gaussian_tails,
        expected=lambda mu, sigma, tau: mu + tau,
        random=lambda rng, size, mu, sigma, tau: (
            mu + sigma * rng.standard_normal(size) + tau * rng.standard_exponential(size)
        ),
        draw_helper="draw_ex_gaussian({mu}, {sigma}, {tau}, {size})",
    ),
    Scalar(
        name="AsymmetricLaplace",
        meaning="P(X ≤ mu) = `quantile`, with scale `sigma` as in brms, for quantile regression",
        parameters=(MU, SIGMA, Parameter("quantile", PROPORTION)),
        location_scale=True,
        logp=_log_asymmetric_laplace,
        tails=_asymmetric_laplace_tails,
        expected=lambda mu, sigma, quantile: mu + sigma * (1 / quantile - 1 / (1 - quantile)),
        random=_draw_asymmetric_laplace,
        draw_helper="draw_asymmetric_laplace({mu}, {sigma}, {quantile}, {size})",
    ),
    # The sign of `xi` decides which end is bounded, so the density itself holds the bound.
    Scalar(
        name="GEV",
        meaning=(
            "P(X ≤ x) = exp(-(1 + xi (x - mu) / sigma) ^ (-1 / xi)), which is `Gumbel` at `xi` = 0. "
            "mu - sigma / xi is its lower bound if `xi` > 0, and its upper bound if `xi` < 0"
        ),
        parameters=(MU, SIGMA, Parameter("xi")),
        location_scale=True,
        logp=_log_gev,
        tails=_gev_tails,
        expected=_gev_mean,
        random=_draw_gev,
        draw_helper="draw_gev({mu}, {sigma}, {xi}, {size})",
    ),
)

POSITIVE_ENTRIES = (
    Scalar(
        name="InverseGaussian",
        meaning="mean `mu`, variance mu³ / `shape`",
        parameters=(Parameter("mu", POSITIVE), SHAPE),
        lower=0,
        open=True,
        logp=_log_inverse_gaussian,
        tails=_inverse_gaussian_tails,
        expected=lambda mu, shape: mu,
        random=_draw_inverse_gaussian,
        pymc_export="pm.Wald(mu={mu}, lam={shape})",
        draw_helper="draw_inverse_gaussian({mu}, {shape}, {size})",
    ),
)
