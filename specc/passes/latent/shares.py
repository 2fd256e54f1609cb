"""Samples a total variance and its shares, where the data can hardly tell a latent signal from the noise."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from specc import catalog
from specc.catalog.formulas import exp, inv_logit, log, softplus, sqrt
from specc.errors import quoted
from specc.evaluate.expressions import Evaluator, constant
from specc.evaluate.space import bounded
from specc.ir import build
from specc.ir.model import Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.ir.traverse import params_in
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

_LEAST_REPLICATES = 0.1  # further rows for each group or step; fewer hardly tell the noise
_ZERO = Number(0.0)
# Where an sd may be near zero, the share's log odds have a long exponential tail. This makes it a normal one.
_STRETCH = 0.2
_ROW_INFORMATION = 0.4  # on a correlation, relative to a vague prior's: near the variance of such a prior


def by_total_variance(model: Model, signal: Expr, noise: Expr, rho: Expr = _ZERO, rows: int = 0) -> Model:
    """For y = x + Normal(0, noise), where x = rho * previous + Normal(0, signal): `rho` is 1 for a walk.

    The data tell the variance F of a prediction of the next row, which leaves a curved ridge in the two sds,
    with a thin arm where either nears zero. So sample F, and the share K of it that comes from x, which is
    the Kalman filter's steady gain:

        noise^2 = F (1 - K),   signal^2 = F K (1 - rho^2 (1 - K))

    Each sd must be a power of a positive prior of its own. `rows` is how many inform `rho`.
    """
    held = params_in(rho)
    of_signal, of_noise = _Scale.of(model, signal, held), _Scale.of(model, noise, held)
    if of_signal is None or of_noise is None or of_signal.prior is of_noise.prior:
        return model
    stem = of_signal.prior.name
    log_sd, free = (Param(model.fresh(f"{stem}_{role}"), ()) for role in ("total", "share"))
    stretch = Named(sqrt(1 + _STRETCH * free**2), f"{stem}_stretch")
    log_odds, memory = Named(free * stretch, f"{stem}_log_odds"), _mean_square(rho)
    share = Named(inv_logit(log_odds), f"{stem}_gain")
    fresh = Named(1 - memory + memory * share, f"{stem}_fresh")
    signal_value, signal_jacobian = of_signal.solved(log_sd + 0.5 * (log(fresh) - softplus(-log_odds)))
    noise_value, noise_jacobian = of_noise.solved(log_sd - 0.5 * softplus(log_odds))
    values = {of_signal.prior.name: signal_value, of_noise.prior.name: noise_value}
    # From `free` to the log odds, from there to the log sds, and from those to the priors.
    jacobian = log(2 * stretch - 1 / stretch) + log(0.5 + 0.5 * memory * share * (1 - share) / fresh)
    jacobian += signal_jacobian + noise_jacobian
    factors = prior_factor(of_signal.prior), prior_factor(of_noise.prior), jacobian_factor(stem, jacobian)
    shares = Substitution(values, (Prior(log_sd, FLAT), Prior(free, FLAT)), factors)
    model = substitute(model, [shares, *_standardised(model, rho, share, rows)])
    return model.noting("marginalise", f"{quoted(values)}: sampled as a total variance and its shares.")


def _standardised(model: Model, rho: Expr, share: Expr, rows: int) -> list[Substitution]:
    """The data's precision for `rho` is near rows * share^2, which would make a funnel.

    So sample a correlation whose r / sqrt(1 - r^2) is greater by the root of that. It fixes -1, 0 and 1.
    """
    prior = next((each for each in model.priors if each.param is rho and not each.dims), None)
    if prior is None:
        return []
    lower, upper = np.clip(_bounds(prior), -1, 1)  # beyond that an `AR` has no density
    if lower not in (-1, 0) or upper != 1:
        return []
    free = Param(model.fresh(f"{prior.name}_free"), ())
    wide, jacobian = bounded(free, Number(lower), Number(upper))
    precision = 1 + build.data(f"{prior.name}_information", (), _ROW_INFORMATION * rows) * share**2
    divisor = Named(precision * (1 - wide**2) + wide**2, f"{prior.name}_divisor")
    jacobian += log(precision) - 1.5 * log(divisor)
    factors = prior_factor(prior), jacobian_factor(prior.name, jacobian)
    return [Substitution({prior.name: wide / sqrt(divisor)}, (Prior(free, FLAT),), factors)]


def lacks_replicates(rows: float, groups: int, effects: int = 0) -> bool:
    """Whether the effects of some groups, one each by default, can absorb nearly all the rows."""
    return rows - (effects or groups) < _LEAST_REPLICATES * groups


def root_mean_square(node: Expr) -> Expr:
    return sqrt(_mean_square(node))


def _mean_square(node: Expr) -> Expr:
    return build.total(node**2, node.dims) / math.prod(map(build.count, node.dims))


def _bounds(prior: Prior) -> tuple[float, float]:
    """Of a scalar. One that is not a constant is NaN."""
    support = catalog.support(prior.dist)
    lower, upper = (
        missing if bound is None else float(constant(bound)) if bound.is_data else math.nan
        for bound, missing in ((support.lower, -math.inf), (support.upper, math.inf))
    )
    return lower, upper


@dataclass(frozen=True)
class _Scale:
    """log(sd) = offset + power * log(prior): the prior may be an sd, a variance or a precision."""

    prior: Prior
    offset: float
    power: float

    @classmethod
    def of(cls, model: Model, sd: Expr, held: set[str]) -> _Scale | None:
        """Any offset and power give the same posterior, so it is enough to try a few values."""
        priors = [prior for prior in model.priors if prior.name in params_in(sd)]
        free = [prior for prior in priors if prior.name not in held]
        if len(free) != 1 or any(prior.dims for prior in priors):
            return None
        lower, upper = _bounds(free[0])
        if not upper > lower == 0:
            return None
        draws = {name: np.full(3, 0.5) for name in held} | {free[0].name: np.exp([-1.0, 0, 1])}
        with np.errstate(all="ignore"):
            low, offset, high = np.log(Evaluator(draws)(root_mean_square(sd)))
            is_power = high != offset and math.isclose(high - offset, offset - low)
        return cls(free[0], offset, high - offset) if is_power else None

    def solved(self, log_sd: Expr) -> tuple[Expr, Expr]:
        """The prior, and the log Jacobian."""
        name = self.prior.name
        offset = build.data(f"{name}_offset", (), self.offset)
        power = build.data(f"{name}_power", (), self.power)
        log_value: Expr = Named((log_sd - offset) / power, f"log_{name}")
        jacobian = -build.data(f"{name}_volume", (), math.log(abs(self.power)))
        if (upper := catalog.support(self.prior.dist).upper) is not None:
            # x / sqrt(1 + (x / upper)^2) stays under the bound, and is near x where that is far off.
            bend = softplus(2 * (log_value - log(upper)))
            log_value, jacobian = log_value - 0.5 * bend, jacobian - bend
        return exp(log_value), log_value + jacobian
