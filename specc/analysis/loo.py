"""Expected log predictive density by PSIS-LOO and WAIC (Vehtari, Gelman and Gabry, 2017)."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.frequencies import Frequencies, error_of_sum
from specc.analysis.outcomes import Scored, caveats, locate, scorable_tables
from specc.analysis.pointwise import by_row, log_mean_exp
from specc.errors import SpecError, listing
from specc.passes.discrete.latents import is_discrete
from specc.stats.convergence import ess_of_mean
from specc.stats.psis import k_limit, smooth

PSIS_COLUMNS = ("elpd", "lpd", "pareto_k")  # `lpd` is of a row that stays in the fit
_NO_ROWS = np.zeros(0, dtype=np.intp)
_LARGEST_VARIANCE = 0.4  # of a row's log likelihood, beyond which WAIC is known to fail
_K_ERROR = 0.3  # how far an estimate of Pareto k may fall short: about two standard errors
_LARGEST_P = 1.0  # a row's effective number of parameters, beyond which it is influential whatever its k
_MOST_OUTLIERS = 2  # rows over the limit on k that say nothing about the other rows
_COMMON_SHARE = 1 / 3  # of the rows near or over the limit; with more over it, chance decides which are


@dataclass(frozen=True)
class UnreliableRows:
    """A warning about rows whose scores are unreliable, in parts so that several can be merged."""

    problem: str
    share: str  # as in `4 of 8 rows`
    worst: str
    advice: str

    def __str__(self) -> str:
        return f"{self.problem} in {self.share} ({self.worst}), so the score may be too high: {self.advice}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Elpd:
    """An expected log predictive density. Arrays have one entry for each scored row, table after table."""

    method: str
    pointwise: np.ndarray = field(repr=False)
    frequencies: Frequencies = field(repr=False)
    p: float  # the effective number of parameters
    rows: dict[str, np.ndarray] = field(repr=False)  # the labels of the scored rows, by table
    pareto_k: np.ndarray | None = field(default=None, repr=False)  # LOO only
    refitted: np.ndarray = field(default_factory=_NO_ROWS.copy, repr=False)  # places in `pointwise`
    warnings: tuple[str, ...] = ()  # reasons not to rely on it
    unreliable: UnreliableRows | None = None  # also among the warnings
    notes: tuple[str, ...] = ()

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return error_of_sum(self.pointwise, self.frequencies.counts)

    @property
    def reliable(self) -> bool:
        return not self.warnings

    def __repr__(self) -> str:
        head = (
            f"elpd_{self.method} {self.elpd:,.2f} ± {self.se:,.2f} over {len(self.pointwise):,} rows, "
            f"p_{self.method} {self.p:,.2f}"
        )
        if self.pareto_k is not None:
            head += f", largest Pareto k {self.pareto_k.max():.2f}"
        messages = [
            *(f"note: {text}" for text in self.notes),
            *(f"warning: {text}" for text in self.warnings),
        ]
        return "\n".join([head, *messages])


def loo(fitted: Fitted, outcome: str | None = None) -> Elpd:
    """Leaves out each observation in turn: all of its outcomes, or just the one named."""
    tables = scorable_tables(fitted, "LOO", outcome)
    return loo_of(fitted, tables, psis_rows(fitted, tables))


def psis_rows(fitted: Fitted, tables: list[Scored]) -> dict[str, np.ndarray]:
    """Each of `PSIS_COLUMNS` for each row."""
    efficiency = relative_efficiency(fitted)
    return dict(zip(PSIS_COLUMNS, _pooled(fitted, tables, lambda *x: psis(efficiency, *x)[0]), strict=True))


def psis(
    efficiency: float, values: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From weighted log likelihoods as (rows, draws): the `PSIS_COLUMNS` of each row, and its log ratios."""
    ratios, k = smooth(values / -counts, efficiency)
    single = values / weights
    elpd = log_mean_exp(ratios + single) + math.log(values.shape[1])
    return np.column_stack([weights[:, 0] * elpd, weights[:, 0] * log_mean_exp(single), k]), ratios


def flagged_rows(fitted: Fitted, tables: list[Scored], scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """Those whose Pareto k is over the limit, or near it and likely to be an underestimate.

    Draws that miss a row's largest ratios give it both too low a k and too high a score. So a k near the
    limit is not trusted if the row is influential by another measure, or if many such rows are over it.
    """
    (elpd, lpd, k), limit = (scores[key] for key in PSIS_COLUMNS), k_limit(fitted.count)
    is_over, is_suspect = ~(k <= limit), ~(k <= limit - _K_ERROR)
    is_common = is_over.sum() > max(_MOST_OUTLIERS, _COMMON_SHARE * is_suspect.sum())
    is_influential = lpd > elpd + _LARGEST_P * Frequencies.of(tables, fitted.model).counts
    return np.flatnonzero(is_over | (is_suspect & (is_common | is_influential)))


def loo_of(
    fitted: Fitted, tables: list[Scored], scores: Mapping[str, np.ndarray], refitted: np.ndarray = _NO_ROWS
) -> Elpd:
    """From the `PSIS_COLUMNS`. The elpd of the rows `refitted` does not rest on their Pareto k."""
    (elpd, lpd, k), limit = (scores[key] for key in PSIS_COLUMNS), k_limit(fitted.count)
    flagged = np.union1d(flagged_rows(fitted, tables, scores), refitted)
    problem = f"Pareto k is {'near or over' if (k[flagged] <= limit).any() else 'over'} {limit:.2g}"
    advice = "use `specc compare --by kfold`"
    unreliable = _unreliable_rows(tables, problem, k, np.setdiff1d(flagged, refitted), advice)
    found = _result("loo", fitted, tables, elpd, lpd, unreliable, k)
    if not len(refitted):
        return found
    note = f"refitted where {problem}: {some_rows(tables, refitted)}"
    return replace(found, refitted=refitted, notes=(*found.notes, note))


def waic(fitted: Fitted, outcome: str | None = None) -> Elpd:
    tables = scorable_tables(fitted, "WAIC", outcome)

    def moments(values: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [weights[:, 0] * log_mean_exp(values / weights), (values / counts).var(axis=1)]
        )

    lpd, variance = _pooled(fitted, tables, moments)
    penalty = Frequencies.of(tables, fitted.model).counts * variance
    problem = f"the variance of the log likelihood is over {_LARGEST_VARIANCE}"
    flagged = np.flatnonzero(~(variance <= _LARGEST_VARIANCE))
    unreliable = _unreliable_rows(tables, problem, variance, flagged, "compare `--by loo` or `--by kfold`")
    return _result("waic", fitted, tables, lpd - penalty, lpd, unreliable)


def relative_efficiency(fitted: Fitted) -> float:
    """The ESS of the mean divided by the number of draws, averaged over all stored elements."""
    if fitted.shape[0] == 1:
        return 1.0
    shares = []
    # The scores have the discrete priors summed out, so their draws do not bear on them.
    discrete = {prior.name for prior in fitted.model.priors if is_discrete(prior)}
    for name, draws in fitted.posterior.items():
        if name in discrete:
            continue
        share = ess_of_mean(draws) / fitted.count
        shares.append(np.where(np.isfinite(share), share, 1.0))
    return float(np.concatenate(shares).mean()) if shares else 1.0


def _pooled(fitted: Fitted, tables: list[Scored], score: Callable[..., np.ndarray]) -> np.ndarray:
    parts = [by_row(fitted, each, score, Frequencies.of([each], fitted.model).columns) for each in tables]
    return np.concatenate(parts).T


def _result(
    method: str,
    fitted: Fitted,
    tables: list[Scored],
    elpd: np.ndarray,
    lpd: np.ndarray,
    unreliable: UnreliableRows | None,
    pareto_k: np.ndarray | None = None,
) -> Elpd:
    if (lost := ~np.isfinite(elpd)).any():
        rows = some_rows(tables, np.flatnonzero(lost))
        help = "fit it with `--method nuts`, whose draws all agree with the data"
        raise SpecError(f"some draws make {rows} impossible, so {method.upper()} has no value", help=help)
    frequencies = Frequencies.of(tables, fitted.model)
    is_whole_row = (frequencies.weights != frequencies.counts).any()
    whole = ["the weights are not counts of whole rows, so each row is left out with all of its weight"]
    return Elpd(
        method=method,
        pointwise=elpd,
        frequencies=frequencies,
        p=float((lpd - elpd).sum()),
        rows={table.table: table.dim.labels[table.rows] for table in tables},
        pareto_k=pareto_k,
        warnings=tuple(str(each) for each in (fitted.warning, unreliable) if each),
        unreliable=unreliable,
        notes=(*caveats(fitted), *whole * bool(is_whole_row)),
    )


def _unreliable_rows(
    tables: list[Scored], problem: str, values: np.ndarray, flagged: np.ndarray, advice: str
) -> UnreliableRows | None:
    if not len(flagged):
        return None
    worst = flagged[np.argsort(-values[flagged], kind="stable")]
    return UnreliableRows(
        problem,
        f"{len(flagged):,} of {len(values):,} rows",
        f"{some_rows(tables, worst)}; up to {values[worst[0]]:.2f}",
        advice,
    )


def some_rows(tables: list[Scored], indices: np.ndarray, most: int = 5) -> str:
    names = []
    for index in indices[:most]:
        table, row = locate(tables, index)
        name = f"row {table.dim.labels[row]}"
        names.append(f"{name} of `{table.table}`" if len(tables) > 1 else name)
    return listing([*names, *([f"{len(indices) - most:,} more"] if len(indices) > most else [])])
