"""The table of `summary.csv`: a row for each element of each stored variable."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from specc.analysis.fitted import Fitted
from specc.ir.dims import Dims, size_of
from specc.stats.circular import circular_mean, circular_sd, influence_on_mean, wrapped
from specc.stats.convergence import FIGURES, convergence
from specc.stats.elements import Columns, by_elements
from specc.stats.intervals import DEFAULT_INTERVALS, Intervals, estimates
from specc.storage import read

ESTIMATES = DEFAULT_INTERVALS.leading
DIAGNOSTICS = ("mcse_mean", "ess_bulk", "ess_tail", "r_hat")


@dataclass(frozen=True, eq=False)
class Summary:
    names: list[str]  # of the elements, as in `b[308, slope]`
    columns: Mapping[str, np.ndarray]  # NaN where a statistic does not apply
    spans: Mapping[str, range]  # the rows of each variable
    intervals: Intervals = DEFAULT_INTERVALS

    @property
    def header(self) -> tuple[str, ...]:
        return "variable", *self.columns

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each row, in the order of `header`."""
        return zip(self.names, *(column.tolist() for column in self.columns.values()), strict=True)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows()]


def summarise(
    fitted: Fitted, variables: Iterable[str] | None = None, intervals: Intervals = DEFAULT_INTERVALS
) -> Summary:
    """Of the given priors and deterministics; by default of the stored ones."""
    names: list[str] = []
    spans, chosen = {}, list(dict.fromkeys(fitted.stored if variables is None else variables))
    for name in chosen:
        start = len(names)
        names += element_names(name, fitted.reported_dims(name))
        spans[name] = range(start, len(names))
    # Those that are not stored are computed for the occasion, so they are held one at a time.
    stored = [name for name in chosen if name in fitted.stored]
    found = _statistics(fitted, stored, intervals)
    parts = [(found if name in found else _statistics(fitted, [name], intervals))[name] for name in chosen]
    keys = (*intervals.leading, *DIAGNOSTICS, "median")
    columns = {key: np.concatenate([[], *(part[key] for part in parts)]) for key in keys}
    return Summary(names, columns, spans, intervals)


def element_names(name: str, dims: Dims) -> list[str]:
    """`b[308, intercept]`, `b[308, slope]` and so on, in row-major order."""
    if not dims:
        return [name]
    labels = [list(map(str, dim.labels.tolist())) for dim in dims]
    return [f"{name}[{', '.join(each)}]" for each in itertools.product(*labels)]


def _statistics(fitted: Fitted, names: list[str], intervals: Intervals) -> dict[str, Columns]:
    values = {name: fitted.values(name).reshape(*fitted.shape, -1) for name in names}
    periods, labelled = fitted.periods, set(filter(fitted.labels, names))

    def statistics(name: str, run: slice) -> Columns:
        draws = fitted.reported(name, run) if name in labelled else read(values[name][..., run])
        if name in periods and fitted.count > 1:
            return _circular_statistics(fitted, draws, periods[name], intervals)
        found = estimates(draws, intervals)
        if (known := fitted.result.convergence.get(name)) is not None:
            return found | {key: np.ravel(column)[run] for key, column in known.items()}
        return found | _convergence(fitted, draws, found["sd"])

    return by_elements(
        statistics, {name: size_of(fitted.reported_dims(name)) for name in names}, fitted.count
    )


def _convergence(fitted: Fitted, draws: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    if fitted.result.settings.method == "nuts":
        return convergence(draws)
    # Draws from an approximation would pass R-hat and ESS however poor it is. Resampled ones count for less.
    effective = min(fitted.result.diagnostics.min_ess_bulk or fitted.count, fitted.count)
    return dict.fromkeys(FIGURES, np.full_like(sd, np.nan)) | {"mcse_mean": sd / np.sqrt(effective)}


def _circular_statistics(
    fitted: Fitted, draws: np.ndarray, period: float, intervals: Intervals
) -> dict[str, np.ndarray]:
    """The circle is cut opposite the mean for the interval, R-hat and ESS, so the interval is one arc."""
    with np.errstate(all="ignore"):
        mean = circular_mean(draws, period)
        draws = wrapped(draws, mean, period)
        sd, influence = circular_sd(draws - mean, period), influence_on_mean(draws - mean, period)
    error = _convergence(fitted, influence, influence.std(axis=(0, 1)))["mcse_mean"]
    found = estimates(draws, intervals) | _convergence(fitted, draws, sd)
    return found | {"mean": mean, "sd": sd, "mcse_mean": error}
