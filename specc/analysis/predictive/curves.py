"""A prediction arranged for plotting: against which column, in which groups, and over which data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from specc.analysis.outcomes import rows_of
from specc.analysis.predict import Prediction
from specc.analysis.predictive.grids import home_of
from specc.analysis.predictive.roles import predictor_columns
from specc.analysis.predictive.targets import Target
from specc.analysis.summary import element_names
from specc.data import Labels, Table, positions
from specc.evaluate.expressions import constant
from specc.executor.statistics import hdi
from specc.ir.dims import size_of
from specc.lower.operators import as_dates

_MOST_GROUPS, _MOST_ELEMENTS, _PATHS = 24, 12, 30
_MOST_VALUES = 8_000_000  # rows times draws times elements
_MOST_INTERVALS, _MOST_POINTS = 300, 5_000


@dataclass(frozen=True, eq=False)
class Curve:
    element: str
    group: str
    x: np.ndarray
    mean: np.ndarray
    bands: tuple[tuple[np.ndarray, np.ndarray], ...]  # 95%, then 50%
    paths: np.ndarray  # (paths, x), of the expected value where the bands are the outcome's
    recorded: tuple[np.ndarray, np.ndarray] | None


@dataclass(frozen=True, eq=False)
class Chart:
    target: Target
    x_name: str
    is_joined: bool  # each curve is a function of x; otherwise its rows stand alone
    curves: list[Curve]
    rows: int  # how many of the target's rows are shown


def chart_of(prediction: Prediction, target: Target) -> Chart:
    table = prediction.inputs[target.table].select(target.rows) if target.table else None
    column, others = _axes(prediction, target, table) if table else (None, [])
    x = _x(prediction, target, table, column)
    groups = _groups(table, others, len(x))
    is_joined = x.dtype != object and len(groups.distinct) <= _MOST_GROUPS and len(np.unique(x)) > 2
    if len(groups.distinct) > _MOST_GROUPS or (column is None and not prediction.fit.lags):
        groups, others, is_joined = _groups(None, [], len(x)), [], False
    most = max(3, _MOST_VALUES // (prediction.count * size_of(target.elements)))
    order = np.arange(len(x)) if x.dtype == object else np.argsort(x, kind="stable")
    shown = _thinned(order, most if is_joined else min(most, _MOST_INTERVALS))
    draws = target.draws(target.rows[shown]).reshape(prediction.count, len(shown), -1)
    means = target.expected(target.rows[shown]).reshape(draws.shape) if target.expected else draws
    paths = _thinned(means, _PATHS if target.expected or target.kind != "outcome" else 0)
    recorded, curves = _recorded(prediction, target, column, others, groups), []
    for place, element in enumerate(element_names(target.name, target.elements)[:_MOST_ELEMENTS]):
        for code, group in enumerate(groups.distinct):
            own = groups.codes[shown] == code
            values = draws[None, :, own, place]
            points = recorded and _points(*recorded, code, place)
            bands = hdi(values), hdi(values, 0.5)
            mean = means[:, own, place].mean(axis=0)
            curves.append(Curve(element, group, x[shown][own], mean, bands, paths[:, own, place], points))
    return Chart(target, column or (target.dim.name if target.dim else ""), is_joined, curves, len(shown))


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values if len(values) <= most else values[np.linspace(0, len(values) - 1, most).astype(int)]


def _axes(prediction: Prediction, target: Target, table: Table) -> tuple[str | None, list[str]]:
    """The column with most values, numbers before labels and a grid's before others; the rest that vary."""
    assert target.table is not None
    fit, grid = prediction.fit, prediction.request.grid
    key = fit.spec.tables[target.table].key
    crossed = [text if text in table else home_of(fit, text)[1] for text in grid]
    names = [*crossed, *predictor_columns(fit)[target.table], *([key.name] if key else [])]
    counts = {name: len(set(table.text(name))) for name in names if name in table}
    varying = [name for name, count in counts.items() if count > 1]
    if not varying or (fit.lags and not grid and not key):
        return None, [
            name for name in varying if counts[name] <= _MOST_GROUPS and not table.holds_numbers(name)
        ]
    labels = {dim.name for prior in fit.model.priors for dim in prior.dims}

    def rank(name: str) -> tuple[bool, ...] | tuple[int, ...]:
        is_scale = _cells(table, name).dtype != object
        return name in crossed, is_scale, name not in labels and not name.lower().endswith("id"), counts[name]

    column = max(varying, key=rank)
    is_key = key is not None and column == key.name
    return column, [] if is_key else [
        name for name in varying if name != column and not (key and name == key.name)
    ]


def _cells(table: Table, name: str) -> np.ndarray:
    """Numbers, dates, or else text."""
    if table.holds_numbers(name):
        return table.numbers(name)
    text = table.text(name)
    dates = as_dates(text.tolist())
    return text if dates is None else dates


def _x(prediction: Prediction, target: Target, table: Table | None, column: str | None) -> np.ndarray:
    if table and column:
        return _cells(table, column)
    return np.array([target.name], dtype=object) if target.dim is None else target.dim.labels[target.rows]


def _groups(table: Table | None, names: list[str], size: int) -> Labels:
    if table is None or not names:
        return Labels(np.zeros(size, dtype=np.intp), ("",))
    columns = [[f"{name}={cell}" for cell in table.text(name)] for name in names]
    return Labels.of(map(", ".join, zip(*columns, strict=True)))


def _recorded(
    prediction: Prediction, target: Target, column: str | None, others: list[str], groups: Labels
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The fitted rows' x, outcomes and groups."""
    fit = prediction.fit
    likelihood = next((each for each in fit.model.likelihoods if each.name == target.outcome), None)
    if likelihood is None or likelihood.categories is not None or target.table is None:
        return None
    rows = _thinned(rows_of(likelihood), _MOST_POINTS)
    table = fit.tables[target.table].select(fit.rows[target.table].kept[rows])
    if not all(name in table for name in filter(None, [column, *others])) or not len(rows):
        return None
    own = _groups(table, others, len(rows))
    x = _cells(table, column) if column else likelihood.dims[0].labels[rows]
    codes = own.codes if not others else positions(own, groups.distinct)
    return x, constant(likelihood.value)[rows].reshape(len(rows), -1), codes


def _points(
    x: np.ndarray, y: np.ndarray, codes: np.ndarray, code: int, place: int
) -> tuple[np.ndarray, np.ndarray]:
    return x[codes == code], y[codes == code, place]
