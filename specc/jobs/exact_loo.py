"""LOO in which the rows that Pareto k flags are scored by fitting again without each of them.

A row's predictive density is the ratio of the normalising constants with and without it. Its mean likelihood
under the refit would fall far short for an outlier, whose mass lies in a tail that no draw reaches. So the
ratio comes from a bridge between the two posteriors or, where they do not overlap, from the evidence of each.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from specc.analysis.evidence import evidence
from specc.analysis.fitted import Fitted
from specc.analysis.frequencies import Frequencies
from specc.analysis.loo import PSIS_COLUMNS, Elpd, flagged_rows, loo_of, psis_rows, some_rows
from specc.analysis.outcomes import Scored, locate, scorable_tables
from specc.analysis.pointwise import log_mean_exp
from specc.analysis.predictive.realisation import Realisation
from specc.analysis.scoring.left_out import row_log_likelihood
from specc.analysis.scoring.measures import RowScores, measures
from specc.errors import SpeccError, counted
from specc.evaluate.expressions import constant
from specc.executor.settings import Settings
from specc.ir import build
from specc.ir.model import Likelihood, Model
from specc.jobs.folds import Folds
from specc.jobs.job import Job, run_job
from specc.jobs.refine import fit_lowered
from specc.jobs.refits import Refits, recipes_of, seeded
from specc.jobs.work import Failure
from specc.lower import Lowered
from specc.stats.bridge import bridge_of_ratios

MOST_REFITS = 20


@dataclass(frozen=True, eq=False)
class _Rows(Refits):
    """Each fold is one observation. Its log `ratio` may be `rough`; then it has a log `evidence`."""

    is_measured: bool = field(kw_only=True)
    log_likelihoods: np.ndarray = field(kw_only=True)  # of what each leaves out, in the whole fit
    counts: np.ndarray = field(kw_only=True)  # of the observations in each fold's row

    def refit(self, whole: Lowered, fold: int, out: Mapping[str, np.ndarray], settings: Settings) -> Fitted:
        if self.counts[fold] == 1:
            return super().refit(whole, fold, out, settings)

        def lighter(each: Likelihood) -> Likelihood:
            if each.name not in out or each.weights is None:
                return each
            is_out = np.isin(whole.rows[whole.table_of(whole_dims[each.name]) or ""].kept, out[each.name])
            return replace(
                each,
                weights=build.data(
                    "weights", each.dims[:1], constant(build.include(each.weights, each.dims[0])) - is_out
                ),
            )

        def rewrite(model: Model) -> Model:
            return replace(model, likelihoods=tuple(map(lighter, model.likelihoods)))

        whole_dims = {each.name: each.dims[0] for each in whole.model.likelihoods}
        found = fit_lowered(whole, settings, rewrite=rewrite)
        return replace(found, lowered=replace(found.lowered, model=rewrite(found.model)))

    def score(self, refit: Fitted, fold: int, table: Scored, rows: np.ndarray) -> RowScores:
        without = row_log_likelihood(refit, table, rows[0]).ravel() / self.counts[fold]
        with np.errstate(all="ignore"):
            estimate = bridge_of_ratios(self.log_likelihoods[fold], without)
        is_rough = estimate.problem is not None
        own = {
            "ratio": estimate.value,
            "without": without,
            "rough": is_rough,
            "evidence": _evidence(refit) if is_rough else np.nan,
        }
        found = {key: np.array([value]) for key, value in own.items()}
        if not self.is_measured:
            return found
        source = Realisation(refit.lowered, refit.draws, refit.count, refit.result.settings.seed or 0)
        return found | measures(source, table.name, rows)


def refitted_loo(
    fitted: Fitted, outcome: str | None = None, scores: RowScores | None = None, *, job: Job
) -> tuple[Elpd, RowScores]:
    """`scores` are those by importance sampling, where they are at hand. Any `measures` are replaced too.

    None is refitted where that could not make the score reliable: in a failed fit, or if they are too many.
    """
    tables = scorable_tables(fitted, "LOO", outcome)
    scores = scores or psis_rows(fitted, tables)
    found, flagged = loo_of(fitted, tables, scores), flagged_rows(fitted, tables, scores)
    if not len(flagged) or not fitted.ok:
        return found, scores
    if len(flagged) > MOST_REFITS:
        note = f"no row is refitted where Pareto k flags more than {MOST_REFITS}"
        return replace(found, notes=(*found.notes, note)), scores
    job.progress.say(f"refitting for {counted(len(flagged), 'row')} that Pareto k flags")
    return _with_refits(fitted, outcome, tables, {key: x.copy() for key, x in scores.items()}, flagged, job)


def _with_refits(
    fitted: Fitted,
    outcome: str | None,
    tables: list[Scored],
    scores: RowScores,
    flagged: np.ndarray,
    job: Job,
) -> tuple[Elpd, RowScores]:
    units = np.full(len(scores["elpd"]), -1)
    units[flagged] = np.arange(len(flagged))
    folds, is_measured = Folds(len(flagged), units, is_fixed=True), scores.keys() != set(PSIS_COLUMNS)
    own = np.stack([row_log_likelihood(fitted, *locate(tables, row)) for row in flagged])
    frequencies = Frequencies.of(tables, fitted.model)[flagged]
    own /= frequencies.counts[:, None, None]
    work = _Rows(
        recipes_of([fitted]),
        folds,
        outcome,
        is_measured=is_measured,
        log_likelihoods=own,
        counts=frequencies.counts,
    )
    with run_job(work, seeded(job, [fitted]), "refitting") as finished:
        results = [finished[fold] for fold in range(folds.count)]
    refitted, warnings, whole = [], [], cache(partial(_evidence, fitted))
    for fold, (row, result) in enumerate(zip(flagged, results, strict=True)):
        without = f"the fit without {some_rows(tables, np.array([row]))}"
        if isinstance(result, Failure):
            warnings.append(f"{without} gave no score: {result.message}")
            continue
        for key in scores.keys() & result.keys():
            scores[key][row] = result[key][0]
        refitted.append(row)
        ratio = result["ratio"][0]
        if len(result["failures"]):
            warnings.append(f"{without} failed its diagnostics: {' '.join(result['failures'])}")
        elif np.isfinite(result["evidence"][0]) and np.isfinite(whole()):
            ratio = whole() - result["evidence"][0]
        elif result["rough"][0]:
            warnings.append(f"{without} is too far from the whole fit to give that row a reliable score")
        weight, count = frequencies.weights[fold], frequencies.counts[fold]
        scores["elpd"][row] = weight * _of_one(ratio, own[fold].ravel(), result["without"][0], weight / count)
    found = loo_of(fitted, tables, scores, np.array(refitted, dtype=np.intp))
    more = f" (and {len(warnings) - 1} more like it)" * (len(warnings) > 1)
    return replace(found, warnings=(*found.warnings, *(text + more for text in warnings[:1]))), scores


def _of_one(ratio: float, within: np.ndarray, without: np.ndarray, power: float) -> float:
    """From log E[p ** power] without the row to log E[p], by importance sampling from both fits' draws."""
    if power == 1:
        return ratio
    logs = np.concatenate([within, without])
    share = len(within) / len(logs)
    return float(log_mean_exp(logs / power - np.logaddexp(np.log(1 - share), np.log(share) + logs - ratio)))


def _evidence(fitted: Fitted) -> float:
    """NaN where it cannot be relied on."""
    with suppress(SpeccError):
        if (found := evidence(fitted, is_relative=True)).reliable:
            return found.log_evidence
    return np.nan
