"""The priors as written, on an unbounded scale: coordinates that mean the same under every tuning."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from specc import catalog
from specc.catalog.formulas import cos, log, sin
from specc.evaluate.density import evaluate_all
from specc.evaluate.expressions import Evaluator
from specc.executor.target.density import Target
from specc.ir.model import Model, Prior
from specc.ir.nodes import Expr, Number

_SPREAD_DRAWS = 100  # antithetic pairs; they give an sd to about 10%
_MOST_ELEMENTS = 2_000_000  # of those draws, to bound the memory
_SD_PER_MAD = 1.4826  # of a normal distribution


def unbounded(prior: Prior, value: Expr) -> list[Expr]:
    """`value` with the prior's fixed bounds mapped to infinity; for an angle, its cosine and sine."""
    if prior.dist.family == "VonMises":
        return [cos(value), sin(value)]
    support = catalog.support(prior.dist)
    if support.joint == "correlation":
        return [value]  # its diagonal lies on the bound
    lower, upper = (_outermost(end, pick) for end, pick in ((support.lower, min), (support.upper, max)))
    if lower is not None and upper is not None:
        return [log(value - lower) - log(upper - value)]
    if lower is not None:
        return [log(value - lower)]
    return [value if upper is None else -log(upper - value)]


def features_of(priors: Sequence[Prior], draws: Mapping[str, np.ndarray]) -> np.ndarray:
    """As (draws, features), from draws of the shape (draws, *dims)."""
    evaluate = Evaluator(draws)
    parts = [evaluate(node) for prior in priors for node in unbounded(prior, prior.param)]
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def features_at(target: Target, priors: Sequence[Prior], points: np.ndarray) -> np.ndarray:
    names = [prior.name for prior in priors]
    return features_of(priors, target.space.variables(names, points, target.tuning))


def judged_draws(
    model: Model, names: Sequence[str], draws: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The named variables from the priors' `draws`, both as (chain, draw, *dims). By default the priors.

    A job may have fixed some of them, which leaves them out of its model.
    """
    nodes = {name: node for name, node in model.variables().items() if name in names}
    if not nodes:
        return dict(draws)
    shape = next(iter(draws.values())).shape[:2]
    flat = {name: values.reshape(math.prod(shape), *values.shape[2:]) for name, values in draws.items()}
    found = zip(nodes, evaluate_all(list(nodes.values()), flat), strict=True)
    return {name: values.reshape(*shape, *values.shape[1:]) for name, values in found}


def location_and_spread(target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The median and a robust sd of every feature, under the target's normal approximation."""
    return robust_moments(features_at(target, target.explored, _normal_points(target)))


def centre_and_spread_of(target: Target, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The elements of the named variables at the target's centre, and their robust sds around it."""
    points = np.vstack([target.centre, _normal_points(target)])
    draws = judged_draws(target.written, names, target.user_draws(points[None]))
    elements = np.hstack([values.reshape(len(points), -1) for values in draws.values()])
    return elements[0], robust_moments(elements)[1]


def _normal_points(target: Target) -> np.ndarray:
    count = max(min(_SPREAD_DRAWS, _MOST_ELEMENTS // len(target.centre)), 2)
    steps = target.scales * np.random.default_rng(0).normal(size=(count, len(target.centre)))
    return target.centre + np.vstack([steps, -steps])


def robust_moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    location = np.median(features, axis=0)
    with np.errstate(invalid="ignore"):
        return location, _SD_PER_MAD * np.median(np.abs(features - location), axis=0)


def _outermost(bound: Expr | None, pick: Callable[..., float]) -> Expr | None:
    if bound is None or not bound.is_data:
        return None
    value = float(pick(Evaluator()(bound).ravel(), default=np.inf))
    return Number(value) if np.isfinite(value) else None
