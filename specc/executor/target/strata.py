"""Splits a posterior with several modes into strata that have one each.

Stratum k has the density p(x) r_k(x), where r_k is the responsibility of component k in a mixture that
roughly follows the modes. The r_k sum to 1 everywhere, so the strata sum to the posterior however rough that
mixture is. This is umbrella sampling: r_k keeps a chain near its mode, and has no edge to diverge at.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from specc.catalog.formulas import log1p, softplus
from specc.executor.target.density import Target
from specc.executor.target.features import location_and_spread, unbounded
from specc.executor.target.modes import DISTINCT_WIDTHS, LocalMode
from specc.ir import build
from specc.ir.dims import Dim, Dims, shape_of, size_of
from specc.ir.model import Factor
from specc.ir.nodes import Data, Expr

_NU = 4  # of each component's Student t: with lighter tails a wide one would claim a narrow one's tails
# A power of the components, which keeps the borders but leaves no faint copy of a mode in other strata.
# Around a narrow mode it would dig a hole far wider than that mode, so there it is left out.
SHARPENINGS = (2, 6)  # the second is for modes that lie close, and yet have a deep valley between them
_REACH = 6.0  # in sds: a chain goes no further from its mode


@dataclass(frozen=True, eq=False)
class Component:
    """Of the mixture that divides the posterior. Its location and spread are those of the features."""

    target: Target
    log_mass: float
    location: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, mode: LocalMode) -> Component:
        return cls(mode.target, mode.log_mass, *location_and_spread(mode.target))


@dataclass(frozen=True, eq=False)
class Stratum:
    target: Target  # only its kernel includes the responsibility
    log_responsibilities: Expr  # of all strata
    has_hole: bool  # a far narrower stratum is cut out of it

    def responsibilities(self, points: np.ndarray) -> np.ndarray:
        """As (point, stratum)."""
        return np.exp(self.target.space.evaluate([self.log_responsibilities], points, self.target.tuning)[0])


def stratify(modes: Sequence[Component], sharpening: float, device: str) -> list[Stratum]:
    """One kernel serves all strata: which of them it computes is one of its inputs."""
    started, first = time.perf_counter(), modes[0].target
    model, dim = first.space.model, Dim.counted("stratum", len(modes))
    locations, spreads = np.array([(mode.location, mode.spread) for mode in modes]).swapaxes(0, 1)
    is_used = _telling_features(locations, spreads)
    log_weights = np.array([mode.log_mass for mode in modes]) - np.log(spreads[:, is_used]).sum(axis=1)

    holes = _have_holes(locations[:, is_used], spreads[:, is_used])

    names, start = model.names(), 0

    def data(name: str, dims: Dims, values: np.ndarray | float) -> Data:
        return build.data(names.claim(f"stratum_{name}"), dims, np.reshape(values, shape_of(dims)))

    terms: list[Expr] = [data("log_weight", (dim,), log_weights - log_weights.max())]
    # An unused feature gets a precision of zero.
    locations, spreads = np.where(is_used, locations, 0), np.where(is_used, spreads, np.inf)
    for prior in first.explored:
        for feature in unbounded(prior, model.variables()[prior.name]):
            own, start = slice(start, start + size_of(prior.dims)), start + size_of(prior.dims)
            if not is_used[own].any():
                continue
            clamped = feature
            for side in (-1, 1):
                edge, width, slope = (
                    data("edge", prior.dims, each)
                    for each in _edge(side * locations[:, own], spreads[:, own])
                )
                clamped = clamped - side * width * softplus(slope * (side * feature - edge))
            centre = data("centre", (dim, *prior.dims), locations[:, own])
            precision = data("precision", (dim, *prior.dims), 1 / (_NU * spreads[:, own] ** 2))
            terms.append(-(_NU + 1) / 2 * build.total(log1p(precision * (clamped - centre) ** 2), prior.dims))
    logs = data("power", (), 1 if any(holes) else sharpening) * build.add_all(terms)
    logs = logs - build.over("logsumexp", logs, dim)
    chosen = data("chosen", (dim,), np.zeros(len(modes)))
    factor = Factor(names.claim("stratum_responsibility"), chosen * logs)
    kernel = first.backend.kernel(replace(model, factors=(*model.factors, factor)), device)

    seconds = first.compile_seconds + time.perf_counter() - started
    strata = []
    for mode, one_hot, has_hole in zip(modes, np.eye(len(modes)), holes, strict=True):
        own_kernel = kernel.with_values({**mode.target.tuning, chosen: one_hot})
        target = replace(mode.target, kernel=own_kernel, compile_seconds=seconds)
        strata.append(Stratum(target, logs, has_hole))
    return strata


def _edge(locations: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Where to clamp each feature from above, over what width, and its reciprocal. Zeros for nowhere.

    Unclamped, the widest component would claim the far tail of the outermost, where its chains never go.
    But what lies beyond a far narrower one does belong to the wide one.
    """
    outermost = (locations + spreads).argmax(axis=0), np.arange(locations.shape[1])
    location, spread = locations[outermost], spreads[outermost]
    is_clamped = DISTINCT_WIDTHS * spread > spreads.max(axis=0)
    width = spreads.min(axis=0)  # a wider bend would displace the narrowest component
    return np.where(is_clamped, [location + spread, width, 1 / width], 0)


def _have_holes(locations: np.ndarray, spreads: np.ndarray) -> list[bool]:
    """Whether each mode has a far narrower one within its reach."""
    is_inside = (np.abs(locations - locations[:, None]) < _REACH * (spreads + spreads[:, None])).all(axis=2)
    is_narrower = (spreads * DISTINCT_WIDTHS < spreads[:, None]).any(axis=2)
    return list(map(bool, (is_inside & is_narrower).any(axis=1)))


def _telling_features(locations: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Marks, for each pair of modes, the feature with the largest Bhattacharyya distance between them.

    The errors of many features that tell nothing would add up, and drown the few that do.
    """
    is_used = np.zeros(locations.shape[1], dtype=bool)
    is_valid = (np.isfinite(locations + spreads) & (spreads > 0)).all(axis=0)
    for one, other in combinations(range(len(locations)), 2):
        variance = (spreads[one] ** 2 + spreads[other] ** 2) / 2
        distances = (locations[one] - locations[other]) ** 2 / (8 * variance)
        distances += np.log(variance / (spreads[one] * spreads[other])) / 2
        is_used[np.where(is_valid, distances, -1).argmax()] = True
    return is_used & is_valid
