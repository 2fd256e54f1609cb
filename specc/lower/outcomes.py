"""Outcome columns as predictors: their empty cells become a prior."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc import catalog
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Prior
from specc.ir.nodes import Data, Expr, Param
from specc.ir.rows import RowSelector
from specc.ir.wrappers import families, uncensored
from specc.lower.cells import Cells, Value
from specc.lower.checks import check_arguments
from specc.lower.context import Context, Outcome
from specc.lower.empties import unimputed
from specc.lower.names import Key
from specc.lower.result import Imputed


def imputable(context: Context, column: Key, value: Value) -> Value:
    """The column with a parameter in each empty cell. That joins the model only if something uses it."""
    if isinstance(value, Cells):
        return replace(
            value, read_numbers=value.read_numbers and (lambda: _fill(context, column, value.numbers))
        )
    return _fill(context, column, value)


def _fill(context: Context, column: Key, value: Expr) -> Expr:
    likelihood, dim = context.plan.outcomes[column], value.dims[0]
    if not isinstance(value, Data):
        value = context.compute(column.name, unimputed(context, value), value.dims)
    empty = context.flaws.holes([value], dim)
    if not empty.any():
        context.outcomes[column] = Outcome(likelihood, value, value)
        return value
    before = context.predicting and context.predicting.fit.imputed.get(likelihood.name)
    fitted = before.rows if before else np.zeros(0, dtype=np.intp)
    rows = np.concatenate([fitted, np.setdiff1d(np.flatnonzero(empty), fitted)])
    missing = context.fresh_dim(f"{column.name}_missing", dim.labels[rows])
    known = Dim(f"{column.name}_known", dim.labels[~empty])
    param = Param(context.fresh_name(likelihood.name), (missing, *value.dims[1:]))
    observed = Data(column.name, (known, *value.dims[1:]), value.values[~empty])
    both = Dim.counted(f"{column.name}_cell", known.size + missing.size)
    places = np.empty(dim.size, dtype=np.int64)
    places[rows] = known.size + np.arange(missing.size)
    places[~empty] = np.arange(known.size)
    cells = build.concat([(observed, known), (param, missing)], both)
    filled = build.take(cells, {both: build.positions(f"{column.name}_index", (dim,), places)})
    context.outcomes[column] = Outcome(likelihood, value, filled, param, rows)
    return filled


def impute(context: Context, column: Key) -> Prior:
    """The prior of the column's empty cells: its likelihood's distribution in those rows."""
    outcome, likelihood = context.outcomes[column], context.unimputed[column]
    assert outcome.param is not None and outcome.rows is not None
    dim, dist = likelihood.dims[0], uncensored(likelihood.dist)
    empty = context.flaws.holes([outcome.observed], dim)
    reason = "they are categories" if likelihood.categories else _obstacle(context, dist, outcome, empty)
    if reason:
        message = f"`{column.name}` is used as a predictor, but its empty cells cannot be imputed: {reason}"
        help = "fill them in, or leave those rows out with `where`"
        raise context.blame(message, (dim,), empty, likelihood.span, help, column.name)
    context.flaws.use([outcome.observed], {dim: ~empty})
    context.flaws.use(dist.expressions(), {dim: empty})
    check_arguments(context, dist, {dim: empty})
    missing = outcome.param.dims[0]
    context.imputed[likelihood.name] = Imputed(outcome.param.name, outcome.rows)
    context.labels[missing.name] = missing.labels
    return Prior(outcome.param, dist.map(RowSelector(dim, outcome.rows, missing)), span=likelihood.span)


def _obstacle(context: Context, dist: Dist, outcome: Outcome, empty: np.ndarray) -> str | None:
    support, observed = catalog.support(dist), outcome.observed
    if (support.discrete or support.atom) and not context.forecasts:
        return f"`{dist.family}` is discrete"
    if dist.over is observed.dims[0]:
        return "its distribution is joint over the rows"
    if "LogDensity" in families(dist):
        return "its distribution is a `LogDensity`"
    if len(observed.dims) > 1 and not np.isnan(constant(context.flaws.origins[observed])[empty]).all():
        return "some of its rows are only partly empty"
    return None
