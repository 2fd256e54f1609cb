"""The forward algorithm, for many chains at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from specc.catalog.discrete import starts_and_depths
from specc.catalog.formulas import where
from specc.ir import build
from specc.ir.dims import Dim, shape_of, union, without
from specc.ir.nodes import Expr
from specc.passes.discrete.tables import log_sum
from specc.passes.discrete.variables import Variable


def forward(
    variable: Variable, previous: np.ndarray, single: Expr, pair: Expr, reduction: str = "logsumexp"
) -> Callable[[Dim, np.ndarray], Expr]:
    """alpha[now] = single[now] + logsumexp(the previous alpha[before] + pair[before, now], before).

    The result gives alpha at any blocks, along any dim. It is kept in logs, so that no state underflows.
    """
    plate, now, before = variable.plate, variable.now, variable.before
    steps, lanes = _layout(previous)
    step = Dim.counted(f"{variable.stem}_step", steps.max() + 1)
    count = int(lanes.max()) + 1
    # As rows, the lanes are the kernel's innermost loop, which is the one that is vectorised.
    lane = (Dim(f"{variable.stem}_lane", np.arange(count), is_rows=count > now.size),) if count > 1 else ()
    index = np.full((step.size, count), np.argmax(previous < 0))
    index[steps, lanes] = np.arange(plate.size)
    index = index.reshape(shape_of((step, *lane)))

    def laid_out(value: Expr) -> Expr:
        if not lane and np.array_equal(index, np.arange(plate.size)):
            return build.rename(value, plate, step)
        value = build.take(value, {plate: build.positions(f"{plate.name}_index", (step, *lane), index)})
        return build.spread(value, (step, *without(value.dims, step, *lane), *lane))

    def advance(alpha: Expr, is_start: Expr, own: Expr, moves: Expr = pair) -> Expr:
        return own + where(is_start, 0, log_sum(moves + build.rename(alpha, now, before), before, reduction))

    is_start = build.data(f"{variable.stem}_is_start", (step, *lane), previous[index] < 0)
    sequences = [is_start, laid_out(build.include(single, plate))]
    sequences += [laid_out(pair)] if plate in pair.dims else []
    dims = (*without(union([(now,), single.dims, pair.dims]), plate, before), *lane)
    alpha = build.scan(step, advance, build.spread(0, dims), *sequences)

    def at(dim: Dim, blocks: np.ndarray) -> Expr:
        places = zip((step, *lane), (steps, lanes), strict=False)
        return build.take(
            alpha, {own: build.positions(own.name, (dim,), each[blocks]) for own, each in places}
        )

    return at


def _layout(previous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The step and the lane of each block. Short chains follow each other in a lane, to waste few steps."""
    starts, depths = starts_and_depths(previous)
    lengths = np.bincount(starts, minlength=len(previous))
    offsets, lanes = np.zeros_like(lengths), np.zeros_like(lengths)
    lane, used, longest = 0, 0, lengths.max()
    for start in np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)].tolist():
        if used + lengths[start] > longest:
            lane, used = lane + 1, 0
        offsets[start], lanes[start], used = used, lane, used + lengths[start]
    return offsets[starts] + depths, lanes[starts]
