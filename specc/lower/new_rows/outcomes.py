"""Which recorded cells of the outcomes give way to draws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from specc.data import label_numbers
from specc.errors import SpecError, counted, quoted
from specc.lower.assembly import Lowered
from specc.lower.expressions.residuals import is_only_in_residuals
from specc.lower.new_rows.dependence import Dependence
from specc.lower.new_rows.merge import Merged
from specc.lower.scope import Key, Scope
from specc.lower.scope.names import FILE, simulated_name
from specc.lower.scope.state import Drawn, Inputs


def drawn_if_empty(inputs: Inputs, fit: Lowered) -> dict[Key, Drawn]:
    categories = {each.name: each.categories for each in fit.model.likelihoods}
    found = {}
    for column, key in inputs.plan.outcomes.items():
        dim, none = categories[key.name], np.zeros(inputs.frames[column.table].source.size, dtype=bool)
        labels = dim.labels if dim and label_numbers(dim.labels) is None else None
        # In a simulation an empty cell is one to draw, where a fit would have passed over it.
        table, name = inputs.frames[column.table].source, simulated_name(column.name)
        found[column] = Drawn(labels, table.empty(name) if name in table else none, none)
    return found


def held(inputs: Inputs, merged: Merged) -> set[Key]:
    """The outcomes that keep their cells: those in `hold`, and those that a what-if sets."""
    dependence, found = Dependence(inputs, merged.fit), set()
    for column in inputs.plan.outcomes:
        if not {column, *recorded_in(dependence, column)}.isdisjoint(
            [*merged.what_ifs, *merged.hold.values()]
        ):
            found.add(column)
    for text, column in merged.hold.items():
        if not any(column in {each, *recorded_in(dependence, each)} for each in inputs.plan.outcomes):
            help = "only outcomes are drawn anew: a predictor keeps its values unless a what-if sets it"
            raise SpecError(f"`{text}` is no outcome, so there is nothing to hold", help=help)
    return found


def recorded_in(dependence: Dependence, column: Key) -> set[Key]:
    """The files' columns that an outcome is computed from, but for those that also predict it."""
    if column.entry == FILE:
        return {column}
    uses = dependence.graph.uses(dependence.outcomes[column])
    predictors = (each for key, use in uses if use == "value" for each in _unlagged(dependence, key))
    return dependence.sources(column) - set(predictors)


def _unlagged(dependence: Dependence, root: Key) -> set[Key]:
    found, pending = set(), [root]
    while pending:
        if (key := pending.pop()) not in found and key.kind != "dim" and key not in dependence.outcomes:
            found.add(key)
            pending += [need for need, use in dependence.graph.uses(key) if use == "value"]
    return found


def read_as_data(names: Sequence[str], help: str) -> SpecError:
    message = f"{quoted(names)} must be drawn anew, but the model needs its values to be known in advance"
    return SpecError(message, help=help)


@dataclass(eq=False)
class Redraw:
    scope: Scope
    dependence: Dependence
    merged: Merged
    targets: Sequence[str]
    warnings: list[str] = field(default_factory=list)
    kept: set[Key] = field(default_factory=set)  # the columns that would be drawn anew, were they not held

    @cached_property
    def direct(self) -> set[Key]:
        """The outcomes of which the targets are functions."""
        return (self._direct_columns & self.dependence.outcomes.keys()) - {*self.dependence.held}

    def cells(self, undrawable: Mapping[str, np.ndarray]) -> dict[Key, Drawn]:
        """The outcomes that have recorded cells to draw anew. Rows that cannot be drawn keep theirs."""
        scope, dependence, found = self.scope, self.dependence, {}
        roots = dependence.keys(self.targets)
        read = dependence.upstream(roots)
        for name, lost in undrawable.items():
            column = scope.inputs.plan.column_of(name)
            frame, causes = scope.inputs.frames[column.table], dependence.causes(dependence.outcomes[column])
            drawable = frame.in_source(frame.is_active & ~lost)
            in_lags = self._stale(column, causes) & drawable
            anew = drawable if column in self._direct_columns or causes & self.direct - {column} else in_lags
            if not self._is_read(column, read) or not anew.any():
                continue
            if column in dependence.held:
                self._hold(column)
            else:
                found[column] = replace(scope.inputs.drawn[column], anew=anew, anew_in_lags=in_lags)
                is_marginal = frame.is_typical or scope.inputs.is_marginal
                if not (is_marginal and is_only_in_residuals(dependence.graph, column, read)):
                    self._announce(column, causes)
        for column, likelihood in dependence.outcomes.items():
            is_changed = not dependence.causes(likelihood).isdisjoint(self.merged.what_ifs)
            self._check_sources(column, read if is_changed else self._direct_columns)
        return found

    @cached_property
    def _direct_columns(self) -> set[Key]:
        return {key for root in self.dependence.keys(self.targets) for key in self.dependence.direct(root)}

    def _is_read(self, column: Key, read: set[Key]) -> bool:
        """A likelihood may read its own outcome, as for a number of trials, without feeding on its draws."""
        own, graph = self.dependence.outcomes[column], self.dependence.graph
        uses = ((key, use) for key in read for need, use in graph.uses(key) if need == column)
        return any((key != own and key.kind != "dim") or use == "lagged" for key, use in uses)

    def _stale(self, column: Key, causes: set[Key]) -> np.ndarray:
        """The rows whose recorded outcome goes with other predictors than they have now."""
        merged, frame = self.merged, self.scope.inputs.frames[column.table]
        stale = np.full(frame.source.size, not causes.isdisjoint(merged.what_ifs))
        if stale.all():
            return stale
        name = self.dependence.outcomes[column].name
        is_lagged = any(lag.outcome == name for lag in self.scope.built.lags.values())
        for key in causes & merged.updated.keys() - self.dependence.outcomes.keys():
            stale |= (
                merged.updated[key]
                if key.table == column.table and not is_lagged
                else merged.updated[key].any()
            )
        timeline = self.scope.built.timelines.get(frame.dim)
        if is_lagged and column.table in merged.given and timeline and not timeline.is_file_order:
            stale[:] = True  # New rows at fitted times replace that history.
        is_given = np.all(
            [merged.filled_in(key) for key in recorded_in(self.dependence, column) or [column]], axis=0
        )
        return stale & ~is_given & (frame.scenarios is None or frame.scenarios < 0)

    def _announce(self, column: Key, causes: set[Key]) -> None:
        hold = f"--hold {column.name} keeps its recorded values"
        if changed := sorted(key.name for key in causes & self.merged.what_ifs):
            self.scope.log.messages.append(
                f"`{column.name}` depends on {quoted(changed)}, so it is drawn anew; {hold}"
            )
        elif column in self.direct:
            self.scope.log.messages.append(f"`{column.name}` is an outcome, so its draws are used; {hold}")

    def _hold(self, column: Key) -> None:
        self.kept |= {column, *recorded_in(self.dependence, column)}
        outcome, frame = self.scope.built.outcomes.get(column), self.scope.inputs.frames[column.table]
        if outcome and outcome.rows is not None:
            imputed = self.scope.frozen.saved.imputed.get(self.dependence.outcomes[column].name, ())
            if count := int(frame.is_active[outcome.rows[len(imputed) :]].sum()):
                self.warnings.append(
                    f"`{column.name}` has no value to hold in {counted(count, 'row')}, so it is drawn there"
                )

    def _check_sources(self, column: Key, read: set[Key]) -> None:
        """The columns behind a computed outcome have no draws of their own."""
        parts = recorded_in(self.dependence, column) - self.dependence.outcomes.keys()
        if not (leaks := sorted(key.name for key in parts & read)):
            return
        if column in self.dependence.held:
            self.kept |= {column, *parts}
            return
        is_matrix = getattr(self.scope.names.entry(column), "dim", None) is not None
        example = f'`{column.name}[:, "{leaks[0]}"]`' if is_matrix else f"in terms of `{column.name}`"
        message = f"{quoted(leaks)} would be read as recorded, but is part of the outcome `{column.name}`"
        help = f"write {example} to use its draws, or pass --hold {column.name}"
        if is_matrix or parts <= read:
            raise SpecError(message, self.scope.names.span(column), help)
        self.warnings.append(f"{message}; {help}")
