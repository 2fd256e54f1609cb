"""From a spec and its tables to a checked model. Every check happens here, once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from specc.data import Table, read_table
from specc.lower.driver import lower
from specc.lower.problems import Problems, unknown
from specc.lower.result import Fitted, Frozen, Imputed, Lag, Lowered, Predicting, Rows
from specc.lower.variants import leave_out, share_rows, with_outcomes
from specc.spec import Spec

__all__ = [
    "Fitted",
    "Frozen",
    "Imputed",
    "Lag",
    "Lowered",
    "Predicting",
    "Rows",
    "leave_out",
    "load",
    "lower",
    "read_tables",
    "share_rows",
    "with_outcomes",
]


def load(spec: Spec, data: Mapping[str, Any] | None = None) -> Lowered:
    """Reads the spec's tables and lowers it. `data` gives a path or a frame in place of a table's file."""
    return lower(spec, read_tables(spec, dict.fromkeys(spec.tables) | dict(data or {})))


def read_tables(spec: Spec, data: Mapping[str, Any]) -> dict[str, Table]:
    """Just the tables in `data`, each from its path or frame, or from the spec's own file for None."""
    problems, tables = Problems(), {}
    for name, supplied in data.items():
        with problems.collect():
            if name not in spec.tables:
                raise unknown("the spec has no table", name, spec.source.path, spec.tables)
            tables[name] = read_table(spec.tables[name], spec.folder, supplied)
    problems.stop()
    return tables
