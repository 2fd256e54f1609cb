"""Partly empty rows of a matrix outcome, which count by the marginal density of their other cells."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc.catalog.marginal import marginal, objection
from specc.errors import counted
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.model import Likelihood
from specc.ir.nodes import Expr
from specc.ir.traverse import walk
from specc.lower.expressions.checks import check_values
from specc.lower.scope import Scope
from specc.lower.scope.empties import swapped


def is_dropping(scope: Scope, likelihood: Likelihood) -> bool:
    key = scope.inputs.plan.outcomes[scope.inputs.plan.column_of(likelihood.name)]
    return scope.names.spec.likelihoods[key.entry].incomplete == "drop"


def recorded_cells(scope: Scope, likelihood: Likelihood) -> np.ndarray:
    """The cells of the outcome that count, as (rows, columns). A single column is a matrix of one."""
    is_empty = scope.flaws.missing([likelihood.value], likelihood.dims[0])
    if len(likelihood.dims) == 1 or is_dropping(scope, likelihood) or not is_empty.any():
        return ~is_empty[:, None]
    return ~scope.flaws.empty_cells([likelihood.value], likelihood.dims)


def is_partial(recorded: np.ndarray) -> np.ndarray:
    return np.asarray(recorded.any(axis=1) & ~recorded.all(axis=1))


def unharmed_rows(scope: Scope, likelihood: Likelihood, recorded: np.ndarray) -> np.ndarray:
    """The partial rows whose arguments are empty only where the outcome is, as at a missed visit."""
    if not (rows := is_partial(recorded)).any():
        return rows
    arguments = [*likelihood.dist.expressions(), *filter(None, [likelihood.weights])]
    return np.asarray(rows & ~(scope.flaws.empty_cells(arguments, likelihood.dims) & recorded).any(axis=1))


def check_partial_rows(scope: Scope, likelihood: Likelihood, rows: np.ndarray) -> None:
    """The checks of complete rows pass over whatever depends on an empty cell, so these have their own."""
    name, dim = likelihood.name, likelihood.dims[0]
    dist = with_marginal(scope, replace(likelihood, rows=np.flatnonzero(rows))).dist
    count = counted(int(rows.sum()), "partly empty row")
    if reason := objection(dist):
        help = "fill them in, or leave them out with the likelihood's option `incomplete: drop`"
        raise scope.blame(f"`{name}` has {count}, but {reason}", (dim,), rows, likelihood.span, help)
    checked = dist.parts[0] if dist.family == "Marginal" else dist
    check_values(scope, checked, replace(likelihood.value), f"`{name}`", dist.span, {dim: rows})
    scope.log.messages.append(f"`{name}` has {count}, in which the other cells count")


def with_marginal(scope: Scope, likelihood: Likelihood) -> Likelihood:
    """The likelihood as it is fitted and scored, once its rows are chosen."""
    recorded, dim = recorded_cells(scope, likelihood), likelihood.dims[0]
    rows = slice(None) if likelihood.rows is None else likelihood.rows
    if not is_partial(recorded[rows]).any():
        return likelihood
    # A NaN spoils a gradient even where the density passes over it, so it gives way to a value that is valid.
    swaps: dict[Expr, Expr] = {}
    for node in walk(likelihood.dist.expressions(), lambda node: not node.is_data):
        if node.is_data and scope.flaws.missing([node], dim)[rows].any():
            values = constant(node)
            largest = max(values[np.isfinite(values)], default=1.0)
            swaps[node] = build.data(
                getattr(node, "name", "known"), node.dims, np.nan_to_num(values, nan=largest)
            )
    dist = likelihood.dist.map(lambda node: swapped(scope, node, swaps))
    return replace(likelihood, dist=marginal(dist, likelihood.name, likelihood.dims, recorded))
