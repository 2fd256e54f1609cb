"""Choosing a table's rows: `where`, then `missing: drop`."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from specc.errors import DataError, Problems, SpecError, counted, quoted
from specc.lower.columns import lower_column
from specc.lower.context import Context
from specc.lower.names import Key, Names
from specc.lower.plan import Plan
from specc.lower.result import Frozen
from specc.lower.sheets import Sheet
from specc.lower.site import Site
from specc.lower.wording import shown
from specc.spec import Spec


def apply_where(
    spec: Spec, sheet: Sheet, frozen: Frozen | None, problems: Problems
) -> tuple[Sheet, Context | None]:
    """The rows that meet the condition, and the context in which it was worked out."""
    name, node = sheet.spec.name, sheet.spec.where
    if node is None:
        return sheet, None
    # It sees only the file's own columns, and its key need be unique only among the rows that are kept.
    bare = sheet.spec.model_copy(update={"columns": (), "key": None, "missing": "error"})
    alone = spec.model_copy(update={"tables": {name: bare}, "coords": {}, "priors": (), "deterministics": ()})
    whole, plan = Sheet.whole(bare, sheet.source), Plan([], set(), {}, set(), set())
    context = Context(
        Names(alone, {name: sheet.source.names}), plan, {name: whole}, lower_column, problems, frozen
    )
    for part in node.walk():
        column = getattr(part, "name", None)
        if column not in sheet.source.names and any(entry.name == column for entry in sheet.spec.columns):
            message = f"`where` sees only the file's own columns, and `{column}` is added under `columns`"
            raise SpecError(message, part.span, "write the condition in the file's columns")
    condition = context.compute(
        "where", Site(context, Key("likelihood", f"{name}.where")).number(node), (whole.dim,)
    )
    empty = context.flaws.holes([condition], whole.dim)
    context.flaws.use([condition], {whole.dim: ~empty})
    for error in context.flaws.errors():
        raise error
    rows = np.flatnonzero(~empty & (condition.values != 0))
    if not len(rows):
        raise SpecError(f"no row of `{name}` meets {shown(node.text)}", node.span, "loosen the condition")
    unknown = f"; {counted(int(empty.sum()), 'row')} left it open, with an empty cell" * bool(empty.any())
    context.messages.append(
        f"`where` keeps {len(rows):,} of the {whole.dim.size:,} rows of `{name}`{unknown}"
    )
    return replace(sheet, passed=rows, kept=rows), context


def drop_missing(sheet: Sheet, plan: Plan, fitted: int, messages: list[str]) -> Sheet:
    """Without the rows, after the first `fitted`, in which a predictor is empty."""
    name = sheet.spec.name
    if sheet.spec.missing != "drop":
        return sheet
    used = [each for each in sheet.table.names if Key("column", each, name) in plan.predictors]
    empty = {each: sheet.table.empty(each) for each in used if each not in sheet.absent}
    dropped = reduce(np.logical_or, empty.values(), np.zeros(sheet.table.size, dtype=bool)).copy()
    dropped[:fitted] = False
    if not dropped.any():
        return sheet
    columns = quoted(column for column, mask in empty.items() if (mask & dropped).any())
    if dropped.all():
        raise DataError(
            f"every row has an empty cell in {columns}", sheet.table.origin, "leave out that predictor"
        )
    messages.append(f"dropped {counted(int(dropped.sum()), 'row')} of `{name}` for empty cells in {columns}")
    return replace(sheet, kept=sheet.kept[~dropped])
