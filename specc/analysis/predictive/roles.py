"""What a fit's columns are to its model: factors or numbers, in which order, and belonging to which group."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from specc.data import Labels, Table, distinct_labels, positions
from specc.data.labels import TRUTHS
from specc.errors import SpecError
from specc.ir.dims import Dim
from specc.lower import DIM_ARGUMENT, FILE, Key, Lowered, Names
from specc.lower.new_rows.groups import Grouping, columns_by_dim, groupings
from specc.lower.new_rows.values import entry_cells
from specc.spec import FormulaColumn, MappedColumn, syntax

# Only fitted labels will do for a `look-up`, or as the `level` of dummies or a map; any can be `compared`.
Use = Literal["number", "compared", "look-up", "level"]


class Roles:
    def __init__(self, fit: Lowered) -> None:
        self.fit, self.names = fit, Names(fit.spec, fit.used)
        self._uses: dict[Key, set[Use]] = {}
        self._first: dict[Key, list[str]] = {}  # labels whose order the spec gives
        self._bases: dict[Key, list[str]] = {}
        self.in_squares: set[Key] = set()  # the columns of a matrix over its own table's rows
        self._pointing: dict[str, list[Key]] = {}  # the columns that look up those of a table
        self._per: dict[Key, str] = {}  # the dim of which a column is a property
        spec = fit.spec
        for entry in spec.priors:
            self._visit(entry.dist, Key("prior", entry.name))
        for value in spec.deterministics:
            parts = (getattr(value, name, None) for name in ("value", "first", "initial", "add"))
            for part in filter(None, parts):
                self._visit(part, Key("deterministic", value.name))
        for system in spec.dynamics.values():
            for column in self._columns(system.by.walk() if system.by else (), Key("deterministic", "")):
                self._uses.setdefault(column, set()).add("compared")
        for outcome in spec.likelihoods:
            self._visit(outcome.dist, Key("likelihood", outcome.name))
        for name, table in spec.tables.items():
            for place in reversed(range(len(table.columns))):
                self._visit_entry(Key("column", table.columns[place].name, name, place))

    @cached_property
    def groupings(self) -> list[Grouping]:
        return groupings(self.fit)

    @property
    def has_nested_columns(self) -> bool:
        return bool(self._per)

    def columns_of(self, grouping: Grouping) -> list[Key]:
        return [key for name in grouping.columns for key in self.names.columns_named(name)]

    def grouping_of(self, column: Key) -> Grouping | None:
        """That of a column which does nothing but name the groups of hierarchical effects."""
        found = (each for each in self.groupings if column.name in each.columns and not each.has_others)
        return next(found, None) if self.uses(column) <= {"look-up", "compared"} else None

    def uses(self, column: Key) -> set[Use]:
        return self._uses.get(column, set())

    def is_factor(self, column: Key, without_groups: bool = False) -> bool:
        """Whether only its fitted values have a meaning. Dates count as numbers, and TRUE as a label."""
        uses, table = self.uses(column), self.fitted(column)
        is_group = without_groups and any(
            column.name in each.columns and not each.has_others for each in self.groupings
        )
        if "level" in uses or ("look-up" in uses and not is_group) or self.names.is_key(column):
            return True
        if "number" not in uses:
            return bool(uses) or not table.holds_numbers(column.name)
        first = table.select(np.flatnonzero(~table.empty(column.name))[:1]).text(column.name)
        return any(cell.lower() in TRUTHS for cell in first)

    def owners(self, column: Key) -> list[Key]:
        """The columns that decide this one: those that point to its table, or the dim of a `per`."""
        if column not in self._per:
            return [] if self.names.is_key(column) else self.pointers(column.table)
        dim = self._per[column]
        looking = (name for each in self.groupings if each.dim.name == dim for name in each.columns)
        found = (self.names.in_table(column.table, name) for name in dict.fromkeys([dim, *looking]))
        return [each for each in found if each and each != column]

    def pointers(self, table: str) -> list[Key]:
        """The columns of other tables that hold the keys of this one."""
        if (key := self.fit.spec.tables[table].key) is None:
            return []
        names = [key.name, *self._looking_up.get(self.fit.rows[table].dim, ())]
        found = [
            *(each for name in names for each in self.names.columns_named(name)),
            *self._pointing.get(table, ()),
        ]
        return [each for each in dict.fromkeys(found) if each.table != table]

    def properties(self, column: Key) -> list[Key]:
        """The files' columns that it decides."""
        tables = {name for name in self.fit.used if column in self.pointers(name)}
        if not (tables or self._per):
            return []
        own = (each for each in self._uses if each.entry == FILE and not self.names.is_key(each))
        return [
            each
            for each in own
            if each.table in tables or (each in self._per and column in self.owners(each))
        ]

    @cached_property
    def _looking_up(self) -> dict[Dim, dict[str, None]]:
        return columns_by_dim(self.fit)

    def fitted(self, column: Key) -> Table:
        """The fitted rows, with that column."""
        table, rows = self.fit.tables[column.table], self.fit.rows[column.table]
        if column.entry == FILE:
            return replace(table, columns={column.name: table.column(column.name)}).select(rows.kept)
        cells = entry_cells(self.fit, {}, column).take(np.searchsorted(rows.passed, rows.kept))
        return Table.from_arrays({column.name: cells})

    def levels(self, column: Key) -> list[str]:
        return self.in_order(column, self.fitted(column).labels(column.name))

    def in_order(self, column: Key, labels: Labels) -> list[str]:
        """As the spec lists them, with the base of `dummies` first; any others sorted."""
        found = list(map(str, distinct_labels(labels).tolist()))
        dims = (each.dim.labels for each in self.groupings if column.name in each.columns)
        listed = self.fit.frozen.labels.get(column.name, next(dims, np.empty(0)))
        for first in (listed.tolist(), self._first.get(column, []), self._bases.get(column, [])):
            places = positions(found, first)
            found = [found[at] for at in np.argsort(np.where(places < 0, len(first), places), kind="stable")]
        return found

    def _visit_entry(self, key: Key) -> None:
        entry = self.names.entry(key)
        if isinstance(entry, MappedColumn):
            for source in self._columns([entry.source], key):
                self._uses.setdefault(source, set()).add("level")
                self._first[source] = [label.value for label, _ in entry.pairs]
        elif isinstance(entry, FormulaColumn):
            uses: set[Use] = self.uses(key) or {"number"}
            for use in uses:
                self._visit(entry.value, key, use)
        else:
            before = {*self._uses}
            for term in entry.terms:
                self._visit(term.value, key)
            if entry.dim.name == self.fit.rows[key.table].dim.name:
                self.in_squares |= {each for each in self._uses.keys() - before if self._uses.pop(each)}

    def _visit(self, node: syntax.Node, within: Key, use: Use = "number") -> None:
        if isinstance(node, syntax.Name):
            for column in self._columns([node], within):
                self._uses.setdefault(column, set()).add(use)
        elif isinstance(node, syntax.Index):
            self._visit(node.target, within, use)
            for column in self._columns([node.target], within):
                self._pointing.setdefault(column.table, []).extend(self._columns(node.items[:1], within))
            for item in node.items:
                self._visit(item, within, "look-up")
        elif isinstance(node, syntax.Call):
            self._visit_call(node, within, use)
        else:
            is_match = isinstance(node, syntax.Binary) and node.op in ("==", "!=")
            for child in node.children():
                self._visit(child, within, "compared" if is_match else "number")

    def _visit_call(self, call: syntax.Call, within: Key, use: Use) -> None:
        function = call.function.name
        given = dict([*enumerate(call.args), *((each.name.name, each.value) for each in call.keywords)])
        first, second = given.get(0, given.get("x", given.get("dim"))), given.get(1, given.get("column"))
        for place, node in given.items():
            if function in DIM_ARGUMENT and place in (DIM_ARGUMENT[function], "dim"):
                continue
            if function == "columns" and isinstance(node, syntax.Text) and within.kind == "column":
                for column in self.names.matching(node.value, within):
                    self._uses.setdefault(column, set()).add("number")
            elif function == "dummies":
                self._visit(node, within, "level")
            else:
                passes = function == "per" or (function == "lag" and node is first)
                self._visit(node, within, "compared" if place == "by" else use if passes else "number")
        if function == "per" and isinstance(first, syntax.Name):
            self._per |= dict.fromkeys(self._columns([second], within), first.name)
        if function == "dummies" and (base := given.get("base", second)):
            label = base.value if isinstance(base, syntax.Text) else base.text
            self._bases |= {column: [label] for column in self._columns([first], within)}

    def _columns(self, nodes: Iterable[syntax.Node | None], within: Key) -> list[Key]:
        found = []
        for node in (each for each in nodes if isinstance(each, syntax.Name)):
            with suppress(SpecError):
                if (key := self.names.find_value(node, within)) and key.kind == "column":
                    found.append(key)
        return found
