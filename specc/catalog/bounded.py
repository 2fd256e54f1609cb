"""Distributions on an interval."""

import math

from specc.catalog.domains import NON_NEGATIVE, POSITIVE, PROPORTION
from specc.catalog.entry import Parameter
from specc.catalog.formulas import Tails, arctan2, cos, log, log_beta, log_complement, named, sin
from specc.catalog.scalar import Scalar
from specc.catalog.special import beta_tails, log_circle_integral
from specc.ir.nodes import Expr

SHAPES = (Parameter("a", POSITIVE), Parameter("b", POSITIVE))
MEAN_AND_PRECISION = (Parameter("mu", PROPORTION, by_name=True), Parameter("kappa", POSITIVE, by_name=True))


def shapes(mu: Expr, kappa: Expr) -> tuple[Expr, Expr]:
    return named("a", mu * kappa), named("b", (1 - mu) * kappa)


def _log_beta_density(x: Expr, a: Expr, b: Expr) -> Expr:
    return (a - 1) * log(x) + (b - 1) * log_complement(x) - log_beta(a, b)


def _beta_tails(x: Expr, a: Expr, b: Expr) -> Tails:
    return beta_tails(a, b, log(x), log_complement(x))


ENTRIES = (
    # torch's own class leaves out the upper bound.
    Scalar(
        name="Uniform",
        meaning="constant from `lower` to `upper`",
        parameters=(Parameter("lower"), Parameter("upper")),
        lower="lower",
        upper="upper",
        logp=lambda x, lower, upper: -log(upper - lower),
        tails=lambda x, lower, upper: (
            log((x - lower) / (upper - lower)),
            log((upper - x) / (upper - lower)),
        ),
        expected=lambda lower, upper: (lower + upper) / 2,
        random=lambda rng, size, lower, upper: lower + (upper - lower) * rng.random(size),
        pymc="pm.Uniform(lower={lower}, upper={upper})",
        pyro_export="dist.Uniform({lower}, {upper})",
    ),
    Scalar(
        name="Beta",
        meaning="mean a / (a + b)",
        parameters=SHAPES,
        lower=0,
        upper=1,
        open=True,
        logp=_log_beta_density,
        tails=_beta_tails,
        expected=lambda a, b: a / (a + b),
        random=lambda rng, size, a, b: rng.beta(a, b, size),
        pymc="pm.Beta(alpha={a}, beta={b})",
        pyro="dist.Beta({a}, {b})",
    ),
    Scalar(
        name="Beta",
        meaning="mean `mu`, with a + b = `kappa`",
        parameters=MEAN_AND_PRECISION,
        lower=0,
        upper=1,
        open=True,
        logp=lambda x, mu, kappa: _log_beta_density(x, *shapes(mu, kappa)),
        tails=lambda x, mu, kappa: _beta_tails(x, *shapes(mu, kappa)),
        expected=lambda mu, kappa: mu,
        random=lambda rng, size, mu, kappa: rng.beta(mu * kappa, (1 - mu) * kappa, size),
        pymc="pm.Beta(mu={mu}, nu={kappa})",
        pyro_export="dist.Beta({mu:()} * {kappa:()}, (1 - {mu:()}) * {kappa:()})",
    ),
    # The backends' own classes treat the circle as unbounded.
    Scalar(
        name="VonMises",
        meaning="an angle in radians, with direction `mu` and concentration `kappa`",
        parameters=(Parameter("mu"), Parameter("kappa", NON_NEGATIVE)),
        lower=-math.pi,
        upper=math.pi,
        logp=lambda x, mu, kappa: -2 * kappa * sin((x - mu) / 2) ** 2 - log_circle_integral(kappa),
        expected=lambda mu, kappa: arctan2(sin(mu), cos(mu)),
        random=lambda rng, size, mu, kappa: rng.vonmises(mu, kappa, size),
        draw_helper="draw_von_mises({mu}, {kappa}, {size})",
    ),
)
