"""How many cores there are to use."""

import os

_MOST_THREADS = 8


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def analysis_threads() -> int:
    """For work in NumPy, where each thread holds a chunk of its own in memory."""
    return min(available_cores(), _MOST_THREADS)
