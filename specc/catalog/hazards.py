"""Proportional hazards on a baseline of cubic M-splines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import sub

import numpy as np

from specc.catalog import lookup
from specc.catalog.bounds import tails_anywhere
from specc.catalog.calls import Argument, Call, Variable
from specc.catalog.domains import POSITIVE, Support
from specc.catalog.entry import Entry, Parameter, Sampler, Values, own_dim
from specc.catalog.formulas import Tails, equal, exp, log, log1mexp, maximum, minimum, named
from specc.ir.build import data, dot, include, over, total
from specc.ir.dims import Dim, Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number, Slice

ORDER = 4
# Spline j rests on the knots j to j + ORDER. Each of those is an argument, over the splines' own dim.
_KNOTS = tuple(f"knot_{place}" for place in range(ORDER + 1))
_GAUSS_NODES = 24  # between two knots, for the mean
_BISECTIONS, _NEWTON_STEPS = 14, 3


def knot_arguments(knots: np.ndarray, dim: Dim) -> dict[str, Expr]:
    """For `dim.size - 2` increasing knots, from 0 on."""
    padded = np.pad(knots, ORDER - 1, mode="edge")
    return {name: data(name, (dim,), padded[at : at + dim.size]) for at, name in enumerate(_KNOTS)}


def _splines(knots: Sequence[Expr], dim: Dim, x: Expr) -> tuple[Expr, Expr]:
    """Each M-spline at x >= 0, and its integral. Past the last knot, the splines keep their values.

    De Boor's recurrence holds for the integrals too: each is a weighted mean of two of the order below.
    """
    end = named("last_knot", over("max", knots[-1], dim))
    inside = named("time_within_knots", minimum(x, end))
    integrals = [named("i_spline", (inside >= knot) * (knot < end)) for knot in knots]
    for order in range(1, ORDER + 1):
        lower, integrals = integrals, []
        for first, last, left, right in zip(knots, knots[order:], lower, lower[1:], strict=False):
            share = minimum(maximum((inside - first) / (last - first + equal(first, last)), 0), 1)
            integrals.append(named("i_spline", right + share * (left - right)))
    splines = named("m_splines", ORDER * (lower[0] - lower[1]) / (knots[-1] - knots[0]))
    return splines, named("i_splines", integrals[0] + splines * (x - inside))


def i_splines(dist: Dist, x: Expr) -> Expr:
    """The integral of each spline up to `x`."""
    return _splines([dist.args[name] for name in _KNOTS], own_dim(dist), x)[1]


def _baseline(dist: Dist, x: Expr) -> tuple[Expr, Expr]:
    """The baseline hazard and its integral."""
    dim = own_dim(dist)
    weights = include(dist.args["baseline"], dim)
    splines, integrals = _splines([dist.args[name] for name in _KNOTS], dim, x)
    return dot(splines, weights, dim), dot(integrals, weights, dim)


def _log_survival(dist: Dist, integral: Expr) -> Expr:
    return named("log_survival", -exp(dist.args["eta"]) * integral)


class Cox(Entry):
    def support(self, dist: Dist) -> Support:
        return Support(Number(0.0))

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        hazard, integral = _baseline(dist, x)
        return dist.args["eta"] + log(hazard) + _log_survival(dist, integral)

    def log_tails(self, dist: Dist, x: Expr, strict: bool = False) -> Tails | None:
        def tails(inside: Expr) -> Tails:
            above = _log_survival(dist, _baseline(dist, inside)[1])
            return log1mexp(above), above

        return tails_anywhere(self.support(dist), x, strict, tails)

    def mean(self, dist: Dist) -> Expr:
        return self.mean_above(dist, Number(0.0))

    def mean_above(self, dist: Dist, lower: Expr) -> Expr:
        """The integral of the survival: by Gauss's rule between knots, and exactly after the last."""
        dim, node = own_dim(dist), Dim.counted("node", _GAUSS_NODES)
        piece = Dim.counted("piece", dim.size - ORDER + 1)
        entry = maximum(lower, 0)
        start, stop = (maximum(Slice(dist.args[name], dim, piece, ORDER - 1), entry) for name in _KNOTS[:2])
        before = _baseline(dist, entry)[1]
        # The nodes are squared to crowd them at the start, where a high hazard leaves all the survival.
        roots, weights = np.polynomial.legendre.leggauss(node.size)
        times = start + (stop - start) * data("nodes", (node,), ((1 + roots) / 2) ** 2)
        widths = (stop - start) * data("weights", (node,), weights * (1 + roots) / 2)
        within = total(widths * exp(_log_survival(dist, _baseline(dist, times)[1] - before)), (piece, node))
        hazard, integral = _baseline(dist, over("max", stop, piece))
        return entry + within + exp(_log_survival(dist, integral - before) - dist.args["eta"]) / hazard

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return self.draw_above(dist, Number(0.0), dims, sampler)

    def draw_above(self, dist: Dist, lower: Expr, dims: Dims, sampler: Sampler) -> np.ndarray:
        """The time at which the hazard since `lower` adds up to an exponential draw."""
        dim, shape = own_dim(dist), sampler.shape(dims)
        # A wrapper may have repeated the knots over its elements.
        ends = (
            sampler.values(dist.args[name], (*dims, dim)).reshape(-1, dim.size)[0] for name in _KNOTS[::ORDER]
        )
        knots = np.union1d(*ends)
        quartics = _polynomials(tuple(knots), sampler.blank)
        weights = sampler.values(include(dist.args["baseline"], dim), (*dims, dim))
        target = sampler.rng.standard_exponential(shape) * np.exp(-sampler.values(dist.args["eta"], dims))
        target = target + sampler.values(_baseline(dist, maximum(lower, 0))[1], dims)
        piece = (weights @ quartics[0, :, 1:] <= target[..., None]).sum(axis=-1)
        own = [np.take_along_axis(weights @ each, piece[..., None], axis=-1)[..., 0] for each in quartics]
        is_past, rest = piece == len(knots) - 1, target - own[0]
        share = np.where(is_past, rest / np.where(is_past, own[1], 1), _root(own[1:], rest))
        times = knots[piece] + share * np.append(np.diff(knots), knots[-1])[piece]
        times = np.maximum(times, sampler.values(lower, dims))
        return np.where((weights >= 0).all(axis=-1) & ~np.isnan(rest), times, np.nan)

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        log_odds = variable.formula("log_odds", lambda x: sub(*lookup.log_tails(dist, x)), variable.dims)
        args: dict[str, Argument] = {"log_odds": log_odds, "size": variable.dims}
        return Call("draw_by_inversion({log_odds}, {size}, lower=0.0)", args)


@lru_cache(maxsize=16)
def _polynomials(listed: tuple[float, ...], evaluator: Callable[[], Values]) -> np.ndarray:
    """The splines' integrals after each knot, as (power, spline, piece), in the share of the piece.

    The last piece, a line, is measured in units of the last knot.
    """
    knots, shares = np.array(listed), np.linspace(0, 1, ORDER + 1)
    dim = Dim.counted("spline", len(knots) + ORDER - 2)
    times = knots + shares[:, None] * np.append(np.diff(knots), knots[-1])
    share, piece = Dim.counted("share", len(shares)), Dim.counted("piece", len(knots))
    _, integrals = _splines([*knot_arguments(knots, dim).values()], dim, data("x", (share, piece), times))
    values = evaluator()(integrals, (share, dim, piece))[0]
    rises = np.tensordot(np.linalg.inv(np.vander(shares, increasing=True)[1:, 1:]), values[1:] - values[0], 1)
    return np.concatenate([values[:1], rises])


def _root(coefficients: Sequence[np.ndarray], target: np.ndarray) -> np.ndarray:
    """Where, from 0 to 1, a rising quartic through the origin reaches `target`."""
    (a, b, c, d), low, width = coefficients, np.zeros(target.shape), 1.0

    def excess(u: np.ndarray) -> np.ndarray:
        return u * (a + u * (b + u * (c + u * d))) - target

    for _ in range(_BISECTIONS):
        width /= 2
        low += width * (excess(low + width) < 0)
    u = low + width / 2
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):
            step = excess(u) / (a + u * (2 * b + u * (3 * c + 4 * u * d)))
            u = np.fmin(np.fmax(u - step, low), low + width)
    return u


ENTRIES = (
    Cox(
        name="Cox",
        meaning=(
            "a time, whose hazard is exp(eta) times a sum of cubic M-splines with the weights `baseline`, "
            "as in brms's `cox`"
        ),
        parameters=(
            Parameter("eta"),
            Parameter("baseline", POSITIVE, "vector"),
            Parameter("knots", takes="label", by_name=True, optional=True),
            *(Parameter(name, takes="vector", internal=True) for name in _KNOTS),
        ),
        own_dim="consumes",
    ),
)
