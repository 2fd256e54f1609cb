"""Special functions as fixed quadratures in the IR.

torch lacks them, and PyTensor's have no usable gradient in their shape or underflow in the tails. Written
this way, every backend gets the same values and differentiates them by itself. They are good to about 1e-9.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from specc.catalog.formulas import (
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    Tails,
    equal,
    exp,
    expm1,
    from_one_tail,
    lgamma,
    log,
    log1mexp,
    log1p,
    log_normal_cdf,
    log_rising,
    maximum,
    named,
    sin,
    sqrt,
    where,
)
from specc.ir.build import data, over
from specc.ir.dims import Dim
from specc.ir.nodes import Expr, Operand, as_expr

# The trapezoid rule in v, where t = exp(v - exp(-v)) runs over the half line.
_STEP = 1 / 7
_V = _STEP * np.arange(-22, 30)
_NODE = Dim.counted("node", len(_V))
_NODES = data("quadrature_nodes", (_NODE,), np.exp(_V - np.exp(-_V)))
_WEIGHTS = data("quadrature_weights", (_NODE,), _STEP * (1 + np.exp(-_V)) * _NODES.values)

_ANGLE = Dim.counted("angle", 16)
_MIDPOINTS = data("midpoints", (_ANGLE,), (np.arange(_ANGLE.size) + 0.5) / _ANGLE.size)


def _log_integral(log_ratio: Callable[[Expr], Expr], reach: Expr) -> Expr:
    """The log integral over t > 0 of exp(log_ratio(t)), which starts at 1 and decays over about `reach`."""
    reach = named("reach", reach)
    return log(reach * over("sum", _WEIGHTS * exp(log_ratio(reach * _NODES)), _NODE))


def gamma_tails(a: Expr, x: Expr) -> Tails:
    """The regularised incomplete gamma functions at x > 0, integrating over log x away from the mode."""
    is_lower = named("is_lower", x < a + 1)
    direction = 1 - 2 * is_lower
    reach = 1 / sqrt((a - x) ** 2 + x) + is_lower / a
    integral = _log_integral(lambda t: a * direction * t - x * expm1(direction * t), reach)
    return from_one_tail(is_lower, a * log(x) - x - lgamma(a) + integral)


def beta_tails(first: Operand, second: Operand, log_x: Expr, log_rest: Expr) -> Tails:
    """The regularised incomplete beta function and its complement, given log x and log(1 - x)."""
    a, b = as_expr(first), as_expr(second)
    is_lower = named("is_lower", log_x - log_rest < log((a + 1) / (b + 1)))
    tail_shape = named("tail_shape", where(is_lower, a, b))
    # The integrand, over logit x, can be written in (a, x) or in (b, 1 - x). Large shapes need the smaller of
    # x and 1 - x, or it rounds away; small shapes need the tail's own end, or it overflows.
    is_in_x = named("is_in_x", where(tail_shape > 1, log_x < log_rest, is_lower))
    shape, x = named("shape", where(is_in_x, a, b)), named("end", exp(where(is_in_x, log_x, log_rest)))
    sign = named("sign", 1 - 2 * equal(is_in_x, is_lower))
    reach = 1 / sqrt((shape - (a + b) * x) ** 2 + (a + b) * exp(log_x + log_rest)) + 1 / tail_shape
    integral = _log_integral(lambda t: shape * sign * t - (a + b) * log1p(x * expm1(sign * t)), reach)
    smaller, larger = where(a < b, a, b), where(a < b, b, a)
    start = a * log_x + b * log_rest + log_rising(larger, smaller) - lgamma(smaller)
    return from_one_tail(is_lower, start + integral)


def student_tails(nu: Expr, z: Expr) -> Tails:
    """With z = sqrt(nu) sinh(u), the density of u is proportional to cosh(u) ** -nu."""
    is_lower = named("is_lower", z < 0)
    # Not `abs`, whose gradient at 0 would lose the density there.
    tanh = named("tanh_u", (1 - 2 * is_lower) * z / sqrt(nu + z**2))
    reach = 1 / sqrt(nu + (nu * tanh) ** 2) + 1 / nu
    integral = _log_integral(lambda t: -nu * (t + log1p((1 - tanh) / 2 * expm1(-2 * t))), reach)
    start = log_rising(nu / 2, 0.5) - LOG_PI / 2 - nu / 2 * log1p(z**2 / nu)
    return from_one_tail(is_lower, start + integral)


def skew_normal_tails(z: Expr, alpha: Expr) -> Tails:
    """Integrates the thin tail at the distance of z. With the thick one, it makes up two normal tails."""
    is_lower = named("is_lower", z < 0)
    distance = named("distance", (1 - 2 * is_lower) * z)
    slant = named("slant", where(alpha < 0, alpha, -alpha))
    start = named("log_skew", log_normal_cdf(slant * distance))
    integral = _log_integral(
        lambda t: log_normal_cdf(slant * (distance + t)) - start - t * (distance + t / 2),
        1 / sqrt(1 + alpha**2 + ((1 + alpha**2) * distance) ** 2),
    )
    thin = named("log_thin", LOG_2 - LOG_SQRT_2PI - z**2 / 2 + start + integral)
    both = named("log_both", LOG_2 + log_normal_cdf(-distance))
    return from_one_tail(is_lower, where(equal(is_lower, alpha < 0), both + log1mexp(thin - both), thin))


def log_circle_integral(kappa: Expr) -> Expr:
    """log(2 pi I0(kappa)) - kappa, by the midpoint rule over the arc where the integrand counts."""
    arc = named("arc", 12 / sqrt(maximum(kappa, (12 / math.pi) ** 2)))
    return log(2 * arc * over("mean", exp(-2 * kappa * sin(arc * _MIDPOINTS / 2) ** 2), _ANGLE))
