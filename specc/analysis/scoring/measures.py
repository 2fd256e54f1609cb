"""What each row's predictive distribution says of the value that was recorded."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from specc import catalog
from specc.analysis.predictive.realisation import Realisation
from specc.analysis.replicates import expected_values, recorded_cells, recorded_ranges
from specc.evaluate.expressions import constant
from specc.ir.dims import size_of
from specc.ir.model import Likelihood
from specc.stats.scoring import crps
from specc.threads import in_runs

_RUN = 256_000  # cells times draws, for one thread

# Arrays whose first axis runs over rows. `elpd` has no other. `probabilities` is (rows, cells, categories).
# `mean`, `crps`, and the probabilities `below` and `within` (up to and with) the value are (rows, cells).
RowScores = dict[str, np.ndarray]


def measures(
    source: Realisation, name: str, rows: np.ndarray, weights: np.ndarray | None = None
) -> RowScores:
    """Of the outcome `name` at those positions. `weights` are (rows, draws), and sum to one in each row."""
    likelihood = next(each for each in source.model.likelihoods if each.name == name)
    if not catalog.entry_of(likelihood.dist).can_draw(likelihood.dist):
        return {}
    cells = size_of(likelihood.dims[1:])
    recorded = recorded_cells(likelihood.value, likelihood, rows)
    lower, upper = recorded_ranges(likelihood, rows, recorded)
    is_yes_or_no = is_binary(likelihood)  # Then its mean is the whole distribution.

    def by_cell(values: np.ndarray, *more: int) -> np.ndarray:
        return np.ascontiguousarray(np.moveaxis(values.reshape(source.count, -1, cells, *more), 0, -1))

    def work(run: slice) -> RowScores:
        own = None if weights is None else weights[run, None]
        means = expected_values(source, name, rows[run])
        if means is not None and likelihood.categories is not None:
            chances = by_cell(means, likelihood.categories.size)
            return {"probabilities": _average(chances, None if own is None else own[:, None])}
        if means is not None and is_yes_or_no:
            return {"mean": _average(by_cell(means), own)}
        draws = by_cell(source.outcomes(likelihood, rows[run]))
        with np.errstate(all="ignore"):
            return {
                "mean": _average(draws if means is None else by_cell(means), own),
                "crps": crps(draws, own, recorded[run]),
                "below": _average(draws < lower[run, :, None], own),
                "within": _average(draws <= upper[run, :, None], own),
            }

    return joined(in_runs(work, len(rows), max(1, _RUN // (source.count * cells))))


def is_binary(likelihood: Likelihood) -> bool:
    support = catalog.support(likelihood.dist)
    if not support.discrete or support.joint or support.upper is None or not support.upper.is_data:
        return False
    return np.nanmax(constant(support.upper)) == 1 and not (constant(likelihood.value) < 0).any()


def joined(parts: Iterable[RowScores]) -> RowScores:
    first, *others = parts
    return {key: np.concatenate([first[key], *(each[key] for each in others)]) for key in first}


def _average(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values.mean(axis=-1) if weights is None else np.vecdot(weights, values)
