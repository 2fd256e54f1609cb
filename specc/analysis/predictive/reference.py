"""The reference grid of `--typical`, and the groups that `--typical` and `--without-groups` leave out."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from specc.analysis.predictive.averaging import fitted_weights
from specc.analysis.predictive.grids import spell
from specc.analysis.predictive.request import ALL_GROUPS, Request
from specc.analysis.predictive.roles import Roles
from specc.data import Labels, Table, as_times
from specc.errors import Problems, SpecError, did_you_mean, listing, quoted
from specc.ir.nodes import Data
from specc.ir.traverse import in_order, walk
from specc.ir.wrappers import uncensored
from specc.lower import FILE, Key, Lowered, Names, columns_read, find_column, target_groups
from specc.lower.expressions.residuals import is_only_in_residuals
from specc.lower.new_rows.dependence import Dependence, applicable
from specc.lower.new_rows.doses import dose_columns
from specc.lower.new_rows.groups import Grouping
from specc.lower.new_rows.outcomes import recorded_in
from specc.lower.new_rows.query import Grid
from specc.lower.scope.plan import make_plan
from specc.lower.scope.state import Inputs
from specc.spec import syntax

MOST_COMBINATIONS = 100_000


@dataclass(frozen=True, eq=False)
class Reference:
    grid: dict[str, list[str]] = field(default_factory=dict)  # the values of the columns that were not given
    dropped: tuple[Grouping, ...] = ()
    note: str | None = None

    @property
    def effects(self) -> frozenset[str]:
        return frozenset().union(*(each.effects for each in self.dropped))


def named_groups(roles: Roles, texts: Sequence[str]) -> tuple[Grouping, ...]:
    """Those of `--without-groups`."""
    if not texts:
        return ()
    if not roles.groupings:
        help = "a group effect is a prior over the labels of a column, with a scale that is fitted too"
        raise SpecError("the model has no group effects to leave out", help=help)
    known = [name for each in roles.groupings for name in each.columns or (each.dim.name,)]
    found = [each for each in roles.groupings if {ALL_GROUPS, each.dim.name, *each.columns} & {*texts}]
    for text in {*texts} - {ALL_GROUPS, *known, *(each.dim.name for each in found)}:
        help = did_you_mean(text, known) or f"write `all`, or choose among {quoted(dict.fromkeys(known))}"
        raise SpecError(f"the model has no group effects of `{text}`", help=help)
    return tuple(found)


def typical(
    roles: Roles, request: Request, names: Sequence[str], tables: Collection[str], fixed: Collection[Key]
) -> Reference:
    """Every column that the targets `names` read in their `tables`, unless it is `fixed` or given."""
    fit, given = roles.fit, {*fixed}
    for name, table in request.tables.items():
        given |= {Key("column", column, name) for column in table.names}
    by = [each for text in request.by for each in _file_columns(roles, text) if each not in given]
    slope = [find_column(fit, request.slope)] if request.slope else []
    dependence = _dependence(fit, request, {*given, *by, *slope})
    given |= {*by}

    is_given = partial(_is_given, roles, dependence, given)
    named = named_groups(roles, request.without_groups)
    dropped = [
        each for each in roles.groupings if each in named or not any(map(is_given, roles.columns_of(each)))
    ]
    grid = {column: roles.levels(column) for column in by}
    means, averaged = list[Key](), list[Key]()
    predictors = list(
        dict.fromkeys([*_predictors(dependence, request, names), *_file_columns(roles, request.slope)])
    )
    _check_doses(fit, request, predictors)
    # A factor decides the columns that belong to its labels, so it comes before them.
    for column in sorted(predictors, key=lambda each: not roles.properties(each)):
        is_near = column.table in tables or fit.spec.tables[column.table].key is not None
        is_link = (
            roles.names.is_key(column) or roles.grouping_of(column) or _only_points(roles, column, given)
        )
        if is_given(column) or is_link or not is_near or column in roles.in_squares:
            continue
        is_factor = roles.is_factor(column, without_groups=True) or _has_categories(fit, column)
        grid[column] = roles.levels(column) if is_factor else [_mean(roles, column)]
        (averaged if is_factor else means).append(column)
        given.add(column)
    if (size := math.prod([len(grid[column]) for column in averaged])) > MOST_COMBINATIONS:
        found = f"{quoted(each.name for each in averaged)} have {size:,} combinations"
        help = "give some of them a value with --set-column, or average over the fitted rows with --mean"
        raise SpecError(f"{found}, and the limit for --typical is {MOST_COMBINATIONS:,}", help=help)
    read = dependence.upstream(dependence.keys(names))
    means = [
        each
        for each in means
        if not (each in dependence.outcomes and is_only_in_residuals(dependence.graph, each, read))
    ]
    groups = [(each.columns or (each.dim.name,))[-1] for each in dropped]
    parts = [
        listing((f"`{each.name}` at {_short(grid[each][0])}" for each in means), most=12) if means else "",
        f"equal weight on the labels of {quoted(each.name for each in averaged)}" if averaged else "",
        f"no effects of {quoted(groups)}" if groups else "",
    ]
    note = f"a typical row has {'; '.join(filter(None, parts))}" if any(parts) else None
    return Reference(
        {_spelled(roles, column): values for column, values in grid.items()}, tuple(dropped), note
    )


def _is_given(roles: Roles, dependence: Dependence, given: Collection[Key], column: Key) -> bool:
    """Itself, or through a label that decides it, or through all that it is computed from."""
    if any(each in given for each in in_order([column], roles.owners)[0]):
        return True
    return column.entry != FILE and all(
        _is_given(roles, dependence, given, each) for each in dependence.sources(column)
    )


def linked(roles: Roles, tables: Mapping[str, Table], grid: Grid) -> dict[str, Table]:
    """Each typical row points to its own typical row of a keyed table, whatever its column is called."""
    found = dict(tables)
    for name in grid.tables:
        key = roles.fit.spec.tables[name].key
        for column in roles.pointers(name) if key and key.name in tables[name] else ():
            if key and column.table in grid.tables and column.name not in found[column.table]:
                found[column.table] = found[column.table].with_column(
                    column.name, tables[name].labels(key.name)
                )
    return found


def with_stand_ins(
    roles: Roles, tables: Mapping[str, Table], dropped: Sequence[Grouping], fixed: Collection[Key]
) -> dict[str, Table]:
    """New tables that lack the column of a group whose effects are left out get one that names no group."""
    filled = dict(tables)
    for grouping in dropped:
        for column in roles.columns_of(grouping):
            table = filled.get(column.table)
            if table is None or column.name in table or column.entry != FILE or column in fixed:
                continue
            if roles.grouping_of(column) and not roles.names.is_key(column):
                labels = _stand_in(roles, grouping, column, table, fixed)
                filled[column.table] = table if labels is None else table.with_column(column.name, labels)
    return filled


def _stand_in(
    roles: Roles, grouping: Grouping, column: Key, table: Table, fixed: Collection[Key]
) -> Labels | None:
    fit, dim, properties = roles.fit, grouping.dim, roles.properties(column)
    if not all(map(roles.grouping_of, roles.owners(column))):
        return None
    declared = fit.spec.coords.get(dim.name)
    if fit.table_of(dim) or (declared and isinstance(declared.value, syntax.List | syntax.Range)):
        # No label can be added to it. Any will do, if nothing but the effects tells them apart.
        is_told_apart = any(each not in fixed for each in properties)
        return None if is_told_apart else Labels(np.zeros(table.size, np.intp), (str(dim.labels[0]),))
    if properties:
        return Labels.of(f"(no group {number})" for number in range(table.size))
    return Labels(np.zeros(table.size, np.intp), ("(no group)",))


def dependence_of(fit: Lowered) -> Dependence:
    names = Names.of(applicable(fit.spec, scoring=False), fit.tables)
    return Dependence(Inputs(names, make_plan(names, Problems()), fit.rows), fit)


def _check_doses(fit: Lowered, request: Request, predictors: Collection[Key]) -> None:
    for table in (each for each in fit.spec.tables if each not in request.tables):
        if doses := sorted(each.name for each in dose_columns(fit, table).intersection(predictors)):
            raise SpecError(
                f"the outcome follows from a history of doses in {quoted(doses)}, and no history is typical",
                help=f"give a regimen with --data {table}=FILE, or average over the fitted ones with --mean",
            )


def _dependence(fit: Lowered, request: Request, given: Collection[Key]) -> Dependence:
    """An outcome that predicts another is a column like any other, unless the question changes its causes."""
    free, hold = dependence_of(fit), {find_column(fit, text) for text in request.hold}
    follows = {column for column, key in free.outcomes.items() if not free.causes(key).isdisjoint(given)}
    lagged = {key for keys in free.graph.lagged.values() for key in keys}
    return Dependence(free.inputs, fit, held=free.outcomes.keys() - (follows - hold - lagged))


def _predictors(dependence: Dependence, request: Request, names: Sequence[str]) -> list[Key]:
    """The files' columns behind the targets, in the order of their tables."""
    fit, found = dependence.fit, set[Key]()
    for group in target_groups(fit, names):
        read = columns_read(fit, group, request.wants_means)
        for root in dependence.keys(group):
            drawn = dependence.direct(root) & dependence.outcomes.keys()
            roots = [root, *(dependence.outcomes[column] for column in drawn)]
            found |= set().union(*map(dependence.causes, roots)) & read - drawn
    held = {each for column in found & {*dependence.held} for each in recorded_in(dependence, column)}
    found = found - dependence.outcomes.keys() | held
    columns = (Key("column", name, table) for table, used in fit.used.items() for name in used)
    return [column for column in columns if column in found]


def _file_columns(roles: Roles, text: str | None) -> list[Key]:
    """None for a column that the model does not read from a file: the rows must have it, or compute it."""
    try:
        column = find_column(roles.fit, text or "")
    except SpecError:
        return []
    return [column] * (column.entry == FILE)


def _only_points(roles: Roles, column: Key, given: Collection[Key]) -> bool:
    """Whether it finds rows of a keyed table that the grid makes, and so has no labels to average over."""
    properties = [each for each in roles.properties(column) if each.table != column.table]
    tables, priors = {each.table for each in properties}, roles.fit.model.priors
    has_priors = any(roles.fit.table_of(dim) in tables for prior in priors for dim in prior.dims)
    return bool(tables) and (not has_priors or any(each in given for each in properties))


def _has_categories(fit: Lowered, column: Key) -> bool:
    return any(each.name == column.name and each.categories for each in fit.model.likelihoods)


def _mean(roles: Roles, column: Key) -> str:
    """With the likelihood's weights. A date is the fitted one nearest to the mean, and trials are whole."""
    fit, table = roles.fit, roles.fitted(column)
    rows, weights = fit.rows[column.table], fitted_weights(fit, column.table)
    known = np.flatnonzero(~table.empty(column.name))
    weights = None if weights is None else weights[np.searchsorted(rows.passed, rows.kept)][known]
    if not table.holds_numbers(column.name):
        cells = table.text(column.name)[known]
        times = as_times(cells.tolist())
        numbers = table.numbers(column.name) if times is None else times.astype(np.int64).astype(float)
        return str(cells[np.argmin(abs(numbers - np.average(numbers, weights=weights)))])
    numbers = table.numbers(column.name)[known]
    mean = float(np.average(numbers, weights=weights))
    mean *= bool(abs(mean) > 1e-13 * abs(numbers).max())  # that of a centred column is rounding error
    trials = filter(None, (uncensored(each.dist).args.get("n") for each in fit.model.likelihoods))
    is_whole = any(isinstance(node, Data) and node.name == column.name for node in walk(trials))
    return spell(float(round(mean)) if is_whole else mean)


def _short(cell: str) -> str:
    try:
        return f"{float(cell):.6g}"
    except ValueError:
        return cell


def _spelled(roles: Roles, column: Key) -> str:
    return column.name if len(roles.names.columns_named(column.name)) == 1 else str(column)
