"""Values for the tunables of `cross`, from the curvature along the means of the crossed effects."""

from __future__ import annotations

import numpy as np

from specc.executor.target.density import Target
from specc.passes.cross import crossed_blocks

_STEP = 0.1  # of a central difference, in sds of the standardised effects
_LEAST_CURVATURE = 1e-9  # less is the error of the differences


def with_means_whitened(target: Target) -> Target:
    """`target` has its blocks' directions, and as yet no step along them."""
    if not (blocks := crossed_blocks(target.space.model)):
        return target
    directions = np.zeros((len(blocks), len(target.centre)))
    for direction, block in zip(directions, blocks, strict=True):
        direction[target.space.slices[block.name]] = target.tuning[block.tunables["level_direction"]]
    kernel, centre = target.kernel, target.centre
    changes = [kernel(centre - step)[1] - kernel(centre + step)[1] for step in _STEP * directions]
    curvature = directions @ np.transpose(changes) / (2 * _STEP)
    # An effect of which the data say nothing has no direction.
    curvature = (curvature + curvature.T) / 2 + np.diag(~directions.any(axis=1))
    if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature)[0] < _LEAST_CURVATURE:
        return target
    along = np.linalg.cholesky(np.linalg.inv(curvature)) - np.eye(len(blocks))
    tuning = dict(target.tuning)
    for row, block in enumerate(blocks):
        for column, earlier in enumerate(blocks[: row + 1]):
            tuning[block.tunables[f"along_{earlier.stem}"]] = np.asarray(along[row, column])
    return target.retuned(tuning, centre)
