"""The scores of an outcome's rows, summed up over all of them or by group."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from specc.analysis.frequencies import Frequencies, error_of_sum
from specc.analysis.outcomes import rows_of
from specc.analysis.replicates import recorded_cells, recorded_ranges
from specc.analysis.scoring.measures import RowScores, is_binary
from specc.data import Labels, distinct_labels, positions
from specc.ir.model import Likelihood
from specc.ir.wrappers import families
from specc.stats.intervals import percent
from specc.stats.scoring import brier_score, coverage, ranked_probability_score

LEVELS = {f"coverage_{percent(level)}": level for level in (0.5, 0.95)}
MEASURES = ("crps", "rmse", "accuracy", "brier", *LEVELS, "r2")
_ORDINAL = {"OrderedLogistic", "OrderedProbit"}


@dataclass(frozen=True, eq=False)
class OutcomeScores:
    likelihood: Likelihood  # on the scored rows
    scores: RowScores
    groups: Mapping[str, Labels]  # for each column to split by, the label of each row
    frequencies: Frequencies
    has_r2: bool = False

    @property
    def name(self) -> str:
        return self.likelihood.name

    @cached_property
    def recorded(self) -> np.ndarray:
        """As (rows, cells); a category is its position."""
        return recorded_cells(self.likelihood.value, self.likelihood, rows_of(self.likelihood))

    @cached_property
    def weights(self) -> np.ndarray:
        """Of each cell; 0 where it is empty."""
        likelihood, is_recorded = self.likelihood, np.isfinite(self.recorded)
        if likelihood.weights is None:
            return is_recorded.astype(float)
        return is_recorded * recorded_cells(likelihood.weights, likelihood, rows_of(likelihood))

    @cached_property
    def is_censored(self) -> bool:
        lower, upper = recorded_ranges(self.likelihood, rows_of(self.likelihood), self.recorded)
        return bool((lower < upper).any())

    @cached_property
    def probabilities(self) -> np.ndarray | None:
        """As (rows, cells, categories), for categories and for an outcome that can only be 0 or 1."""
        if "mean" not in self.scores:
            return self.scores.get("probabilities")
        if not is_binary(self.likelihood):
            return None
        return np.stack([1 - self.scores["mean"], self.scores["mean"]], axis=-1)

    @cached_property
    def transforms(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The predictive probability below each recorded value, and up to and with it."""
        if (chances := self.probabilities) is None:
            return (self.scores["below"], self.scores["within"]) if "below" in self.scores else None
        if chances.shape[-1] == 2 or not families(self.likelihood.dist) & _ORDINAL:
            return None
        places, recorded = np.arange(chances.shape[-1]), self.recorded[..., None]
        return np.vecdot(chances, places < recorded), np.vecdot(chances, places <= recorded)

    @cached_property
    def cells(self) -> dict[str, np.ndarray]:
        """The measures that apply, in each cell. That of `rmse` is still squared."""
        found, chances = {}, self.probabilities
        if chances is not None:
            found["accuracy"] = chances.argmax(axis=-1) == self.recorded
            found["brier"] = brier_score(chances, self.recorded)
            if self.transforms:
                found["crps"] = ranked_probability_score(chances, self.recorded)
        elif "mean" in self.scores and not self.is_censored:
            found = {"crps": self.scores["crps"], "rmse": np.square(self.scores["mean"] - self.recorded)}
        if self.transforms:
            found |= {key: coverage(*self.transforms, level) for key, level in LEVELS.items()}
        return found

    def records(self) -> Iterator[dict[str, Any]]:
        """One for each group, in the order of their labels."""
        for labels, rows in self._splits():
            elpd = self.scores["elpd"][rows]
            head = {"outcome": self.name, "rows": len(elpd), "elpd": float(elpd.sum())}
            found = {key: self.mean(values, rows) for key, values in self.cells.items()}
            if "rmse" in found:
                found["rmse"] = math.sqrt(found["rmse"])
            yield (
                labels
                | head
                | {"elpd_se": error_of_sum(elpd, self.frequencies.counts[rows])}
                | found
                | self._r2(rows)
            )

    def sizes(self) -> list[float]:
        """The total weight of each group."""
        return [float(self.frequencies.weights[rows].sum()) for _, rows in self._splits()]

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        weights = self.weights[rows]
        return float((np.where(weights > 0, values[rows], 0) * weights).sum() / weights.sum())

    def _r2(self, rows: np.ndarray) -> dict[str, float]:
        """1 - var(errors) / var(outcome) (Gelman and others, 2019). Each cell has a mean of its own."""
        chances = self.probabilities
        predicted = (
            chances[..., 1] if chances is not None and chances.shape[-1] == 2 else self.scores.get("mean")
        )
        if not self.has_r2 or predicted is None or self.is_censored:
            return {}
        weights, recorded = self.weights[rows], self.recorded[rows]
        total, left = (_sum_of_squares(each, weights) for each in (recorded, recorded - predicted[rows]))
        is_constant = not np.any(np.fmax.reduce(recorded) > np.fmin.reduce(recorded))
        return {"r2": math.nan if is_constant else 1 - left / total}

    def _splits(self) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        if not self.groups:
            yield {}, np.arange(len(self.recorded))
            return
        labels = {name: distinct_labels(column) for name, column in self.groups.items()}
        codes = np.column_stack([positions(column, labels[name]) for name, column in self.groups.items()])
        keys, group, sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        members = np.split(np.argsort(group.ravel(), kind="stable"), sizes.cumsum()[:-1])
        shown = {name: [*each.tolist(), None] for name, each in labels.items()}  # An empty cell is at -1.
        for key, rows in zip(keys, members, strict=True):
            yield {name: shown[name][at] for name, at in zip(labels, key, strict=True)}, rows


@dataclass(frozen=True, eq=False)
class Scorecard:
    """What `specc score` finds."""

    name: str  # of the model
    method: str  # in words
    outcomes: tuple[OutcomeScores, ...]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def by(self) -> list[str]:
        return list(self.outcomes[0].groups)

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """With each measure that applies to any outcome."""
        found = [record for each in self.outcomes for record in each.records()]
        keys = [*self.by, "outcome", "rows", "elpd", "elpd_se"]
        keys += [key for key in MEASURES if any(key in record for record in found)]
        return [{key: record.get(key, math.nan) for key in keys} for record in found]


def _sum_of_squares(values: np.ndarray, weights: np.ndarray) -> float:
    values = np.where(weights > 0, values, 0)
    with np.errstate(invalid="ignore"):
        means = np.nan_to_num((values * weights).sum(axis=0) / weights.sum(axis=0))
    return float((weights * np.square(values - means)).sum())
