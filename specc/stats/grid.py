"""A density of one variable on an adaptive grid, for its integral and for draws by inversion."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Of the interpolated log density, wherever there is mass. So no probability is off by more than this share,
# and it would take some 10^10 draws to show that.
TOLERANCE = 1e-5
_NEGLIGIBLE = 30.0  # in log mass below the whole: 1e-13
_SAFETY = 4  # a cell may hide a peak this many times higher than its curvature suggests
_FIRST_NODES = np.sinh(np.linspace(-6, 6, 241))  # out to 200, whose exponential can still be squared
_PARTS = 4  # of a cell that is split
_NARROWEST = 1e-11  # such a cell holds an edge or a jump, and is left
_MOST_NODES = 50_000  # a normal density needs about 4,000
_LEAST_FALL = 0.1  # of the log density for each unit, at both ends


@dataclass(frozen=True)
class Grid:
    """The log density is linear between the nodes."""

    nodes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, log_density: Callable[[np.ndarray], np.ndarray], hints: np.ndarray) -> Grid | None:
        """None if the mass does not end within the grid, or the density is too rough for it.

        A peak between nodes shows in their curvature, however narrow it is, unless it stands on a smooth
        floor as a mixture's does. `hints` are points at which to look for those.
        """
        grid, new = cls(np.empty(0), np.empty(0)), np.union1d(_FIRST_NODES, hints[np.isfinite(hints)])
        with np.errstate(all="ignore"):
            while len(new):
                found = log_density(new)
                if len(grid.nodes) + len(new) > _MOST_NODES or (found == np.inf).any():
                    return None
                nodes, order = np.unique(np.append(grid.nodes, new), return_index=True)
                grid = cls(nodes, np.append(grid.values, np.where(np.isnan(found), -np.inf, found))[order])
                is_split = grid._is_coarse()
                steps = np.diff(nodes)[is_split, None] * np.arange(1, _PARTS) / _PARTS
                new = (nodes[:-1][is_split, None] + steps).ravel()
            return grid if grid._holds_the_mass() else None

    @property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce(self._log_masses()))

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        masses = np.exp(self._log_masses() - self.log_mass)
        ends = np.cumsum(masses)
        cell = np.searchsorted(ends, shares * ends[-1], side="right")
        share = ((ends[cell] - shares * ends[-1]) / masses[cell]).clip(0, 1)  # of the cell, above the point
        rise = self.values[cell + 1] - self.values[cell]
        # Within a cell the density is exponential, and is inverted from its higher end.
        fall = np.maximum(np.abs(rise), np.finfo(float).eps)
        inward = -np.log1p(np.where(rise > 0, share, 1 - share) * np.expm1(-fall)) / fall
        return self.nodes[cell] + np.diff(self.nodes)[cell] * np.where(rise > 0, 1 - inward, inward).clip(
            0, 1
        )

    def _log_masses(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            fall = np.fmax(np.abs(np.diff(self.values)), np.finfo(float).eps)
            return self._highest() + np.log(np.diff(self.nodes) * -np.expm1(-fall) / fall)

    def _highest(self) -> np.ndarray:
        return np.maximum(self.values[:-1], self.values[1:])

    def _is_coarse(self) -> np.ndarray:
        """Linear interpolation errs by an eighth of the curvature times the squared width."""
        widths, is_finite = np.diff(self.nodes), np.isfinite(self.values)
        curvature = np.abs(np.diff(np.diff(self.values) / widths)) / (widths[:-1] + widths[1:]) * 2
        curvature = np.pad(np.where(np.isfinite(curvature), curvature, 0), 1)
        error = np.maximum(curvature[:-1], curvature[1:]) * widths**2 / 8
        matters = self._highest() + _SAFETY * error + np.log(widths) > self.log_mass - _NEGLIGIBLE
        is_edge = is_finite[:-1] != is_finite[1:]
        return (is_edge | (matters & (error > TOLERANCE))) & (widths > _NARROWEST)

    def _holds_the_mass(self) -> bool:
        """Each tail must have ended, or be negligible and still falling. An improper one levels off."""
        if not np.isfinite(total := self.log_mass):
            return False
        for end, inner in ((0, 1), (-1, -2)):
            fall = (self.values[inner] - self.values[end]) / abs(self.nodes[inner] - self.nodes[end])
            if self.values[end] > -np.inf and not (
                fall > _LEAST_FALL and self.values[end] < total - _NEGLIGIBLE
            ):
                return False
        return True
