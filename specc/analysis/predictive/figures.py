"""The posterior mean, sd and interval of each row of a target, computed in chunks on all cores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from specc.analysis.predictive.targets import Predictand
from specc.executor.progress import SILENT, Progress
from specc.ir.dims import shape_of, size_of
from specc.stats.intervals import DEFAULT_INTERVALS, Intervals, estimates
from specc.threads import in_runs

_RUN = 256_000  # rows times draws

# Is given the draws of each run, in order, with its place among the target's rows.
Sink = Callable[[Predictand, slice, np.ndarray], None]


@dataclass(frozen=True, eq=False)
class Figures:
    target: Predictand
    columns: dict[str, np.ndarray]  # each of `Intervals.columns`, as (rows, *elements)
    average: dict[str, np.ndarray] | None  # those of the mean over the rows


def rows_in_a_run(target: Predictand, count: int) -> int:
    return max(1, _RUN // (count * size_of(target.elements)))


def figures_of(
    target: Predictand,
    count: int,
    intervals: Intervals = DEFAULT_INTERVALS,
    sink: Sink | None = None,
    progress: Progress = SILENT,
) -> Figures:
    """A comparison of rows also gets that of their means."""
    size, sides, compare = len(target.rows), target.sides, target.compare
    columns = {key: np.empty((size, *shape_of(target.elements))) for key in intervals.columns}
    weights = np.ones(size) if target.weights is None else target.weights[target.rows]
    total: Any = 0.0

    def work(run: slice) -> tuple[slice, np.ndarray, dict[str, np.ndarray], Any]:
        if sides is None or compare is None:
            draws = target.draws(target.rows[run])
            return run, draws, estimates(draws[None], intervals), 0.0
        draws = compare(values := sides(target.rows[run]))
        return run, draws, estimates(draws[None], intervals), weighted_sum(values, weights[run])

    progress.stage(f"predicting {target.name}", size)
    for run, draws, found, part in in_runs(work, size, rows_in_a_run(target, count)):
        for key, values in found.items():
            columns[key][run] = values
        total = total + part
        if sink:
            sink(target, run, draws)
        progress.advance(run.stop)
    if compare is None or target.table is None or size < 2 or not weights.any():
        return Figures(target, columns, None)
    return Figures(target, columns, estimates(compare(total[:, None] / weights.sum())[None], intervals))


def weighted_sum(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the rows of (draws, rows, ...). A row of no weight may hold anything."""
    if not weights.all():
        values, weights = values[:, weights != 0], weights[weights != 0]
    return np.einsum("dr...,r->d...", values, weights)
