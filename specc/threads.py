"""Chunks of work in NumPy, on all cores."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from specc.cores import analysis_threads, one_blas_thread

# Once it has freed a block this large, glibc reuses each run's memory instead of mapping it anew.
_LARGE_BLOCK = 30 * 2**20

Task = TypeVar("Task")
Done = TypeVar("Done")


def in_runs(work: Callable[[slice], Done], size: int, step: int) -> Iterator[Done]:
    """`work` on each run of `step` among `size` places."""
    return in_order(work, [slice(start, min(start + step, size)) for start in range(0, size, step)])


def in_order(work: Callable[[Task], Done], tasks: Sequence[Task]) -> Iterator[Done]:
    """As `map`, with only a few tasks under way at a time."""
    if len(tasks) < 2:
        yield from map(work, tasks)
        return
    np.empty(_LARGE_BLOCK, np.uint8)
    threads = analysis_threads()
    pending: deque[Future[Done]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
