"""The mean, sd, interval, quantiles and median of draws, for many elements at once."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from specc.stats.convergence import is_constant, quantile
from specc.stats.elements import blocks


@dataclass(frozen=True)
class Intervals:
    """What `--interval`, `--central` and `--quantiles` ask for, and the names of the columns that result."""

    probability: float = 0.95
    central: bool = False  # equal tails, in place of the highest density
    quantiles: tuple[float, ...] = ()

    @property
    def tails(self) -> tuple[float, float]:
        return (1 - self.probability) / 2, (1 + self.probability) / 2

    @property
    def ends(self) -> tuple[str, str]:
        """As in `hdi_2.5%` and `hdi_97.5%`, or `q5%` and `q95%`."""
        low, high = (f"{'q' if self.central else 'hdi_'}{percent(share)}" for share in self.tails)
        return low, high

    @property
    def leading(self) -> tuple[str, ...]:
        """The columns before any diagnostics."""
        return tuple(dict.fromkeys(["mean", "sd", *self.ends, *map(_quantile_name, self.quantiles)]))

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.leading, "median"

    @property
    def kind(self) -> str:
        return "central" if self.central else "highest-density"

    def __str__(self) -> str:
        """As in `95% highest-density`."""
        return f"{percent(self.probability)} {self.kind}"


DEFAULT_INTERVALS = Intervals()


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def estimates(draws: np.ndarray, intervals: Intervals = DEFAULT_INTERVALS) -> dict[str, np.ndarray]:
    """Each of `intervals.columns` for draws of the shape (chain, draw, ...). One draw has only a mean."""
    shape = draws.shape[2:]
    if draws.shape[:2] == (1, 1):
        return dict.fromkeys(intervals.columns, np.full(shape, np.nan)) | {"mean": draws[0, 0, ...]}
    found = {key: np.empty(math.prod(shape)) for key in intervals.columns}
    with np.errstate(all="ignore"):
        for where, block in blocks(draws):
            for key, values in _of_block(block, intervals).items():
                found[key][where] = values
    return {key: values.reshape(shape) for key, values in found.items()}


def hdi(draws: np.ndarray, probability: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the narrowest interval that holds that share of draws of the shape (chain, draw, ...)."""
    return interval(draws, Intervals(probability))


def interval(draws: np.ndarray, intervals: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """Both ends. Those of a single draw are that draw."""
    found = estimates(draws, intervals)
    low, high = ("mean", "mean") if draws.shape[:2] == (1, 1) else intervals.ends
    return found[low], found[high]


def _quantile_name(share: float) -> str:
    return f"q{percent(share)}"


def _of_block(block: np.ndarray, intervals: Intervals) -> dict[str, np.ndarray]:
    """One sort of `block`, which is (element, all draws) and is overwritten, serves for every column."""
    block.sort()
    count, constant = block.shape[1], is_constant(block)
    block[constant] = block[constant, count // 2, None]
    shares = {_quantile_name(share): share for share in intervals.quantiles} | {"median": 0.5}
    if intervals.central:
        shares |= zip(intervals.ends, intervals.tails, strict=True)
    found = {key: quantile(block, share) for key, share in shares.items()}
    if not intervals.central:
        found |= zip(intervals.ends, _narrowest(block, intervals.probability), strict=True)
    found = {key: np.where(np.isnan(block[:, -1]), np.nan, values) for key, values in found.items()}
    # Measured from the median, a constant has exactly its value and an sd of zero.
    middle = np.nan_to_num(block[:, count // 2], posinf=0, neginf=0)
    block -= middle[:, None]
    shift = block.mean(axis=1)
    variance = (np.vecdot(block, block) - count * shift**2) / (count - 1)
    return found | {"mean": middle + shift, "sd": np.sqrt(variance)}


def _narrowest(ordered: np.ndarray, probability: float) -> tuple[np.ndarray, np.ndarray]:
    rows, count = np.arange(len(ordered)), ordered.shape[1]
    inside = min(int(probability * count), count - 1)
    start = (ordered[:, inside:] - ordered[:, : count - inside]).argmin(axis=1)
    return ordered[rows, start], ordered[rows, start + inside]
