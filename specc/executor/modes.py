"""Looks for other modes from dispersed starts, so that whitening around one does not hide the rest."""

from __future__ import annotations

import numpy as np

from specc.executor.ascent import ascend, height
from specc.executor.prepare import Prepared
from specc.executor.tuning import scales

_SEARCHES = 6
# A mode this much lower than the best, in log density, holds no mass to speak of.
_NEGLIGIBLE = 12.0
# Two points are separate modes where the density between them dips this far.
_VALLEY = 5.0


def find_modes(prepared: Prepared, rng: np.random.Generator) -> tuple[Prepared, list[np.ndarray]]:
    """The modes that matter, best first. If a search beats the centre, the space is tuned again there."""
    peaks = _search(prepared, rng)
    if height(prepared.kernel, peaks[0]) > height(prepared.kernel, prepared.centre) + _NEGLIGIBLE:
        prepared = prepared.tuned_from(peaks[0])
        peaks = _search(prepared, rng)
    floor = height(prepared.kernel, peaks[0]) - _NEGLIGIBLE
    modes: list[np.ndarray] = []
    for peak in (prepared.centre, *peaks):
        if height(prepared.kernel, peak) >= floor and all(_is_apart(prepared, peak, mode) for mode in modes):
            modes.append(peak)
    return prepared, modes


def _search(prepared: Prepared, rng: np.random.Generator) -> list[np.ndarray]:
    units = scales(prepared.untuned, prepared.kernel, prepared.centre)
    starts = (_dispersed(prepared, rng) for _ in range(_SEARCHES))
    peaks = [ascend(prepared.kernel, start, units, steps=50, slope=0.3) for start in starts]
    return sorted([prepared.centre, *peaks], key=lambda peak: -height(prepared.kernel, peak))


def _dispersed(prepared: Prepared, rng: np.random.Generator) -> np.ndarray:
    """Coefficients anywhere within twice their own size, or within 2; all else within 2 of the centre."""
    space, tuning = prepared.untuned, prepared.tuning
    point = prepared.centre + rng.uniform(-2, 2, space.size)
    for block in space.model.blocks:
        if block.standard is None and block.weights["basis"] in tuning:
            ((now,),) = space.evaluate([block.value], prepared.centre[None], tuning)
            wanted = rng.uniform(-2, 2, len(now)) * np.maximum(np.abs(now), 1)
            point[space.slices[block.name]] = np.linalg.lstsq(tuning[block.weights["basis"]], wanted - now)[0]
    return point


def _is_apart(prepared: Prepared, one: np.ndarray, other: np.ndarray) -> bool:
    heights = [height(prepared.kernel, one + share * (other - one)) for share in np.linspace(0, 1, 7)]
    return min(heights) < min(heights[0], heights[-1]) - _VALLEY
