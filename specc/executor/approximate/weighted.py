"""Importance sampling around a normal approximation, from a defensive mixture (Hesterberg, 1995).

Weights on the normal's own draws show where it is too wide, but not what lies beyond those draws. So the
mixture adds wider copies of the normal, and draws along each axis as far as the density has any mass.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from specc.backends.variational import Gaussian
from specc.executor.optimise.density import Density, log_density
from specc.stats.importance import heavy_tail, log_mean

# Pareto k needs many draws, however few the user wants. A large model gets fewer, to bound the memory.
_DRAWS, _FEWEST_DRAWS, MOST_ELEMENTS = 4_000, 100, 20_000_000
_WIDENING = 1.5  # in one dimension. It shrinks with the root of their number, so that the copies overlap
_WIDER_COPIES, _COPY_SHARE = 2, 1 / 8  # each against the normal's own draws
_FIRST_RADIUS, _LAST_RADIUS = 8.0, 1e15  # in sds: where a normal has just run out, and where float64 does
_NEGLIGIBLE = 25.0  # log mass below the centre's. Even 1,000 sds out, that cannot move an sd
_MOST_AXES = 2_000  # each costs two gradients
_MOST_TAILS, _TAIL_SHARE = 16, 1 / 40  # the heaviest ones get draws, each against the normal's own
_TAIL_START = 2.0  # in sds, where the normal's own draws thin out


@dataclass(frozen=True)
class Tail:
    """One side of an axis. `log_masses` are density times radius, against the centre, at doubling radii."""

    axis: int
    sign: float
    log_masses: tuple[float, ...]

    @property
    def reach(self) -> float:
        """The first radius, in sds, that holds no mass."""
        return _FIRST_RADIUS * 2 ** len(self.log_masses)


@dataclass(frozen=True, eq=False)
class Weighted:
    """Draws, also in the coordinates that whiten `normal`. The first `own` are the normal's own."""

    normal: Gaussian
    white: np.ndarray
    points: np.ndarray
    log_p: np.ndarray
    log_ratios: np.ndarray  # of the density to the mixture, so their mean is its normalising constant
    own: int
    tails: list[Tail]

    @property
    def log_q(self) -> np.ndarray:
        """The normal's log density at its own draws."""
        return _log_normal(self.normal, self.white[: self.own])

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to one, unless all are zero. Smoothing them would hide one draw that found far mass."""
        return normalised(self.log_ratios)

    @property
    def effective(self) -> float:
        return effective_size(self.weights)

    def is_reliable(self, fewest: float) -> bool:
        return self.effective >= fewest and heavy_tail(self.log_ratios) is None


def usual_count(size: int) -> int:
    """The number of a normal's own draws by which it is judged."""
    return max(min(_DRAWS, MOST_ELEMENTS // size), _FEWEST_DRAWS)


def weigh(density: Density, normal: Gaussian, count: int, rng: np.random.Generator) -> Weighted:
    """`count` draws of the normal and some defensive ones, each weighed against the whole mixture.

    That is unbiased for any density (Owen and Zhou, 2000), and no worse than the best part of the mixture.
    """
    size, tails = len(normal.mean), _scan_tails(density, normal)
    widths = (1 + _WIDENING / math.sqrt(size)) ** np.arange(1, _WIDER_COPIES + 1)
    in_copy, in_tail = math.ceil(_COPY_SHARE * count), math.ceil(_TAIL_SHARE * count)
    ends = np.cumsum([count, *[in_copy] * len(widths), *[in_tail] * len(tails)])
    white = np.empty((ends[-1], size))
    parts = iter(np.split(white, ends[:-1]))
    for width, part in zip([1.0, *widths], parts, strict=False):
        rng.standard_normal(out=part)
        part *= width
    for tail, part in zip(tails, parts, strict=True):
        rng.standard_normal(out=part)
        strata = (np.arange(in_tail) + rng.random(in_tail)) / in_tail
        part[:, tail.axis] = tail.sign * _TAIL_START * (tail.reach / _TAIL_START) ** strata

    # Each part's expected number of draws at each point, in logs. Squares far out must not be subtracted.
    squares = np.einsum("ij,ij->i", white, white)
    counts = [math.log(count) - squares / 2]
    counts += [math.log(in_copy) - squares / width**2 / 2 - size * math.log(width) for width in widths]
    counts += [math.log(in_tail) + _log_tail_density(tail, white) for tail in tails]
    constant = _log_normal(normal, np.zeros((1, size))) - math.log(len(white))
    points = coloured(normal, white)
    log_p = np.array([log_density(density, point) for point in points])
    return Weighted(
        normal, white, points, log_p, log_p - np.logaddexp.reduce(counts) - constant, count, tails
    )


def coloured(normal: Gaussian, white: np.ndarray) -> np.ndarray:
    """Draws of `normal`, from standard normal ones."""
    if normal.factor is not None:
        axes, stretch = _low_rank_root(normal)
        white = white + (white @ axes * (stretch - 1)) @ axes.T
    points = white @ normal.scale.T if normal.scale.ndim == 2 else white * normal.scale
    points += normal.mean
    return points


def normalised(log_weights: np.ndarray) -> np.ndarray:
    total = log_mean(log_weights) + math.log(len(log_weights))
    return np.exp(log_weights - total) if math.isfinite(total) else np.zeros_like(log_weights)


def effective_size(weights: np.ndarray) -> float:
    return float(1 / (weights @ weights)) if weights.any() else 0.0


def _scan_tails(density: Density, normal: Gaussian) -> list[Tail]:
    """The tails that reach further than a normal's, the heaviest first."""
    size = len(normal.mean)
    # Scales and coefficients stand at the ends of a long point, and the effects between are much alike.
    axes = np.argsort(-np.abs(np.arange(size) - size / 2), kind="stable")[:_MOST_AXES]
    centre, tails = log_density(density, normal.mean), []
    if not math.isfinite(centre):
        return []
    for axis in axes:
        direction = _direction(normal, axis)
        for sign in (-1.0, 1.0):
            radius, masses = _FIRST_RADIUS, []
            while radius < _LAST_RADIUS:
                mass = (
                    log_density(density, normal.mean + sign * radius * direction) + math.log(radius) - centre
                )
                if mass < -_NEGLIGIBLE:
                    break
                masses.append(mass)
                radius *= 2
            if masses:
                tails.append(Tail(int(axis), sign, tuple(masses)))
    return sorted(tails, key=lambda tail: -max(tail.log_masses))[:_MOST_TAILS]


def _direction(normal: Gaussian, axis: int) -> np.ndarray:
    """One sd along a whitened axis."""
    if normal.scale.ndim == 2:
        return normal.scale[:, axis]
    return coloured(normal, np.eye(1, len(normal.mean), axis))[0] - normal.mean


def _log_tail_density(tail: Tail, white: np.ndarray) -> np.ndarray:
    """Log-uniform along the tail and standard normal across it, less a standard normal's constant."""
    radius = tail.sign * white[:, tail.axis]
    (inside,) = np.nonzero((radius >= _TAIL_START) & (radius <= tail.reach))
    across = np.square(np.delete(white[inside], tail.axis, axis=1)).sum(axis=1)
    found = np.full(len(white), -np.inf)
    found[inside] = (math.log(math.tau) - across) / 2 - np.log(
        radius[inside] * math.log(tail.reach / _TAIL_START)
    )
    return found


def _log_normal(normal: Gaussian, white: np.ndarray) -> np.ndarray:
    log_volume = np.log(np.diag(normal.scale) if normal.scale.ndim == 2 else normal.scale).sum()
    if normal.factor is not None:
        log_volume += np.log(_low_rank_root(normal)[1]).sum()
    return -(np.einsum("ij,ij->i", white, white) + white.shape[1] * math.log(math.tau)) / 2 - log_volume


@lru_cache(maxsize=1)
def _low_rank_root(normal: Gaussian) -> tuple[np.ndarray, np.ndarray]:
    """The axes that the factor stretches, in units of the diagonal, and by how much."""
    assert normal.factor is not None
    axes, lengths, _ = np.linalg.svd(normal.factor / normal.scale[:, None], full_matrices=False)
    return axes, np.hypot(1, lengths)
