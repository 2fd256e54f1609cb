"""The stages of lowering, in order."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from specc.data import Table, read_table
from specc.errors import Problems, Skipped, SpecError
from specc.ir.dims import Dim
from specc.ir.model import Likelihood
from specc.lower import assembly
from specc.lower.cells import Value
from specc.lower.columns import lower_column
from specc.lower.context import Context
from specc.lower.coords import lower_dim
from specc.lower.likelihoods import lower_likelihood
from specc.lower.names import Key, Names, simulated_name
from specc.lower.plan import find_outcomes, make_plan
from specc.lower.prediction import prediction_sheets
from specc.lower.result import Frozen, Lowered, Predicting
from specc.lower.selection import apply_where, drop_missing
from specc.lower.sheets import Sheet
from specc.lower.variables import lower_deterministic, lower_prior
from specc.lower.wording import unknown
from specc.spec import Spec, TableSpec

_LOWER = {
    "column": lower_column,
    "dim": lower_dim,
    "prior": lower_prior,
    "deterministic": lower_deterministic,
    "likelihood": lower_likelihood,
}


def load(spec: Spec, data: Mapping[str, Any] | None = None) -> Lowered:
    """Reads the spec's tables and lowers it. `data` gives a path or a frame in place of a table's file."""
    return lower(spec, read_tables(spec, dict.fromkeys(spec.tables) | dict(data or {})))


def read_tables(spec: Spec, data: Mapping[str, Any]) -> dict[str, Table]:
    """Just the tables in `data`, each from its path or frame, or from the spec's own file for None."""
    problems, tables = Problems(), {}
    for name, supplied in data.items():
        with problems.collect():
            tables[name] = read_table(_table_spec(spec, name), spec.folder, supplied)
    problems.stop()
    return tables


def lower(
    spec: Spec,
    tables: Mapping[str, Table],
    frozen: Frozen | None = None,
    *,
    predicting: Predicting | None = None,
) -> Lowered:
    """The checked model, or an error that reports every mistake found.

    With `frozen`, what a fit learned from its tables is replayed. With `predicting`, `tables` holds only the
    tables that are new, and `frozen` defaults to the fit's.
    """
    problems, lowered = Problems(), None
    if predicting and frozen is None:
        frozen = predicting.fit.frozen
    with problems.collect():
        context = _start(spec, tables, frozen, predicting, problems)
        for key in context.plan.order:
            with suppress(Skipped):
                if key.kind != "constant":
                    context.get(key)
        lowered = assembly.assemble(context)
    problems.stop()
    assert lowered is not None
    return lowered


def _table_spec(spec: Spec, name: str) -> TableSpec:
    if name not in spec.tables:
        raise unknown("the spec has no table", name, spec.source.path, spec.tables)
    return spec.tables[name]


def _make(context: Context, key: Key) -> Value | Dim | Likelihood:
    return _LOWER[key.kind](context, key)


def _start(
    spec: Spec,
    tables: Mapping[str, Table],
    frozen: Frozen | None,
    predicting: Predicting | None,
    problems: Problems,
) -> Context:
    """Settles the rows of each table, and the order of work."""
    for name in tables:
        _table_spec(spec, name)
    filters: list[Context] = []
    presets: dict[Key, str | float] = {}
    if predicting:
        sheets, presets = prediction_sheets(tables, predicting, problems)
    else:
        sheets, filters = _fitting_sheets(spec, tables, frozen, problems)
    names = Names(spec, {name: _column_names(spec, sheet.source) for name, sheet in sheets.items()})
    names.check_dims_differ(problems)
    problems.stop()
    outcomes = find_outcomes(names, Problems())
    simulated = {column for column in outcomes if simulated_name(column.name) in sheets[column.table].source}
    forecasts = predicting is not None and not predicting.scoring
    uncensored = {likelihood for column, likelihood in outcomes.items() if forecasts or column in simulated}
    plan = make_plan(names, problems, forecasts, uncensored, simulated | presets.keys())
    context = Context(names, plan, sheets, _make, problems, frozen, predicting, presets)
    context.messages += [message for table in tables.values() for message in table.messages]
    for done in filters:
        context.messages += done.messages
        context.used |= done.used
        context.values |= done.values
    _drop_rows(context)
    return context


def _fitting_sheets(
    spec: Spec, tables: Mapping[str, Table], frozen: Frozen | None, problems: Problems
) -> tuple[dict[str, Sheet], list[Context]]:
    def select(name: str) -> tuple[Sheet, Context | None]:
        if name not in tables:
            raise SpecError(
                f"the table `{name}` has no data", spec.tables[name].span, f"pass --data {name}=FILE"
            )
        return apply_where(spec, Sheet.whole(spec.tables[name], tables[name]), frozen, problems)

    selected = problems.each(select, spec.tables)
    return {sheet.spec.name: sheet for sheet, _ in selected}, [done for _, done in selected if done]


def _column_names(spec: Spec, table: Table) -> list[str]:
    """A simulated outcome needs no column of its own name."""
    simulated = [entry.name for entry in spec.likelihoods if simulated_name(entry.name) in table]
    return [*table.names, *simulated]


def _drop_rows(context: Context) -> None:
    fit, problems, before = context.predicting and context.predicting.fit, context.problems, context.sheets

    def drop(name: str) -> Sheet:
        fitted = fit.rows[name].dim.size if fit else 0
        sheet = drop_missing(before[name], context.plan, fitted, context.messages)
        context.fitted_sizes[sheet.dim] = fitted or sheet.dim.size
        return sheet

    context.sheets = dict(zip(before, problems.each(drop, before), strict=True))
    if any(len(sheet.kept) < len(sheet.passed) for sheet in context.sheets.values()):
        context.undropped = Context(
            context.names,
            context.plan,
            {name: replace(sheet, kept=sheet.passed) for name, sheet in context.sheets.items()},
            _make,
            problems,
            context.replayed or Frozen(),
            context.predicting,
            context.presets,
            lenient=True,
            labels=context.labels,
            values=context.values,
        )
