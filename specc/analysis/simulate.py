"""Draws from a model's priors and outcomes, and fake tables made of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from specc import catalog
from specc.analysis.predictive import Realisation, rows_of
from specc.data import Table
from specc.errors import SpecError, listing
from specc.evaluate.expressions import constant
from specc.ir.dims import shape_of
from specc.ir.model import Likelihood, Prior
from specc.lower import Lowered, Predicting, lower, with_outcomes


@dataclass(frozen=True, eq=False)
class Simulation:
    """Draws of everything in `lowered`. They are computed when asked for, and are the same every time."""

    lowered: Lowered
    realisation: Realisation
    names: Mapping[str, str]  # what the realisation calls each prior that is not an imputed cell

    @property
    def count(self) -> int:
        return self.realisation.count

    def priors(self) -> dict[str, np.ndarray]:
        """Each prior as (count, *dims). Imputed cells are left out: fake tables have none."""
        params = {prior.name: prior.param for prior in self.realisation.model.priors}
        return {name: self.realisation.whole(params[own]) for name, own in self.names.items()}

    def outcomes(self) -> dict[str, np.ndarray]:
        """Each outcome as (count, *dims), uncensored. A row that starts a `lag` keeps its recorded value."""
        found = {}
        for written, likelihood in zip(self.lowered.model.likelihoods, self.likelihoods, strict=True):
            values = np.repeat(constant(written.value)[None], self.count, axis=0)
            values[:, rows_of(likelihood)] = self.realisation.outcomes(likelihood, rows_of(likelihood))
            found[written.name] = values
        return found

    @property
    def likelihoods(self) -> tuple[Likelihood, ...]:
        """Those of the realisation, whose `rows` are the ones that are drawn."""
        return self.realisation.model.likelihoods

    def tables(self, outcomes: Mapping[str, np.ndarray], draw: int = 0) -> dict[str, Table]:
        """The user's tables with one draw of `outcomes()`, for `lower(spec, tables, lowered.frozen)`."""
        return with_outcomes(self.lowered, {name: values[draw] for name, values in outcomes.items()})


def simulate(
    lowered: Lowered, count: int, seed: int, at: Mapping[str, np.ndarray] | None = None
) -> Simulation:
    """`count` draws from the prior predictive. `at` fixes priors, each to an array in its shape."""
    at, drawn = at or {}, _for_drawing(lowered)
    _refuse_improper([prior for prior in free_priors(lowered) if prior.name not in at])
    own = {fitted.name: name for name, fitted in drawn.fitted.items()}
    names = {prior.name: own[prior.name] for prior in free_priors(lowered)}
    known = {
        names[prior.name]: np.broadcast_to(at[prior.name], (count, *shape_of(prior.dims)))
        for prior in free_priors(lowered)
        if prior.name in at
    }
    return Simulation(lowered, Realisation(drawn, known, count, seed), names)


def free_priors(lowered: Lowered) -> list[Prior]:
    imputed = {cells.prior for cells in lowered.imputed.values()}
    return [prior for prior in lowered.model.priors if prior.name not in imputed]


def _refuse_improper(priors: list[Prior]) -> None:
    if improper := [prior for prior in priors if not catalog.entry_of(prior.dist).can_draw(prior.dist)]:
        names, many = listing((f"`{prior.name}`" for prior in improper), most=12), len(improper) > 1
        fixes = " ".join(f"--at {prior.name}=VALUE" for prior in improper[:12])
        raise SpecError(
            f"{names} {'have no proper priors' if many else 'has no proper prior'} to draw from",
            improper[0].span,
            f"fix {'them' if many else 'it'} with {fixes}, or write a proper prior",
        )


def _for_drawing(lowered: Lowered) -> Lowered:
    """The model as a forecast of its own rows, in which no outcome that another entry reads is known."""
    likelihoods = lowered.model.likelihoods

    empty = {
        each.name: np.full(shape_of(each.dims), np.nan) for each in likelihoods if _may_empty(lowered, each)
    }
    drawn = _forecast(lowered, empty)
    starts = False
    for written, likelihood in zip(likelihoods, drawn.model.likelihoods, strict=True):
        if likelihood.rows is not None and written.name in empty and drawn.lags:
            rows = np.setdiff1d(np.arange(written.dims[0].size), likelihood.rows)
            empty[written.name][rows], starts = constant(written.value)[rows], True
    return _forecast(lowered, empty) if starts else drawn


def _may_empty(lowered: Lowered, likelihood: Likelihood) -> bool:
    """Whether another entry may read it. A matrix of counts is needed as it is, for its totals."""
    is_lagged = any(lag.outcome == likelihood.name for lag in lowered.lags)
    return is_lagged or (len(lowered.model.likelihoods) > 1 and likelihood.dist.family != "Multinomial")


def _forecast(lowered: Lowered, outcomes: Mapping[str, np.ndarray]) -> Lowered:
    tables = with_outcomes(lowered, outcomes)
    used = {
        name: (*lowered.used[name], *(each for each in table.names if each not in lowered.tables[name]))
        for name, table in tables.items()
    }
    # With no rows seen, a Gaussian process is conditioned on nothing.
    unseen = tuple(replace(each, rows=np.zeros(0, dtype=np.intp)) for each in lowered.model.likelihoods)
    model = replace(lowered.model, likelihoods=unseen)
    fit = replace(lowered, tables=tables, used=used, model=model, imputed={})
    return lower(lowered.spec, {}, predicting=Predicting(fit))
