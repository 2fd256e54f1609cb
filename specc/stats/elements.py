"""Work on each element of the draws, in blocks that suit the cache, the cores and a file."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from specc import storage
from specc.threads import in_order

_BLOCK = 2**17  # numbers in one block of elements, so that the work stays in the processor's cache
_LEAST_THREADED = 200_000  # numbers; for fewer, starting the threads costs more than it gains

Columns = dict[str, np.ndarray]


def blocks(draws: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of the elements of (chain, draw, ...), each a copy as (element, all draws)."""
    count = draws.shape[0] * draws.shape[1]
    step = max(1, _BLOCK // count)
    for run, slab in storage.slabs(draws.reshape(*draws.shape[:2], math.prod(draws.shape[2:])), 2):
        for start in range(0, slab.shape[2], step):
            block = np.array(slab[..., start : start + step].transpose(2, 0, 1), np.float64, order="C")
            yield slice(run.start + start, run.start + start + len(block)), block.reshape(-1, count)


def by_elements(
    work: Callable[[str, slice], Columns], sizes: Mapping[str, int], count: int
) -> dict[str, Columns]:
    """`work` on runs of each variable's elements, on all cores. It gives columns, which are joined."""
    tasks = []
    for name, size in sizes.items():
        # A file is read along each draw, so only long runs are quick.
        step = max(1, (storage.PIECE // 8 if storage.is_large(8 * size * count) else _BLOCK) // count)
        tasks += [(name, slice(start, start + step)) for start in range(0, max(size, 1), step)]
    apply = in_order if count * sum(sizes.values()) >= _LEAST_THREADED else map
    parts: dict[str, list[Columns]] = {name: [] for name in sizes}
    for (name, _), columns in zip(tasks, apply(lambda task: work(*task), tasks), strict=True):
        parts[name].append(columns)
    return {
        name: {key: np.concatenate([part[key] for part in own]) for key in own[0]}
        for name, own in parts.items()
    }
