"""Values for the tunables of `centre` and `decorrelate`, from the curvature of the log density.

Each block is standardised by its conditional in a normal approximation. Where the posterior of the blocks is
normal, given the scales, it becomes exactly a standard normal.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from specc.executor.target.conditionals import BlockCurvature, Conditional
from specc.executor.target.density import Target, Tuning
from specc.ir.model import Block
from specc.ir.nodes import Data
from specc.ir.traverse import params_in
from specc.passes.fields import Field

_INFORMED = 1 + 1e-5  # less curvature than this, beside the prior's 1, is the error of the differences
_VANISHING = 1e-8  # an sd this much below a block's largest would magnify rounding past all digits
# What is kept of the curvature between blocks, when the whole of it has proved to hold only near the point.
_SHRINKAGE, _SHRINKAGE_OF_FACTORS = 0.7, 0.4


def candidate_tunings(target: Target, point: np.ndarray, *, newton: bool) -> Iterator[Tuning]:
    """Each standardises the blocks around `point`, or around a Newton step from it.

    The first is exact for a normal. The next shrink the dependence between blocks, and then drop the step.
    """
    space, blocks = target.space, target.space.model.blocks
    if not blocks:
        yield target.tuning
        return
    probe, neutral, sds, noise = _probe(target, point)
    places = [space.slices[each.name] for each in blocks]
    curvature = BlockCurvature(target.kernel.with_values(neutral), probe, blocks, places)
    # A factor multiplies other blocks, so its dependence is nonlinear. Between the others it stays exact.
    others = 1.0 if any(block.is_factor for block in blocks) else _SHRINKAGE
    shrunk = tuple(_SHRINKAGE_OF_FACTORS if block.is_factor else others for block in blocks)
    for steps, shrinkage in dict.fromkeys(
        [(newton, (1.0,) * len(blocks)), (newton, shrunk), (False, shrunk)]
    ):
        found = curvature.conditionals(newton=steps, shrinkage=shrinkage)
        yield _tuning(blocks, found, neutral, sds, noise)


def _tuning(
    blocks: Sequence[Block],
    found: list[Conditional],
    neutral: Tuning,
    sds: list[np.ndarray],
    noise: np.ndarray,
) -> Tuning:
    revised: dict[Data, np.ndarray] = {}
    earlier = _Earlier()
    by_stem = {block.stem: (normal, sd) for block, normal, sd in zip(blocks, found, sds, strict=True)}
    for block, normal, sd in zip(blocks, found, sds, strict=True):
        regression, values = earlier.given(block, normal.regression)
        if block.standard is None:
            old = {role: neutral[node] for role, node in block.tunables.items()}
            new = _for_coefficients(old, normal, regression, values, sd)
            earlier.add(block, old["offset"] + old["basis"] @ normal.mean, np.linalg.pinv(old["basis"], 0))
        elif isinstance(block, Field) and normal.precision:
            local, local_sd = by_stem[block.local] if block.local else (None, sd)
            offset = normal.mean + regression @ values
            new = normal.precision.tunables(offset, regression, sd, local.values if local else 1.0, local_sd)
        else:
            new = _for_effect(block, normal, regression, values, sd, by_stem)
            if not block.is_diagonal:
                earlier.add(block, sd * normal.mean, np.diag(_reciprocal(sd)))
        new |= {"noise": noise, "probe": np.zeros(())}
        revised |= {node: np.asarray(new.get(role, neutral[node])) for role, node in block.tunables.items()}
    return revised


def _probe(target: Target, point: np.ndarray) -> tuple[np.ndarray, Tuning, list[np.ndarray], np.ndarray]:
    """The same effects and coefficients under a tuning that tie no blocks together, with no correlations.

    Also each block's scale there, and the noise.
    """
    space, tuning = target.space, target.tuning
    blocks, probe = space.model.blocks, point.copy()
    for name in params_in(*(block.correlation for block in blocks if block.correlation is not None)):
        probe[space.slices[name]] = 0
    noises = [blocks[0].noise] if blocks[0].noise is not None else []
    found = [
        each[0] for each in space.evaluate([*(each.scale for each in blocks), *noises], probe[None], tuning)
    ]
    sds = [np.broadcast_to(sd, block.dim.size) for sd, block in zip(found, blocks, strict=False)]
    is_tied = [each.correlation is not None or each.root is not None for each in blocks]
    roots = [
        each.value if each.standard is None or tied else each.standard
        for each, tied in zip(blocks, is_tied, strict=True)
    ]

    neutral: dict[Data, np.ndarray] = {
        node: node.values for block in blocks for node in block.tunables.values()
    }
    neutral |= {block.probe: np.ones(()) for block in blocks if block.probe is not None}
    values = space.evaluate(roots, point[None], tuning)
    for block, sd, tied, (value,) in zip(blocks, sds, is_tied, values, strict=True):
        if block.standard is None:
            # In units of the target's scales, so that differences stay within a mode known to be narrow.
            basis, volume = block.tunables["basis"], block.tunables["log_determinant"]
            units = target.scales[space.slices[block.name]]
            neutral[basis] = tuning.get(basis, basis.values) * units
            neutral[volume] = np.asarray(tuning.get(volume, volume.values) + np.log(units).sum())
            neutral[block.tunables["offset"]] = value
            probe[space.slices[block.name]] = 0
        else:
            probe[space.slices[block.name]] = value / sd if tied else value
    return probe, neutral, sds, found[-1] if noises else np.ones(())


class _Earlier:
    """The dense blocks so far: each one's value at the mean, and the map from its value to its axes."""

    def __init__(self) -> None:
        self._blocks: list[tuple[str, np.ndarray, np.ndarray]] = []

    def add(self, block: Block, value: np.ndarray, to_axes: np.ndarray) -> None:
        self._blocks.append((block.name, value, to_axes))

    def given(self, block: Block, regression: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`regression` as one on the values of the blocks that `block` is given, and those values."""
        columns, values, start = [np.empty((len(regression), 0))], [np.empty(0)], 0
        for name, value, to_axes in self._blocks:
            if name in block.given:
                columns.append(regression[:, start : start + len(value)] @ to_axes)
                values.append(value)
            start += len(value)
        return np.hstack(columns), np.concatenate(values)


def _reciprocal(sd: np.ndarray) -> np.ndarray:
    return np.where(sd > _VANISHING * sd.max(), 1 / sd, 0)


def _for_effect(
    block: Block,
    normal: Conditional,
    regression: np.ndarray,
    given: np.ndarray,
    sd: np.ndarray,
    others: Mapping[str, tuple[Conditional, np.ndarray]],
) -> dict[str, np.ndarray]:
    """What the data alone say of the effect: the conditional precision less the prior's, and its mean."""
    values, offset, vectors = normal.values, normal.mean + regression @ given, normal.vectors
    if vectors is not None and "basis" in block.tunables:
        offset, regression = vectors.T @ offset, vectors.T @ regression
    elif vectors is not None:
        values = vectors**2 @ values
    is_informed = (values > _INFORMED) & (sd > 0)
    to_pull = np.where(is_informed, values / sd, 0)
    overlaps = {}
    for stem, slope in normal.slopes.items():
        (parent, parent_sd), at = others[stem], block.parents[stem]
        to_standard = _reciprocal(parent_sd)[at]
        offset = offset + slope * (to_standard > 0) * parent.mean[at]
        overlaps[f"on_{stem}"] = to_pull * slope * to_standard
    # The step in z that moves each element by its share of a common shift, for `cross`.
    direction = to_pull * (values - 1) / values**1.5
    return overlaps | {
        "level_direction": direction / (np.linalg.norm(direction) or 1),
        "basis": np.empty(0) if vectors is None else vectors,
        "precision": np.where(is_informed, (values - 1) / sd**2, 0),
        "offset": to_pull * offset,
        "coupling": to_pull[:, None] * regression,
    }


def _for_coefficients(
    old: Mapping[str, np.ndarray],
    normal: Conditional,
    regression: np.ndarray,
    given: np.ndarray,
    sd: np.ndarray,
) -> dict[str, np.ndarray]:
    """The basis is refined, not rebuilt, so that rounds together whiten what float64 cannot in one."""
    assert normal.vectors is not None
    basis, coupling = old["basis"] @ normal.vectors, old["basis"] @ regression
    prior_root = np.nan_to_num(basis / sd[:, None], posinf=0, neginf=0)
    _, singular, axes = np.linalg.svd(prior_root)
    return {
        "basis": basis @ axes.T,
        "data_share": np.clip(1 - singular**2, 0, 1),
        "log_determinant": old["log_determinant"] + np.linalg.slogdet(normal.vectors)[1],
        "offset": old["offset"] + old["basis"] @ normal.mean + coupling @ given,
        "coupling": coupling,
    }
