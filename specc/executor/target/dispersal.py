"""Points from which to look for modes: draws from the priors, and values on the scale of the data.

They are chosen in the user's variables, since the target's own coordinates are scaled to one mode. Any
points will do, so a poor one costs only time.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from specc import catalog
from specc.evaluate.expressions import Evaluator
from specc.executor.target.density import Target
from specc.executor.target.features import features_at, features_of
from specc.ir.dims import shape_of, size_of
from specc.ir.model import Prior
from specc.ir.nodes import Data
from specc.ir.traverse import params_in, walk

DISPERSION = 2  # starts lie within this many sds of a centre, as Stan's do

_MOST_MOVED = 600  # coordinates, since the map from features to them is a dense matrix
_MOST_ELEMENTS = 1_000_000  # of the points at which that map is measured, to bound the memory
_NEWTON_STEPS, _NEWTON_ELEMENTS = 3, 50_000  # they refine that map for each start, where that is as cheap
_NEAR_ENOUGH = 0.2  # the share of a move by which it may miss, and of the moves that may miss by more
_DIFFERENCE = 1e-3  # of an sd: the step that measures it
_DECADES = 3  # either side of 1, for the size of a value that has no prior to draw from


class Dispersal:
    """Moves the priors that depend on no other. Group effects follow them, as they are standardised."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self.is_effect = np.zeros(len(target.centre), dtype=bool)
        for block in target.space.model.blocks:
            self.is_effect[target.space.slices[block.name]] = block.standard is not None
        self._moved = np.flatnonzero(~self.is_effect)[
            : min(_MOST_MOVED, _MOST_ELEMENTS // len(target.centre))
        ]
        self._priors = [
            prior for prior in target.explored if not prior.parents and size_of(prior.dims) <= _MOST_MOVED
        ]
        self._outcomes, self._columns = _data_of(target)
        arguments = (each.dist.args for each in target.written.likelihoods)
        self._sigmas = params_in(*(each["sigma"] for each in arguments if "sigma" in each))
        self._known: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def starts(self, centre: np.ndarray, count: int) -> np.ndarray:
        """In all variables at once: by turns from the priors, from the data, and around zero."""
        rng, points = self._rng, np.tile(centre, (count, 1))
        jitter = self._target.scales * rng.uniform(-DISPERSION, DISPERSION, points.shape)
        if self._can_move:
            here, _ = self._linearised_at(centre)
            around_zero = rng.uniform(-DISPERSION, DISPERSION, (count, len(here))) * np.maximum(
                np.abs(here), 1
            )
            drawn = self._from_priors(count)
            sources = np.array([drawn, self._from_data(count, self._outcomes), around_zero, drawn])
            turns = np.arange(count) % len(sources)
            wanted = sources[turns, np.arange(count)]
            points = self._solved(centre, np.where(np.isfinite(wanted), wanted, around_zero))
            if self._outcomes:  # A mode that fits them closely may be far narrower than the jitter.
                jitter[np.ix_(turns == 1, self._moved)] = 0
        return points + jitter

    def matching(self, other: Target, points: np.ndarray) -> np.ndarray:
        """Points at which these priors have the values that they have at `points` of another tuning."""
        if not self._can_move:
            return points
        return self._solved(self._target.centre, features_at(other, self._priors, points))

    def lines(self, centre: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """In random order, each feature's direction and about `count` sorted steps, of which one is zero."""
        if not self._can_move:
            return
        here, inverse = self._linearised_at(centre)
        drawn, data = (
            self._from_priors(count // 2),
            self._from_data(count // 2, self._outcomes + self._columns),
        )
        steps = np.vstack([here, -here, np.zeros_like(here), drawn, data]) - here
        for feature in self._rng.permutation(len(here)):
            if inverse[:, feature].any():
                yield inverse[:, feature], np.unique(steps[np.isfinite(steps[:, feature]), feature])

    @property
    def _can_move(self) -> bool:
        return bool(len(self._moved)) and any(size_of(prior.dims) for prior in self._priors)

    def _solved(self, centre: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Points that have about those features, by the Gauss-Newton method from `centre`."""
        here, inverse = self._linearised_at(centre)
        points = centre + _finite(wanted - here) @ inverse.T
        for _ in range(_NEWTON_STEPS if points.size * len(self._moved) <= _NEWTON_ELEMENTS else 0):
            features, inverses = self._linearised(points)
            misses = _finite(wanted - features)
            points += (inverses @ misses[..., None])[..., 0]
            if np.mean(np.abs(misses) > _NEAR_ENOUGH * np.abs(wanted - here)) < _NEAR_ENOUGH:
                break
        return points

    def _linearised_at(self, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (key := centre.tobytes()) not in self._known:
            (features,), (inverse,) = self._linearised(centre[None])
            self._known[key] = features, inverse
        return self._known[key]

    def _linearised(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features at each point, and their Jacobian's pseudo-inverse as (point, coordinate, feature)."""
        moved, size = self._moved, points.shape[1]
        lengths = _DIFFERENCE * self._target.scales[moved]
        steps = np.zeros((len(moved) + 1, size))
        steps[np.arange(len(moved)), moved] = lengths
        values = features_at(self._target, self._priors, (points[:, None] + steps).reshape(-1, size))
        values = values.reshape(len(points), len(steps), -1)
        changes = _finite(values[:, :-1] - values[:, -1:])
        # Each feature has units of its own, which must not decide what counts as singular.
        units = np.abs(changes).max(axis=1, keepdims=True)
        units[units == 0] = 1
        inverse = np.zeros((len(points), size, values.shape[2]))
        inverse[:, moved] = lengths[:, None] * np.linalg.pinv((changes / units).swapaxes(1, 2)) / units
        return values[:, -1], inverse

    def _from_priors(self, count: int) -> np.ndarray:
        return features_of(self._priors, {prior.name: self._drawn(prior, count) for prior in self._priors})

    def _drawn(self, prior: Prior, count: int) -> np.ndarray:
        entry, rng, shape = catalog.entry_of(prior.dist), self._rng, (count, *shape_of(prior.dims))
        if entry.can_draw(prior.dist) and not params_in(*prior.dist.expressions()):
            return entry.draw(prior.dist, prior.dims, Evaluator().sampler(rng, count))
        return _admissible(prior, rng.choice([-1, 1], shape) * 10 ** rng.uniform(-_DECADES, _DECADES, shape))

    def _from_data(self, count: int, columns: list[np.ndarray]) -> np.ndarray:
        """A location is one of the data, and a positive variable a distance between two. Else not finite."""
        draws = {}
        for prior in self._priors:
            shape = (2, count, *shape_of(prior.dims))
            values = np.full(shape, np.nan)
            sources = self._rng.integers(max(len(columns), 1), size=count)
            for source in np.unique(sources) if columns else ():
                chosen = sources == source
                values[:, chosen] = self._rng.choice(columns[source], values[:, chosen].shape)
            is_positive = catalog.support(prior.dist).lower is not None
            is_scale = is_positive & ((self._rng.random(shape[1:]) < 1 / 2) | (prior.name in self._sigmas))
            draws[prior.name] = _admissible(prior, np.where(is_scale, values[0] - values[1], values[0]))
        return features_of(self._priors, draws)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)


def _admissible(prior: Prior, values: np.ndarray) -> np.ndarray:
    """With the sign and order that the prior demands. Other joint supports have no scale to match."""
    support = catalog.support(prior.dist)
    if support.lower is not None and support.upper is None:
        values = np.abs(values)
    if support.joint == "ordered" and prior.dist.over is not None:
        return np.sort(values, axis=1 + prior.dims.index(prior.dist.over))
    return values if support.joint is None else np.full_like(values, np.nan)


def _data_of(target: Target) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The values of the outcomes, and of the other columns of numbers that the likelihoods read."""

    def columns(nodes: Iterator[object]) -> list[np.ndarray]:
        arrays = (node.values for node in nodes if isinstance(node, Data))
        return [values.ravel() for values in arrays if values.dtype.kind == "f" and values.size]

    likelihoods = target.written.likelihoods
    arguments = (node for each in likelihoods for node in each.dist.expressions())
    return columns(walk(each.value for each in likelihoods)), columns(walk(arguments))
