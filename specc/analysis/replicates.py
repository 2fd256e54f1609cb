"""Posterior predictive checks: replicated outcomes, beside the recorded ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from specc import catalog
from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import rows_of
from specc.analysis.predictive.realisation import Realisation
from specc.analysis.simulate.summary import Check, outcome_records
from specc.analysis.summary import element_names
from specc.errors import SpecError
from specc.evaluate.expressions import Evaluator
from specc.ir.dims import shape_of, size_of
from specc.ir.model import Dist, Likelihood
from specc.ir.nodes import Expr
from specc.lower.new_rows.targets import mean_of
from specc.storage import pick

TABLES = 400
_MOST_ROWS, _MOST_CELLS = 5_000, 25_000

Kind = Literal["continuous", "counts", "binary", "categories", "censored"]


@dataclass(frozen=True, eq=False)
class Replicates(Check):
    """The draws are uncensored. The quantity in each row is known to lie from `lower` to `upper`."""

    kind: Kind
    lower: np.ndarray
    upper: np.ndarray
    is_weighted: bool
    table: str
    places: np.ndarray  # of the rows, along the table's dim
    means: np.ndarray | None  # like `draws`, where the expected value is a number with a formula

    def r_squared(self) -> np.ndarray | None:
        """At each draw, var(means) / (var(means) + var(errors)) (Gelman and others, 2019)."""
        if self.means is None or self.kind == "censored" or not np.isfinite(self.means).all():
            return None
        explained, left = self.means.var(axis=1), (self.recorded - self.means).var(axis=1)
        return explained / (explained + left) if np.ptp(self.means, axis=1).all() else None

    def statistics(self) -> list[dict[str, object]]:
        """As `outcome_records` gives them. Those of a censored outcome are not on record."""
        if self.kind == "censored":
            return []
        if self.kind == "binary":
            return outcome_records(self)[1:]
        has_zeros = self.kind != "categories" and (self.recorded == 0).sum() > (self.kind == "continuous")
        zeros = outcome_records(replace(self, categories=np.array([0]))) if has_zeros else []
        return outcome_records(self) + zeros

    def tenths(self, seed: int) -> np.ndarray:
        """How many rows fall in each tenth of their own draws. Within a censored range, chance decides."""
        below, within = (self.draws < self.lower).mean(axis=0), (self.draws <= self.upper).mean(axis=0)
        return np.histogram(np.random.default_rng(seed).uniform(below, within), 10, (0, 1))[0]

    def is_even(self, seed: int) -> bool:
        """Whether `tenths` are as equal as chance allows."""
        from scipy.stats import chisquare

        return bool(chisquare(self.tenths(seed)).pvalue >= 0.05)


def replicates(fitted: Fitted, likelihood: Likelihood, seed: int) -> list[Replicates]:
    """One for each column of the outcome. A long table is checked on a random sample of its rows."""
    if not catalog.entry_of(likelihood.dist).can_draw(likelihood.dist):
        raise SpecError("its distribution has no random draws, as with a `LogDensity`")
    rows, is_weighted = _rows(likelihood, np.random.default_rng(seed))
    picks = np.linspace(0, fitted.count - 1, TABLES).round().astype(int)
    known = {name: pick(values, picks) for name, values in fitted.draws.items()}
    distinct, places = np.unique(rows, return_inverse=True)
    source, table = (
        Realisation(fitted.lowered, known, TABLES, seed),
        fitted.lowered.table_of(likelihood.dims[0]),
    )
    drawn = source.outcomes(likelihood, distinct).reshape(TABLES, len(distinct), -1)[:, places]
    means = None
    if likelihood.categories is None and likelihood.dist.over is not likelihood.dims[0]:
        means = expected_values(source, likelihood.name, distinct)
    recorded = recorded_cells(likelihood.value, likelihood, rows)
    lower, upper = recorded_ranges(likelihood, rows, recorded)
    found = []
    for at, name in enumerate(element_names(likelihood.name, likelihood.dims[1:])):
        kept = np.isfinite(recorded[:, at]) & np.isfinite(drawn[..., at]).all(axis=0)
        if kept.any():
            draws, (own, low, high) = drawn[:, kept, at], (x[kept, at] for x in (recorded, lower, upper))
            kind = "censored" if (low < high).any() else _kind(likelihood, draws, own)
            labels = likelihood.categories.labels if likelihood.categories else np.arange(2)
            categories = labels if kind in ("binary", "categories") else None
            size = len(rows_of(likelihood))
            expected = (
                None if means is None else means.reshape(TABLES, len(distinct), -1)[:, places[kept], at]
            )
            where = (table or "", rows[kept], expected)
            found.append(Replicates(name, draws, own, categories, size, kind, low, high, is_weighted, *where))
    if not found:
        raise SpecError("the outcomes that the fit draws are not finite")
    return found


def expected_values(source: Realisation, name: str, rows: np.ndarray) -> np.ndarray | None:
    """Of that outcome as (draws, rows, ...), if they have a formula. For categories, their probabilities."""
    mean = mean_of(next(each for each in source.model.likelihoods if each.name == name))
    if mean is None:
        return None
    shape = (source.count, len(rows), *shape_of(mean.dims[1:]))
    return np.broadcast_to(source.at(mean, mean.dims[0], rows), shape)


def _rows(likelihood: Likelihood, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
    """The rows to check, each about as often as its weight says, and whether weights differ."""
    rows = rows_of(likelihood)
    most = max(1, min(_MOST_ROWS, _MOST_CELLS // size_of(likelihood.dims[1:])))
    weights = np.ones(len(rows))
    if likelihood.weights is not None:
        weights = recorded_cells(likelihood.weights, likelihood, rows)[:, 0]
    rows, weights = rows[weights > 0], weights[weights > 0]
    if not len(rows):
        raise SpecError("no row has a recorded value")
    if np.ptp(weights) == 0:
        return (rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))), False
    marks = (np.arange(most) + 0.5) / most * weights.sum()
    order = rng.permutation(len(rows))
    return rows[order][np.searchsorted(weights[order].cumsum(), marks)], True


def recorded_cells(node: Expr, likelihood: Likelihood, rows: np.ndarray) -> np.ndarray:
    """Data as (rows, columns of the outcome)."""
    values = np.broadcast_to(Evaluator()(node, likelihood.dims)[0], shape_of(likelihood.dims))
    return values[rows].reshape(len(rows), size_of(likelihood.dims[1:]))


def recorded_ranges(
    likelihood: Likelihood, rows: np.ndarray, recorded: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Between which values the quantity in each cell is known to lie."""
    limits = _censoring(likelihood.dist)
    if not all(node.is_data for node in limits.values()):
        raise SpecError("its censoring depends on a parameter")
    given = {name: recorded_cells(node, likelihood, rows) for name, node in limits.items()}
    upper = np.fmax(recorded, given.get("until", recorded))
    return np.where(given.get("left", 0), -np.inf, recorded), np.where(given.get("right", 0), np.inf, upper)


def _censoring(dist: Dist) -> dict[str, Expr]:
    if dist.family == "Censored":
        return dict(dist.args)
    return next(filter(None, map(_censoring, dist.parts)), {})


def _kind(likelihood: Likelihood, draws: np.ndarray, recorded: np.ndarray) -> Kind:
    if likelihood.categories is not None:
        return "binary" if likelihood.categories.size == 2 else "categories"
    if not catalog.support(likelihood.dist).discrete:
        return "continuous"
    return "binary" if np.isin(draws, (0, 1)).all() and np.isin(recorded, (0, 1)).all() else "counts"
