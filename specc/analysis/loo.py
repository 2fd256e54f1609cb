"""How well a fit predicts a row that it has not seen: PSIS-LOO and WAIC (Vehtari, Gelman and Gabry, 2017)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import Scored, locate, scored_tables
from specc.analysis.pointwise import by_row, log_mean_exp
from specc.errors import SpecError, listing, quoted
from specc.executor.pareto import RELIABLE_K, smooth
from specc.executor.statistics import convergence
from specc.spec import Spec, syntax

_LARGEST_VARIANCE = 0.4  # of a row's log likelihood, beyond which WAIC is known to fail
_SERIES = ("lag", "RandomWalk", "AR")


@dataclass(frozen=True, kw_only=True, eq=False)
class Elpd:
    """An expected log predictive density. Arrays have one entry for each scored row, table after table."""

    method: str
    pointwise: np.ndarray = field(repr=False)
    p: float  # the effective number of parameters
    rows: dict[str, np.ndarray] = field(repr=False)  # the labels of the scored rows, by table
    pareto_k: np.ndarray | None = field(default=None, repr=False)  # LOO only
    warnings: tuple[str, ...] = ()  # reasons not to rely on it
    notes: tuple[str, ...] = ()

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return error_of_sum(self.pointwise)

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
        said = [*(f"note: {text}" for text in self.notes), *(f"warning: {text}" for text in self.warnings)]
        return "\n".join([head, *said])


def error_of_sum(pointwise: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        return math.sqrt(len(pointwise) * pointwise.var(ddof=1)) if len(pointwise) > 1 else math.nan


def loo(fitted: Fitted) -> Elpd:
    """Leaves out each row in turn, with all of its outcomes and its weight."""
    tables, efficiency = _scorable(fitted, "LOO"), relative_efficiency(fitted)

    def score(values: np.ndarray) -> np.ndarray:
        weights, k = smooth(-values, efficiency)
        weights += values
        return np.column_stack([log_mean_exp(weights) + math.log(fitted.count), log_mean_exp(values), k])

    elpd, fit, k = _pooled(fitted, tables, score)
    problem = f"Pareto k is over {RELIABLE_K}"
    return _result("loo", fitted, tables, elpd, fit, _doubts(tables, problem, k, RELIABLE_K), k)


def waic(fitted: Fitted) -> Elpd:
    tables = _scorable(fitted, "WAIC")
    fit, variance = _pooled(fitted, tables, lambda x: np.column_stack([log_mean_exp(x), x.var(axis=1)]))
    problem = f"the variance of the log likelihood is over {_LARGEST_VARIANCE}"
    doubts = _doubts(tables, problem, variance, _LARGEST_VARIANCE, "`--by loo` or ")
    return _result("waic", fitted, tables, fit - variance, fit, doubts)


def relative_efficiency(fitted: Fitted) -> float:
    """The mean over all stored elements of the effective share of draws, for estimating a mean."""
    if fitted.shape[0] == 1:
        return 1.0
    shares = []
    for name, draws in fitted.posterior.items():
        error = (fitted.result.convergence.get(name) or convergence(draws))["mcse_mean"]
        with np.errstate(all="ignore"):
            share = np.ravel(draws.var(axis=(0, 1), ddof=1) / error**2 / fitted.count)
        shares.append(np.where(np.isfinite(share), share, 1.0))
    return float(np.concatenate(shares).mean())


def _scorable(fitted: Fitted, method: str) -> list[Scored]:
    if fitted.result.settings.method == "map" or fitted.count < 2:
        help = "fit it with `--method nuts`, or compare modes `--by aic` or `--by bic`"
        raise SpecError(f"{method} needs posterior draws, but the fit is a single point", help=help)
    if tables := scored_tables(fitted.lowered):
        return tables
    raise SpecError(f"{method} scores outcomes, but the model has none", help="add one under `likelihoods`")


def _pooled(fitted: Fitted, tables: list[Scored], score: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.concatenate([by_row(fitted, table, score) for table in tables]).T


def _result(
    method: str,
    fitted: Fitted,
    tables: list[Scored],
    elpd: np.ndarray,
    fit: np.ndarray,
    doubts: list[str],
    pareto_k: np.ndarray | None = None,
) -> Elpd:
    if (lost := ~np.isfinite(elpd)).any():
        raise SpecError(
            f"some draws make {_some_rows(tables, np.flatnonzero(lost))} impossible, so {method.upper()} "
            "has no value",
            help="fit it with `--method nuts`, whose draws all agree with the data",
        )
    return Elpd(
        method=method,
        pointwise=elpd,
        p=float((fit - elpd).sum()),
        rows={table.table: table.dim.labels[table.rows] for table in tables},
        pareto_k=pareto_k,
        warnings=(*filter(None, [fitted.warning]), *doubts),
        notes=tuple(_notes(fitted)),
    )


def _doubts(
    tables: list[Scored], problem: str, sizes: np.ndarray, limit: float, advice: str = ""
) -> list[str]:
    (over,) = np.nonzero(~(sizes <= limit))
    if not len(over):
        return []
    worst = over[np.argsort(-sizes[over], kind="stable")]
    return [
        f"{problem} in {len(over):,} of {len(sizes):,} rows ({_some_rows(tables, worst)}; up to "
        f"{sizes[worst[0]]:.2f}), so the score may be too high: compare {advice}`--by kfold`"
    ]


def _some_rows(tables: list[Scored], places: np.ndarray, most: int = 5) -> str:
    names = []
    for place in places[:most]:
        table, row = locate(tables, place)
        name = f"row {table.dim.labels[row]}"
        names.append(f"{name} of `{table.table}`" if len(tables) > 1 else name)
    return listing([*names, *([f"{len(places) - most:,} more"] if len(places) > most else [])])


def _notes(fitted: Fitted) -> Iterator[str]:
    if _is_series(fitted.spec):
        yield "each row of a series is scored with the later rows known, so the score is no forecast"
    if fitted.lowered.imputed:
        yield f"the imputed cells of {quoted(fitted.lowered.imputed)} are not scored"
    if fitted.result.settings.method != "nuts":
        yield "the draws come from an approximation of the posterior, and the score shares its error"


def _is_series(spec: Spec) -> bool:
    entries = [column for table in spec.tables.values() for column in table.columns]
    columns = [getattr(term, "value", None) for each in entries for term in getattr(each, "terms", [each])]
    dists = [each.dist for each in spec.priors] + [each.dist for each in spec.likelihoods]
    roots = [*columns, *dists, *(each.value for each in spec.deterministics)]
    nodes = (node for root in roots if isinstance(root, syntax.Node) for node in root.walk())
    return any(isinstance(node, syntax.Call) and node.function.name in _SERIES for node in nodes)
