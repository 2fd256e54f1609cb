"""The effect of each predictor on an outcome: `predict --typical` along a grid of that one column."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.influence import thinned
from specc.analysis.predict import Request, predict
from specc.analysis.predictive.grids import spell
from specc.analysis.predictive.roles import Roles
from specc.analysis.summary import element_names
from specc.data import Table, as_times
from specc.errors import SpeccError
from specc.ir.nodes import Data
from specc.ir.traverse import walk
from specc.ir.wrappers import uncensored
from specc.lower import FILE, Key, columns_read

MOST_LABELS = 30
_POINTS, _MOST_TRIED = 61, 50
_SCREENING_DRAWS = 20  # of the fitted means, by which to choose among more than `_MOST_TRIED` columns
_MOST_COMBINATIONS = 200  # of the labels of all factors; past it, the others stay at their commonest


@dataclass(frozen=True, eq=False)
class Effect:
    column: str
    x: np.ndarray  # numbers or dates for a curve; text for marginal means
    draws: np.ndarray  # (draws, x, elements)
    elements: list[str]  # such as the categories
    fitted: np.ndarray  # some of the column's fitted values, for a curve


@dataclass(frozen=True, eq=False)
class Effects:
    outcome: str
    is_probability: bool
    found: list[Effect]
    refused: dict[str, str]  # why each other predictor has none
    has_held_factors: bool


def effects_on(fitted: Fitted, outcome: str, most: int, seed: int) -> Effects:
    """Of the `most` columns that move its expected value furthest. Groups and trials have none."""
    roles = Roles(fitted.lowered)
    columns = _predictors(roles, outcome)
    factors = {each: roles.levels(each) for each in columns if roles.is_factor(each, without_groups=True)}
    is_many = math.prod(map(len, factors.values())) > _MOST_COMBINATIONS
    held = {each: _commonest(roles, each) for each in factors} if is_many else {}
    found, refused, is_probability = list[Effect](), {}, False
    if len(columns) > _MOST_TRIED:  # Each curve lowers the whole model again.
        weaker = _by_correlation(fitted, roles, outcome, [c for c in columns if c not in factors], seed)[
            most:
        ]
        refused = {each.name: "others go more closely with the fitted means" for each in weaker}
    for column in [each for each in columns if each.name not in refused]:
        if len(found) == _MOST_TRIED:
            refused[column.name] = "there is no room"
            continue
        cells, x, seen = _axis(roles, column, factors.get(column))
        if x.dtype == object and len(x) > MOST_LABELS:
            refused[column.name] = "it has too many labels"
            continue
        others = {str(each): label for each, label in held.items() if each != column}
        request = Request(grid={str(column): cells}, columns=others, variables=(outcome,), typical=True)
        try:
            (target,) = predict([(fitted, 1.0)], request, seed).targets
            draws = target.draws(target.rows)
        except SpeccError as error:
            refused[column.name] = error.problems[0].message
            continue
        if len(target.rows) < len(x):
            refused[column.name] = "it cannot be predicted at all of its values"
            continue
        is_probability, elements = target.kind == "probability", element_names(outcome, target.elements)
        found.append(Effect(column.name, x, draws.reshape(len(draws), len(x), -1), elements, seen))
    by_size = sorted(found, key=lambda each: -np.ptp(each.draws.mean(axis=0), axis=0).max())
    refused |= {each.column: "others have larger effects" for each in by_size[most:]}
    return Effects(
        outcome, is_probability, [each for each in found if each in by_size[:most]], refused, is_many
    )


def _predictors(roles: Roles, outcome: str) -> list[Key]:
    """In the order of their tables. Those that have just one value have no effect."""
    fit = roles.fit
    reads = columns_read(fit, (outcome,), expected=True)
    own = next(each for each in fit.model.likelihoods if each.name == outcome)
    trials = filter(None, [uncensored(own.dist).args.get("n")])
    counted = {outcome, *(node.name for node in walk(trials) if isinstance(node, Data))}
    tables = [
        name for name, table in fit.spec.tables.items() if table.key or name == fit.table_of(own.dims[0])
    ]
    columns = (Key("column", name, table) for table in tables for name in fit.used[table])
    return [
        each
        for each in columns
        if each in reads and each.entry == FILE and each.name not in counted and roles.uses(each)
        if not (roles.names.is_key(each) or roles.grouping_of(each) or roles.properties(each))
        if _varies(roles.fitted(each), each.name)
    ]


def _varies(table: Table, name: str) -> bool:
    cells = (table.numbers if table.holds_numbers(name) else table.text)(name)[~table.empty(name)]
    return bool((cells != cells[:1]).any())


def _by_correlation(fitted: Fitted, roles: Roles, outcome: str, columns: list[Key], seed: int) -> list[Key]:
    """The numbers of the outcome's own table, from the most to the least correlated with its fitted mean."""
    request = Request(variables=(outcome,), expected=True)
    (target,) = predict([(thinned(fitted, _SCREENING_DRAWS), 1.0)], request, seed).targets
    means = target.draws(target.rows).mean(axis=0).reshape(len(target.rows), -1)
    strengths = {}
    for column in (each for each in columns if each.table == target.table):
        table, rows = roles.fitted(column), roles.fit.rows[column.table]
        if table.holds_numbers(column.name):
            x = table.numbers(column.name)[np.searchsorted(rows.kept, rows.passed[target.rows])]
            x = np.nan_to_num(x - np.nanmean(x))
            strengths[column] = np.abs(x @ means).max() / (np.linalg.norm(x) or 1)
    return sorted(strengths, key=lambda each: -strengths[each])


def _commonest(roles: Roles, column: Key) -> str:
    return str(Counter(filter(None, roles.fitted(column).text(column.name))).most_common(1)[0][0])


def _axis(roles: Roles, column: Key, levels: list[str] | None) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The grid's cells, their places in a plot, and the fitted values."""
    table, none = roles.fitted(column), np.empty(0)
    if table.holds_numbers(column.name):
        seen = np.unique(table.numbers(column.name)[~table.empty(column.name)])
        if len(seen) > 2 and (levels is None or len(levels) > MOST_LABELS):
            # Only fitted values will do for a look-up.
            x = np.linspace(seen[0], seen[-1], _POINTS) if levels is None else _spaced(seen)
            return list(map(spell, x.tolist())), x, seen
    labels = levels or roles.levels(column)
    times = as_times(labels)
    if times is None or times.dtype.kind != "M" or (levels is not None and len(levels) <= MOST_LABELS):
        return labels, np.array(labels, dtype=object), none
    chosen = _spaced(np.argsort(times))
    return [labels[at] for at in chosen], times[chosen], times


def _spaced(values: np.ndarray) -> np.ndarray:
    return values[np.unique(np.linspace(0, len(values) - 1, 3 * _POINTS).round().astype(int))]
