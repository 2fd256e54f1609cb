"""Typical rows and averaged ones have no earlier residuals, so that correlated ones leave marginal means."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from specc.lower.expressions.site import Site
from specc.lower.scope import Frame, Key, Scope
from specc.lower.scope.plan import Graph
from specc.lower.scope.timelines import Sequence
from specc.spec import syntax


def with_rows_alone(site: Site, node: syntax.Call, frame: Frame, sequence: Sequence) -> Sequence | None:
    """Each such row starts its own series. None if there are none, or it carries more than residuals."""
    scope, recurrence = site.scope, site.scope.built.open_recurrences.get(site.within)
    calls = [node, *(lag.call for lag in (recurrence.lags if recurrence else ()))]
    if not (frame.is_typical or scope.inputs.is_marginal):
        return None
    if not all(reads_residuals(scope, call, frame.spec.name) for call in calls):
        return None
    if not frame.is_typical:
        scope.log.messages.append("the averages are of marginal means, which use no row's earlier residuals")
    is_alone = (frame.scenario >= 0) | (not frame.is_typical)
    own = sequence.groups.max(initial=0) + 1 + np.arange(len(is_alone))
    return replace(sequence, groups=np.where(is_alone, own, sequence.groups))


def reads_residuals(scope: Scope, call: syntax.Call, table: str | None) -> bool:
    """Whether it is a `lag` of `y - mu` or of `(y - mu) / sigma` that has a `fill`, or weighs such lags."""
    if call.function.name.startswith("conditional_"):
        return True
    if (residual := _lagged_difference(call)) is None:
        return False
    if scope.inputs.is_marginal and residual.right.text not in scope.names.deterministics:
        return False  # A difference of columns is a predictor.
    outcomes = [key.name for key in scope.inputs.plan.outcomes if key.table == table]
    return isinstance(residual.left, syntax.Name) and residual.left.name in outcomes


def is_only_in_residuals(graph: Graph, outcome: Key, readers: Iterable[Key]) -> bool:
    """Whether `readers` see the outcome only in earlier residuals, which marginal means do not use."""
    uses = {use for key in readers for need, use in graph.uses(key) if need == outcome} - {"outcome"}
    lags = (
        _lagged_difference(graph.lag_calls.get(at)) for at, keys in graph.lagged.items() if outcome in keys
    )
    return uses == {"lagged"} and all(
        each and each.left.text == outcome.name and each.right.text in graph.names.deterministics
        for each in lags
    )


def _lagged_difference(call: syntax.Node | None) -> syntax.Binary | None:
    if not isinstance(call, syntax.Call) or call.function.name != "lag" or not call.args:
        return None
    if all(each.name.name != "fill" for each in call.keywords):
        return None
    value = call.args[0]
    value = value.left if isinstance(value, syntax.Binary) and value.op == "/" else value
    return value if isinstance(value, syntax.Binary) and value.op == "-" else None
