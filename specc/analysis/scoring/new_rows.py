"""Scores of rows from other tables than the fit's. New groups are drawn from their prior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.frequencies import Frequencies
from specc.analysis.outcomes import Scored, rows_of, scored_tables
from specc.analysis.pointwise import log_mean_exp
from specc.analysis.predictive.realisation import Realisation
from specc.analysis.scoring.left_out import variances
from specc.catalog.formulas import sqrt
from specc.data import Table
from specc.evaluate.density import row_density
from specc.ir.build import include
from specc.ir.model import Dist, Likelihood
from specc.ir.nodes import Expr
from specc.lower import Extended, Query, extend
from specc.threads import in_runs

_RUN = 256_000  # rows times draws, for one thread


@dataclass(frozen=True, eq=False)
class NewRows:
    lowered: Extended
    source: Realisation
    tables: list[Scored]  # those of the given tables that have rows with an outcome

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        given: Mapping[str, Table],
        outcomes: tuple[str, ...],
        seed: int,
        new_labels: Literal["draw", "error"] | None = None,
        draws_history: bool = False,
    ) -> NewRows:
        query = Query(outcomes, new_labels=new_labels, draws_history=draws_history)
        lowered = extend(fitted.lowered, given, scoring=True, query=query)
        source = Realisation.continuing(lowered, fitted.draws, seed)
        chosen = tuple(each for each in source.model.likelihoods if each.name in outcomes)
        tables = scored_tables(replace(lowered, model=replace(source.model, likelihoods=chosen)))
        return cls(lowered, source, [table for table in tables if table.table in given])

    def positions(self, table: Scored) -> np.ndarray:
        """Of its scored rows, in the table that was given."""
        frame = self.lowered.rows[table.table]
        places = np.zeros(frame.dim.size, dtype=np.intp)
        places[frame.active] = frame.given
        return places[table.rows]

    def elpd(self, table: Scored) -> np.ndarray:
        """The log predictive density of each row, with all of the table's outcomes, times its weight."""
        source, densities = self.source, [(rows_of(each), _density(each)) for each in table.likelihoods]

        weights = Frequencies.of([table]).weights

        def work(run: slice) -> np.ndarray:
            rows = table.rows[run]
            total = np.zeros((len(rows), source.count))
            with np.errstate(all="ignore"):
                for own, density in densities:
                    if (has_it := np.isin(rows, own)).any():
                        total[has_it] += source.at(density, table.dim, rows[has_it]).T
                return weights[run] * log_mean_exp(total / weights[run, None])

        return np.concatenate(list(in_runs(work, len(table.rows), max(1, _RUN // source.count))))


def _density(likelihood: Likelihood) -> Expr:
    """Along all rows. A row of a GP likelihood is scored without the other new ones."""
    dim = likelihood.dims[0]
    if likelihood.dist.over is dim:
        marginal = Dist("Normal", {"mu": likelihood.dist.args["mu"], "sigma": sqrt(variances(likelihood))})
        likelihood = replace(likelihood, dist=marginal)
    return include(row_density(replace(likelihood, rows=None)), dim)
