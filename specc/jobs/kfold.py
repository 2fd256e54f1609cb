"""K-fold cross-validation: each model is fitted again without each fold, and scored on it.

A fold leaves the likelihoods, not the tables. So predictors keep their frozen scales, and a group, an area or
a step of a series that loses all its rows keeps its effect, which the fit then draws from its prior.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specc.analysis.compare import Comparison, Score, check_entrants, naming, rank
from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import Scored, rows_of, scored_tables
from specc.analysis.pointwise import by_row, log_mean_exp
from specc.analysis.scoring import caveats, scorable_tables
from specc.catalog.formulas import sqrt
from specc.errors import Problem, listing
from specc.executor.fit import fit
from specc.executor.settings import DRAWS, TARGET_ACCEPT, Settings
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Likelihood
from specc.ir.rows import RowSelector
from specc.jobs.folds import Folds, make_folds
from specc.jobs.job import Finished, Job, run_job
from specc.jobs.recipe import Recipe
from specc.jobs.work import Failure, Piece, Work, fitting_modules, piece_seed, portable
from specc.lower import Frozen, leave_out, lower


@dataclass(frozen=True, eq=False)
class _Entrant:
    recipe: Recipe
    frozen: Frozen
    settings: Settings


@dataclass(frozen=True, eq=False)
class _Refits(Work):
    """A piece is one model without one fold."""

    entrants: tuple[_Entrant, ...]
    folds: Folds

    def __len__(self) -> int:
        return len(self.entrants) * self.folds.count

    def modules(self) -> list[str]:
        return fitting_modules(self.entrants[0].settings)

    def do(self, number: int, seed: int, cores: int) -> Piece:
        place, fold = divmod(number, self.folds.count)
        entrant = self.entrants[place]
        whole = lower(entrant.recipe.spec, entrant.recipe.tables, entrant.frozen)
        tables = scored_tables(whole)
        masks = np.split(self.folds.of_rows(seed) == fold, np.cumsum([len(each.rows) for each in tables]))
        held = [(table, table.rows[mask]) for table, mask in zip(tables, masks, strict=False) if mask.any()]
        out = {
            each.name: whole.rows[table.table].kept[rows]
            for table, rows in held
            for each in table.likelihoods
        }
        rest = leave_out(whole, out)
        result = fit(rest.model, replace(entrant.settings, seed=piece_seed(seed, fold), cores=cores))
        scores = [by_row(Fitted(rest, result), _held_out(table, rows), log_mean_exp) for table, rows in held]
        return {
            "scores": np.concatenate(scores),
            "failures": np.array(result.diagnostics.failures, dtype=str),
        }


def cross_validate(
    fits: Mapping[str, Fitted], job: Job, folds: int | None = None, group: str | None = None
) -> Comparison:
    """All models get the same folds. One that cannot be scored on every fold is left out, with a warning."""
    for name, fitted in fits.items():
        with naming(name):
            scorable_tables(fitted, "k-fold")
    remarks = check_entrants(fits)
    plan = make_folds([fitted.lowered for fitted in fits.values()], folds, group)
    if job.seed is None:
        seeds = [fitted.result.settings.seed for fitted in fits.values()]
        job = replace(job, seed=min((seed for seed in seeds if seed is not None), default=None))
    entrants = [_Entrant(Recipe.of(x.lowered), x.lowered.frozen, _refit_settings(x)) for x in fits.values()]
    with run_job(_Refits(tuple(entrants), plan), job, "fitting folds") as finished:
        found = {
            name: _score(fitted, place, plan, finished) for place, (name, fitted) in enumerate(fits.items())
        }
    failures = {name: each for name, each in found.items() if isinstance(each, Failure)}
    if not (scores := {name: each for name, each in found.items() if isinstance(each, Score)}):
        name, failure = next(iter(failures.items()))
        raise failure.within(f"in `{name}`").error()
    remarks += [f"`{name}` is left out: {failure.message}" for name, failure in failures.items()]
    return rank(scores, "kfold").warning_of(*remarks)


def _refit_settings(fitted: Fitted) -> Settings:
    """Those of the run. What stood at its default is open again, so that a fold's fit can be repaired."""
    settings = fitted.result.settings
    defaults = {"draws": DRAWS, "target_accept": TARGET_ACCEPT} if settings.method == "nuts" else {}
    reopened: dict[str, Any] = {key: None for key in defaults if getattr(settings, key) == defaults[key]}
    return replace(portable(settings), steps=None, **reopened)


def _held_out(table: Scored, rows: np.ndarray) -> Scored:
    likelihoods = []
    for likelihood in table.likelihoods:
        if len(own := np.intersect1d(rows_of(likelihood), rows)):
            if likelihood.dist.over is table.dim:
                likelihood = _given(likelihood, np.setdiff1d(rows_of(likelihood), own))
            likelihoods.append(replace(likelihood, rows=own))
    return Scored(table.table, rows, tuple(likelihoods))


def _given(process: Likelihood, rows: np.ndarray) -> Likelihood:
    """Each row of a GP likelihood by itself, given the outcomes in `rows`."""
    dim, mu, cov = process.dims[0], process.dist.args["mu"], process.dist.args["cov"]
    seen = Dim.counted("seen", len(rows))
    select = RowSelector(dim, rows, seen)
    root = build.cholesky(RowSelector(dim.twin, rows, seen.twin)(select(cov)), seen)
    cross = build.solve_lower(root, RowSelector(dim.twin, rows, seen)(cov), seen)
    residual = build.solve_lower(root, select(process.value - mu), seen)
    variance = build.total(cov * build.identity(dim), (dim.twin,)) - build.total(cross**2, (seen,))
    args = {"mu": mu + build.dot(residual, cross, seen), "sigma": sqrt(variance)}
    return replace(process, dist=Dist("Normal", args))


def _score(fitted: Fitted, place: int, folds: Folds, finished: Finished) -> Score | Failure:
    fold_of = folds.of_rows(finished.seed)
    pointwise, doubted = np.empty(len(fold_of)), {}
    for fold in range(folds.count):
        piece = finished[place * folds.count + fold]
        if not isinstance(piece, Failure) and not np.isfinite(piece["scores"]).all():
            piece = Failure((Problem("the fit finds a row of that fold impossible"),), mistake=True)
        if isinstance(piece, Failure):
            return piece.within(f"without fold {fold + 1}")
        pointwise[fold_of == fold] = piece["scores"]
        if len(piece["failures"]):
            doubted[fold + 1] = " ".join(piece["failures"])
    warnings = list(filter(None, [fitted.warning]))
    if doubted:
        first = next(iter(doubted))
        warnings.append(
            f"{len(doubted)} of its {folds.count} fits failed their diagnostics "
            f"(fold{'s' * (len(doubted) > 1)} {listing(doubted)}). In fold {first}: {doubted[first]}"
        )
    notes = (f"{folds.description}, drawn with the seed {finished.seed}", *caveats(fitted))
    return Score.of_rows(pointwise, reliable=not warnings, warnings=tuple(warnings), notes=notes)
