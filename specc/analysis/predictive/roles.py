"""Which columns predict: what the spec says before any cell is read."""

from __future__ import annotations

from specc.errors import Problems
from specc.lower import Lowered
from specc.lower.names import Names, simulated_name
from specc.lower.plan import Plan, find_outcomes, make_plan


def predictor_columns(lowered: Lowered) -> dict[str, list[str]]:
    """The columns of each table's file that a prediction needs: no outcome, weight or mark of censoring."""
    needed = {(key.table, key.name) for key in _plan(lowered).predictors}
    return {table: [name for name in used if (table, name) in needed] for table, used in lowered.used.items()}


def _plan(lowered: Lowered) -> Plan:
    outcomes = [each.name for each in lowered.spec.likelihoods]
    files = {
        name: [*table.names, *(each for each in outcomes if simulated_name(each) in table)]
        for name, table in lowered.tables.items()
    }
    names = Names(lowered.spec, files)
    return make_plan(names, Problems(), True, set(find_outcomes(names, Problems()).values()), set())
