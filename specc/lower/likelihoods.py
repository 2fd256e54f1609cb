"""Likelihoods: the outcome, its distribution, and the rows that take part."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc import spec as written
from specc.catalog.domains import NON_NEGATIVE
from specc.data import positions
from specc.errors import DataError, SpecError, counted
from specc.ir import build
from specc.ir.dims import Dim, shape_of
from specc.ir.model import Likelihood
from specc.ir.nodes import Data, Expr
from specc.ir.wrappers import families, predictors
from specc.lower import processes, series
from specc.lower.categories import categories_of
from specc.lower.cells import Cells
from specc.lower.checks import Target, check_arguments, check_dims, check_domain, check_values
from specc.lower.context import Context
from specc.lower.coords import column_cells
from specc.lower.distributions import distribution
from specc.lower.empties import mark_empty, unimputed
from specc.lower.lookups import no_such_label
from specc.lower.names import Key, simulated_name
from specc.lower.series import SERIES
from specc.lower.sheets import Sheet
from specc.lower.site import Site
from specc.spec import syntax

# The arguments that may be computed from the outcome itself.
_SELF_AWARE = ("n", "left", "right", "until", "expr", "lower", "upper")


def lower_likelihood(context: Context, key: Key) -> Likelihood:
    entry = context.names.spec.likelihoods[key.entry]
    column = context.names.outcome(entry)
    sheet, dims = context.sheets[column.table], context.value(column).dims
    site = Site(context, key, dims[-1] if len(dims) > 1 else None)
    target = Target(column.name, dims, is_outcome=True)
    is_process = isinstance(entry.dist, syntax.Call) and entry.dist.function.text == "GP"
    if is_process:
        dist = processes.likelihood(site, entry, target)
    elif isinstance(entry.dist, syntax.Call) and entry.dist.function.text in SERIES and len(dims) == 1:
        dist = series.likelihood(site, entry.dist, _numbers(site, column, entry), target)
    else:
        is_censored = not context.forecasts and simulated_name(column.name) not in sheet.table
        dist = distribution(site, entry.dist, target, is_censored)
    categories = categories_of(context, dist, column.name)
    try:
        value = (
            _numbers(site, column, entry) if categories is None else _positions(context, column, categories)
        )
    except DataError:
        if not context.forecasts or dist.over is dims[0]:
            raise
        # Rows to predict often hold a stand-in such as `?`. Whatever uses it as a predictor still objects.
        value = build.data(column.name, dims, np.full(shape_of(dims), np.nan))
    weights = None if context.forecasts else _weights(site, entry, target)
    likelihood = Likelihood(key.name, value, dist, weights, None, categories, entry.description, entry.span)
    if own := context.outcomes.get(column):
        likelihood = likelihood.map(lambda node: unimputed(context, node, [own]))
        if own.observed in predictors(likelihood.dist, _SELF_AWARE):
            help = f"`lag({column.name})` is its value in the row before"
            raise SpecError(f"`{column.name}` is used to predict itself", entry.dist.span, help)
    context.unimputed[column] = likelihood
    rows = _rows(context, sheet, likelihood)
    _check(context, likelihood, rows)
    asked = sheet.rows.asked[rows[sheet.rows.asked]]
    likelihood = replace(likelihood, rows=None if np.array_equal(asked, np.arange(len(rows))) else asked)
    return processes.conditioned(site, entry, likelihood) if is_process and context.predicting else likelihood


def _numbers(site: Site, column: Key, entry: written.Likelihood) -> Expr:
    value = site.context.value(column)
    if isinstance(value, Cells):
        if value.read_numbers is None:
            help = "turn its labels into numbers with `map`, or use `Categorical` or `OrderedLogistic`"
            raise SpecError(f"`{column.name}` is text, but its distribution gives numbers", entry.span, help)
        site.as_number(value, entry.dist)
    return site.context.outcomes[column].observed


def _positions(context: Context, column: Key, categories: Dim) -> Data:
    cells = column_cells(context, column)
    found = positions(cells.labels, categories.labels).reshape(cells.codes.shape)
    if (strays := (found < 0) & (cells.codes >= 0)).any() and not context.forecasts:
        raise no_such_label(context, cells, strays, categories, None)
    data = build.data(column.name, cells.dims, np.where(found < 0, np.nan, found))
    mark_empty(context, data, found < 0, column.name)
    return data


def _weights(site: Site, entry: written.Likelihood, target: Target) -> Expr | None:
    if entry.weights is None:
        return None
    weights = site.data(entry.weights, "`weights`")
    check_dims(site, weights.dims, entry.weights, replace(target, dims=target.dims[:1]))
    return weights


def _rows(context: Context, sheet: Sheet, likelihood: Likelihood) -> np.ndarray:
    """The mask of the rows in the likelihood. Each reason for leaving some out gets a message."""
    name, dim, flaws = likelihood.name, sheet.dim, context.flaws
    rows = sheet.is_asked.copy()

    def leave(out: np.ndarray, why: str) -> None:
        if count := int((rows & out).sum()):
            context.messages.append(
                f"{counted(count, 'row')} of `{name}` {'is' if count == 1 else 'are'} {why}"
            )
        rows[out] = False

    if not context.forecasts:
        leave(flaws.holes([likelihood.value], dim), "empty, and left out of its likelihood")
    lacking = flaws.holes(
        [*likelihood.dist.expressions(), *filter(None, [likelihood.weights])], dim, excused=True
    )
    if context.forecasts:
        leave(lacking, "not predicted, for lack of an earlier row or of a predictor")
        return rows
    leave(lacking, "left out of its likelihood, for lack of an earlier value for `lag`")
    if context.replayed and not context.predicting:
        rows &= ~np.isin(sheet.kept, context.replayed.left_out.get(name, ()))
    if not rows.any() and not context.predicting:
        if not flaws.holes([likelihood.value], dim).all():
            help = "use a shorter `lag`, or more rows"
            raise SpecError(f"no row of `{name}` is left to fit", likelihood.span, help)
        context.messages.append(f"`{name}` is empty in every row, so a fit learns nothing from it")
    return rows


def _check(context: Context, likelihood: Likelihood, mask: np.ndarray) -> None:
    dim = likelihood.dims[0]
    rows = {} if mask.all() else {dim: mask}
    if not context.forecasts:
        context.flaws.use(likelihood.expressions(), rows)
    elif "LogDensity" not in families(likelihood.dist):  # That reads its own outcome, and gives no draws.
        context.flaws.use(likelihood.dist.expressions(), rows)
    if likelihood.weights is not None:
        with context.problems.collect():
            check_domain(context, likelihood.weights, NON_NEGATIVE, "`weights`", likelihood.span, rows)
    if likelihood.dist.over is dim:  # A GP, whose covariance is valid by construction.
        return
    check_arguments(context, likelihood.dist, rows)
    if not context.forecasts:
        check_values(
            context, likelihood.dist, likelihood.value, f"`{likelihood.name}`", likelihood.dist.span, rows
        )
