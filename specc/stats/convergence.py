"""Convergence statistics of draws, for many elements at once.

R-hat and ESS are the rank-normalised, split-chain ones of Vehtari and others (2021).
ArviZ gives the same numbers, but takes longer to import than most fits take to run.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from specc.stats.elements import Columns, blocks, by_elements

FIGURES = ("r_hat", "ess_bulk", "ess_tail", "mcse_mean")

_DIRECT_LAGS = (8, 16, 32)  # tried in turn; a Fourier transform gives every lag, and costs as much as 50
FEWEST_DRAWS = 4  # each half of a chain needs a variance
_ROUNDING = 16 * np.finfo(float).eps  # the relative error of a value that a few operations made
_TAILS = (0.05, 0.95)  # the quantiles that define the tail ESS


def convergence(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Each of `FIGURES` for draws of the shape (chain, draw, ...), over the trailing shape.

    They are NaN for an element that is constant or not finite, and for chains of under four draws.
    A single chain gets the R-hat of its two halves.
    """
    shape = draws.shape[2:]
    figures = np.full((len(FIGURES), math.prod(shape)), np.nan)
    if draws.shape[1] >= FEWEST_DRAWS:
        with np.errstate(all="ignore"):
            for where, block in blocks(draws):
                chains = block.reshape(len(block), *draws.shape[:2])
                is_binary = all(((x == 0) | (x == 1)).all() for x in (block[:, 0], block))
                figures[:, where] = _binary_figures(chains) if is_binary else _figures(chains)
    return {name: values.reshape(shape) for name, values in zip(FIGURES, figures, strict=True)}


def convergence_of_each(variables: Mapping[str, np.ndarray]) -> dict[str, Columns]:
    """`convergence` of several variables, on all cores."""
    shape = next((values.shape[:2] for values in variables.values()), (1, 1))
    sizes = {name: values[0, 0].size for name, values in variables.items()}
    flat = {name: values.reshape(*shape, sizes[name]) for name, values in variables.items()}
    found = by_elements(lambda name, run: convergence(flat[name][..., run]), sizes, math.prod(shape))
    return {
        name: {key: column.reshape(values.shape[2:]) for key, column in found[name].items()}
        for name, values in variables.items()
    }


def ess_of_mean(draws: np.ndarray) -> np.ndarray:
    """That behind `mcse_mean`, for each element in row-major order. It needs no ranks."""
    found = np.full(math.prod(draws.shape[2:]), np.nan)
    with np.errstate(all="ignore"):
        for where, block in blocks(draws) if draws.shape[1] >= FEWEST_DRAWS else ():
            ends = np.column_stack([block.min(axis=1), block.max(axis=1)])
            unit = (block - ends[:, :1]) / np.diff(ends)
            ess = _ess(*_centre(_split(unit.reshape(-1, *draws.shape[:2]))))
            found[where] = np.where(_varies(ends), ess, np.nan)
    return found


def e_bfmi(energy: np.ndarray) -> np.ndarray:
    """The estimated Bayesian fraction of missing information of each chain, from energies (chain, draw)."""
    if energy.shape[1] < 2:
        return np.full(len(energy), np.nan)
    with np.errstate(all="ignore"):
        return np.square(np.diff(energy)).mean(axis=1) / energy.var(axis=1, ddof=1)


def is_constant(ordered: np.ndarray) -> np.ndarray:
    """Whether each row's values differ by rounding at most, as on the diagonal of a correlation matrix."""
    width = ordered[:, -1] - ordered[:, 0]
    return np.isfinite(width) & (width <= _ROUNDING * np.abs(ordered[:, 0]))


def _varies(ordered: np.ndarray) -> np.ndarray:
    return np.isfinite(ordered[:, -1] - ordered[:, 0]) & ~is_constant(ordered)


def _figures(chains: np.ndarray) -> np.ndarray:
    """`FIGURES` by element, for (element, chain, draw)."""
    halves = _split(chains)
    pooled, split = chains.reshape(len(chains), -1), halves.reshape(len(chains), -1)
    # All series are judged in one pass: R-hat takes the first two, and ESS all but the first.
    series = np.empty((5, *split.shape))
    folded, bulk, low, high, unit = series
    ordered, middle = _score(split, bulk), split.shape[1] // 2
    distances = split - ordered[:, middle - 1 : middle + 1].mean(axis=1, keepdims=True)
    _score(np.abs(distances, out=distances), folded)

    everything = ordered if split.shape == pooled.shape else np.sort(pooled)
    for tail, share in zip((low, high), _TAILS, strict=True):
        tail[:] = split <= quantile(everything, share)[:, None]
    # On a scale of one, so that squares neither overflow nor vanish.
    width, count = everything[:, -1] - everything[:, 0], pooled.shape[1]
    scaled = pooled - everything[:, middle, None]
    scaled /= width[:, None]
    sd = width * np.sqrt((np.vecdot(scaled, scaled) - scaled.sum(axis=1) ** 2 / count) / (count - 1))
    unit[:] = _split(scaled.reshape(chains.shape)).reshape(split.shape)

    size, (centred, between) = len(chains), _centre(series.reshape(-1, *halves.shape[1:]))
    r_hat = _r_hat(centred[: 2 * size], between[: 2 * size]).reshape(2, size)
    ess_bulk, ess_low, ess_high, ess_mean = _ess(centred[size:], between[size:]).reshape(4, size)
    figures = np.fmax(*r_hat), ess_bulk, np.minimum(ess_low, ess_high), sd / np.sqrt(ess_mean)
    return np.where(_varies(everything), figures, np.nan)


def _binary_figures(chains: np.ndarray) -> np.ndarray:
    """`_figures` of zeros and ones. Their ranks and tails are linear in them, so one ESS serves for all."""
    figures, count = np.full((len(FIGURES), len(chains)), np.nan), chains[0].size
    ones = chains.sum(axis=(1, 2))
    if (varies := (ones > 0) & (ones < count)).any():
        halves, ones = _split(chains[varies]), ones[varies]
        centred = _centre(halves)
        ess, total = _ess(*centred), halves[0].size
        # A quantile of 1 has every draw at or below it, and such a constant counts in full.
        tails = [np.where(share * (count - 1) >= count - ones, total, ess) for share in _TAILS]
        variance = ones * (count - ones) / (count * (count - 1))
        figures[:, varies] = _r_hat(*centred), ess, np.minimum(*tails), np.sqrt(variance / ess)
    return figures


def _split(chains: np.ndarray) -> np.ndarray:
    """Each chain as two; the middle one of an odd number of draws is left out."""
    half, odd = divmod(chains.shape[2], 2)
    even = np.delete(chains, half, axis=2) if odd else chains
    return even.reshape(len(chains), -1, half)


def quantile(ordered: np.ndarray, share: float) -> np.ndarray:
    below, part = divmod(share * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + (part > 0)]
    return np.where(low == high, low, low + part * (high - low))  # Both may be infinite.


def _sort(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted rows, and where in the flattened array each value came from.

    NumPy sorts integers three times as fast as it finds an order. The bits of a positive float order as an
    integer does, so its last few can carry its position. A row in which those bits mattered is sorted again.
    """
    mask = (1 << rows.size.bit_length()) - 1
    order = (rows - rows.min(axis=1, keepdims=True)).view(np.int64)
    order &= ~mask
    order |= np.arange(rows.size).reshape(rows.shape)
    order.sort()
    order &= mask
    ordered = rows.take(order, mode="clip")
    for row in np.flatnonzero(~(ordered[:, 1:] >= ordered[:, :-1]).all(axis=1)):
        again = ordered[row].argsort(kind="stable")
        order[row], ordered[row] = order[row, again], ordered[row, again]
    return ordered, order


def _score(rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Writes the normal scores of each row's ranks, and returns the sorted rows. Ties share a mean rank."""
    (ordered, order), count = _sort(rows), rows.shape[1]
    table, scores = _score_table(count), out.reshape(-1)
    scores[order.ravel()] = np.tile(table[::2], len(rows))
    repeats = np.zeros(ordered.shape, dtype=bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:, 1:])
    if len(tied := np.flatnonzero(repeats)):
        opens = np.concatenate([[True], tied[1:] - tied[:-1] > 1, [True]])
        first, last = tied[opens[:-1]] - 1, tied[opens[1:]]
        scores[order.take(first)] = shared = table[first % count + last % count]
        scores[order.take(tied)] = shared[opens[:-1].cumsum() - 1]
    return ordered


@lru_cache(maxsize=4)
def _score_table(count: int) -> np.ndarray:
    """Blom's scores for the ranks 1, 1.5, 2 and so on to `count`."""
    shares = (np.arange(2, count + 1) / 2 - 3 / 8) / (count + 1 / 4)
    lower = np.array(list(map(NormalDist().inv_cdf, shares.tolist())))
    return np.concatenate([lower, [0.0], -lower[::-1]])


def _centre(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Subtracts each chain's mean, in place. Returns the chains, and the variance of their means."""
    means = chains.mean(axis=2)
    chains -= means[..., None]
    return chains, means.var(axis=1, ddof=1)


def _r_hat(centred: np.ndarray, between: np.ndarray) -> np.ndarray:
    _, chains, length = centred.shape
    within = np.vecdot(centred, centred).sum(axis=1) / (chains * (length - 1))
    return np.sqrt(between / within + (length - 1) / length)


def _ess(centred: np.ndarray, between: np.ndarray) -> np.ndarray:
    """Most sequences end within a few lags, so further ones are computed only for the others."""
    length, total = centred.shape[2], centred[0].size
    time, left = np.empty(len(centred)), np.arange(len(centred))
    known = np.empty((len(centred), 0))
    for lags in (*_DIRECT_LAGS, None):
        if lags is None:
            known = _autocovariance(centred)
        else:
            new = range(known.shape[1], min(lags, length))
            products = [np.vecdot(centred[..., lag:], centred[..., : length - lag]) for lag in new]
            known = np.hstack([known, np.sum(products, axis=2).T / total])
        time[left], settled = _correlation_time(known, between[left], length)
        if settled.all():
            break
        left, centred, known = left[~settled], centred[~settled], known[~settled]
    return np.where(np.isnan(time), total, total / np.maximum(time, 1 / math.log10(total)))


def _autocovariance(centred: np.ndarray) -> np.ndarray:
    """At every lag, averaged over the chains."""
    length = centred.shape[2]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).mean(axis=1)
    return np.fft.irfft(power, padded)[:, :length] / length


def _correlation_time(
    autocovariance: np.ndarray, between: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Geyer's initial monotone sequence estimate, and whether the sequence ended within the given lags."""
    variance = autocovariance[:, :1]
    rho = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between[:, None])
    rho[:, 0] = 1
    pairs = rho[:, :-1:2] + rho[:, 1::2]
    index, rows = np.arange(pairs.shape[1]), np.arange(len(rho))
    ends = ~(pairs > 0) | (2 * index + 4 >= length)
    end = ends.argmax(axis=1)
    monotone = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=index < end[:, None])
    even = rho[rows, 2 * end]
    last = np.where((even > 0) | (pairs[rows, end] >= 0), even, 0)
    return np.where(np.isnan(pairs[:, 0]), np.nan, 2 * monotone + last - 1), ends.any(axis=1)
