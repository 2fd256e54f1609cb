"""Approximate LOO for long tables, and the rows with the most influence on a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.frequencies import Frequencies
from specc.analysis.loo import Elpd, loo
from specc.analysis.outcomes import Scored, locate, rows_of, scored_tables
from specc.analysis.pointwise import by_row
from specc.evaluate.expressions import constant
from specc.ir.model import Likelihood
from specc.storage import pick

MOST_ROWS = 20_000
_PSIS_ROWS = 5_000  # of a longer table; no likelihood that is joint over its rows has more
_SCREENING_DRAWS = 64


@dataclass(frozen=True)
class Influential:
    table: str
    label: str
    recorded: str
    pareto_k: float
    elpd: float


def screened_loo(fitted: Fitted) -> Elpd:
    """`loo`, but in a long table only of the rows whose log likelihood varies most.

    Leaving out any other row hardly moves the posterior, so its score is the mean of its log likelihood minus
    half the variance, over a few draws. Its Pareto k is NaN.
    """
    tables = scored_tables(fitted.lowered)
    if fitted.count < _SCREENING_DRAWS or all(len(table.rows) <= MOST_ROWS for table in tables):
        return loo(fitted)
    few = thinned(fitted, _SCREENING_DRAWS)
    moments = [
        by_row(few, table, lambda x: np.column_stack([x.mean(1), x.var(1, ddof=1)])) for table in tables
    ]
    chosen = [_most_variable(each[:, 1]) for each in moments]
    psis = loo(_on_rows(fitted, tables, chosen))
    (mean, variance), by_psis = np.concatenate(moments).T, np.concatenate(chosen)
    frequencies = Frequencies.of(tables, fitted.model)
    penalty = variance / frequencies.counts
    pointwise, pareto_k = mean + variance / (2 * frequencies.weights) - penalty, np.full(len(mean), np.nan)
    pointwise[by_psis], pareto_k[by_psis] = psis.pointwise, psis.pareto_k
    note = (
        f"only the {by_psis.sum():,} most influential rows were left out by importance sampling; "
        f"the other {(~by_psis).sum():,} are scored by a second-order approximation"
    )
    return replace(
        psis,
        pointwise=pointwise,
        frequencies=frequencies,
        pareto_k=pareto_k,
        p=psis.p + float(penalty[~by_psis].sum()),
        rows={table.table: table.dim.labels[table.rows] for table in tables},
        notes=(*psis.notes, note),
    )


def influential_rows(fitted: Fitted, found: Elpd, most: int = 10) -> list[Influential]:
    """Those with the highest Pareto k."""
    assert found.pareto_k is not None
    tables = scored_tables(fitted.lowered)
    rows = []
    for index in np.argsort(-found.pareto_k, kind="stable")[:most]:
        table, row = locate(tables, index)
        recorded = "; ".join(_recorded(each, row) for each in table.likelihoods if row in rows_of(each))
        scores = float(found.pareto_k[index]), float(found.pointwise[index])
        rows.append(Influential(table.table, str(table.dim.labels[row]), recorded, *scores))
    return rows


def _recorded(likelihood: Likelihood, row: int) -> str:
    cells, categories = np.ravel(constant(likelihood.value)[row]), likelihood.categories
    words = [
        "empty"
        if np.isnan(cell)
        else f"{cell:.6g}"
        if categories is None
        else str(categories.labels[int(cell)])
        for cell in cells
    ]
    return f"{likelihood.name} = {', '.join(words)}"


def thinned(fitted: Fitted, most: int) -> Fitted:
    """With evenly spaced draws, as one chain."""
    picks = np.linspace(0, fitted.count - 1, min(most, fitted.count)).astype(int)
    draws = {name: pick(values, picks)[None] for name, values in fitted.draws.items()}
    return replace(fitted, result=replace(fitted.result, draws=draws))


def _most_variable(variance: np.ndarray) -> np.ndarray:
    chosen = np.full(len(variance), len(variance) <= MOST_ROWS)
    chosen[np.argsort(variance)[-_PSIS_ROWS:]] = True
    return chosen


def _on_rows(fitted: Fitted, tables: list[Scored], chosen: list[np.ndarray]) -> Fitted:
    likelihoods = tuple(
        replace(each, rows=np.intersect1d(rows_of(each), table.rows[mask]))
        for table, mask in zip(tables, chosen, strict=True)
        for each in table.likelihoods
    )
    lowered = replace(fitted.lowered, model=replace(fitted.model, likelihoods=likelihoods))
    return replace(fitted, lowered=lowered)
