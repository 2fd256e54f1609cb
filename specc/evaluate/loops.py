"""A loop in NumPy, whose time per step hardly depends on how many draws take that step."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

# The next state, from the state, an element of each sequence, and the invariants.
Step = Callable[[Sequence[np.ndarray]], np.ndarray]

_WIDE = 2048  # elements, at which a step costs as much as calling NumPy for it
_SHORTEST = 500  # steps of a block


def run_loop(
    step: Step,
    steps: int,
    state: np.ndarray,
    sequences: Sequence[np.ndarray],
    invariants: Sequence[np.ndarray],
) -> np.ndarray:
    """The states, as (draws, steps, ...). The first axis of each argument is the draws, or has length 1.

    A long loop over few draws is cut into blocks that run side by side, each from a guess at the state before
    it. Those whose guess was wrong run again, from the end of the block before. That gives the very same
    numbers, and takes two or three rounds if the loop forgets its past.
    """
    count = max(map(len, [state, *sequences, *invariants]))
    varying = [state, *(each[:, :1] for each in sequences), *(each for each in invariants if len(each) > 1)]
    width = max(math.prod(each.shape[1:]) for each in varying)
    blocks = min(_WIDE // max(1, count * width), steps // _SHORTEST)
    if blocks < 4:
        return _in_turn(step, steps, count, state, sequences, invariants)
    length = -(-steps // blocks)
    places = np.minimum(np.arange(blocks * length), steps - 1).reshape(blocks, length)
    starts = np.array(np.broadcast_to(state[:, None], (count, blocks, *state.shape[1:])), dtype=np.float64)
    states, stale = np.empty((count, blocks, length, *state.shape[1:])), np.arange(blocks)

    def side_by_side(values: np.ndarray) -> np.ndarray:
        shape = values.shape[2:]
        return np.broadcast_to(values, (count, len(stale), *shape)).reshape(count * len(stale), *shape)

    while len(stale):
        inputs = [side_by_side(each[:, places[stale]]) for each in sequences]
        shared = [each if len(each) == 1 else side_by_side(each[:, None]) for each in invariants]
        found = _in_turn(step, length, count * len(stale), side_by_side(starts[:, stale]), inputs, shared)
        states[:, stale] = found.reshape(count, len(stale), *found.shape[1:])
        ends, guesses = states[:, :-1, -1], starts[:, 1:]
        differs = (ends != guesses) & ~(np.isnan(ends) & np.isnan(guesses))
        stale = 1 + np.flatnonzero(np.moveaxis(differs, 1, 0).reshape(blocks - 1, -1).any(axis=1))
        starts[:, 1:] = ends
    return states.reshape(count, blocks * length, *state.shape[1:])[:, :steps]


def _in_turn(
    step: Step,
    steps: int,
    count: int,
    state: np.ndarray,
    sequences: Sequence[np.ndarray],
    invariants: Sequence[np.ndarray],
) -> np.ndarray:
    # NumPy is slow along a short innermost axis, and its results keep the layout of its arguments.
    order: Literal["C", "F"] = "F" if count > max(state.shape[1:], default=count) else "C"
    if order == "F":
        sequences, invariants = (list(map(np.asfortranarray, each)) for each in (sequences, invariants))
    states = np.empty((count, steps, *state.shape[1:]), order=order)
    for at in range(steps):
        state = states[:, at] = step([state, *(each[:, at] for each in sequences), *invariants])
    return states
