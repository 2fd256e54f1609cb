"""The dependency graph of the entries: the order of lowering, the cycles, and the predictor columns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from specc.catalog.functions import FUNCTIONS
from specc.errors import Problems, SpecError
from specc.ir.traverse import in_order
from specc.lower.scope.names import FILE, Key, Names
from specc.lower.scope.systems import rate_needs, states_of
from specc.spec import FormulaColumn, MappedColumn, State, System, syntax

# In any use but as a `value`, an empty cell has a meaning. It is `optional` as `until`, or among the labels
# of a dim. A likelihood reads its own column as the `outcome`.
Use = Literal["value", "optional", "lagged", "outcome"]
SERIES = ("RandomWalk", "AR")
OVER_A_DIM = {name for name, function in FUNCTIONS.items() if function.kind != "elementwise"}
# Where a function takes a dim, which may be named like a column.
DIM_ARGUMENT = {"size": 0, "per": 0, "without": 0} | dict.fromkeys([*OVER_A_DIM, "center", "standardize"], 1)


@dataclass(frozen=True)
class Plan:
    order: list[Key]  # each after those that it needs
    circular: set[Key]
    outcomes: dict[Key, Key]  # the likelihood of each outcome column
    predictors: set[Key]  # the files' columns whose cells must not be empty
    in_density: set[Key]
    recurrences: Mapping[Key, tuple[Key, ...]] = field(default_factory=dict)  # the recurrence of each member

    def column_of(self, likelihood: str) -> Key:
        return next(column for column, key in self.outcomes.items() if key.name == likelihood)


def make_plan(names: Names, problems: Problems, simulated: Collection[Key] = ()) -> Plan:
    """A `simulated` outcome has its cells supplied, and so depends on nothing."""
    spec = names.spec
    outcomes = find_outcomes(names, problems)
    graph = Graph(names, simulated)
    times = filter(None, problems.attempt(names.order, names.files))
    density = [*(Key("prior", entry.name) for entry in spec.priors), *outcomes.values(), *times]
    reported = [Key("deterministic", entry.name) for entry in spec.deterministics]
    coords = [Key("dim", name) for name in spec.coords]
    order, cycles = in_order([*coords, *density, *reported], graph.needs)
    recurrences, cycles = _recurrences(graph, order, cycles)
    for cycle in cycles:
        help = "nothing can be defined by way of itself"
        if all(key.kind == "deterministic" for key in cycle):
            help = f"in a recurrence each path back has a lag, as in `lag({cycle[0].name}, fill=0)`"
        if len(cycle) == 2 and names.columns_named(cycle[0].name):
            help = f"it hides the column of that name, which is `{names.columns_named(cycle[0].name)[0]}`"
        if any(key.kind == "prior" for key in cycle) and _is_lagged(graph, cycle):
            help = (
                "a prior cannot lag itself: use `MarkovChain(P)` for a state that depends on the one before, "
                "and `RandomWalk` or `AR` for a number"
            )
        chain = " -> ".join(key.name for key in cycle)
        span = next(filter(None, map(names.span, cycle)), None)
        problems.add(SpecError(f"`{cycle[0].name}` depends on itself: {chain}", span, help))

    def values(key: Key) -> list[Key]:
        return [] if key in outcomes else [need for need, use in graph.uses(key) if use == "value"]

    direct = in_order([*density, *reported], values)[0]
    predictors = {key for key in direct if key.kind == "column" and key.entry == FILE} - outcomes.keys()
    circular = {key for cycle in cycles for key in cycle}
    return Plan(order, circular, outcomes, predictors, set(in_order(density, graph.needs)[0]), recurrences)


def _is_lagged(graph: Graph, cycle: list[Key]) -> bool:
    return any(use == "lagged" and need in cycle for each in cycle for need, use in graph.uses(each))


def _recurrences(
    graph: Graph, order: list[Key], cycles: list[list[Key]]
) -> tuple[dict[Key, tuple[Key, ...]], list[list[Key]]]:
    """The recurrences, in which every path back has a lag, and the cycles that are mistakes."""
    readers: dict[Key, list[Key]] = {key: [] for key in order}
    for key in order if cycles else ():
        for need in graph.needs(key):
            readers[need].append(key)
    found: dict[Key, tuple[Key, ...]] = {}
    mistakes, seen = [], set[Key]()
    for start in (cycle[0] for cycle in cycles if cycle[0] not in seen):
        members = {*in_order([start], graph.needs)[0]} & {*in_order([start], readers.__getitem__)[0]}
        seen |= members
        is_plain = all(key.kind == "deterministic" for key in members)
        if not is_plain or any(isinstance(graph.names.deterministics[key.name], State) for key in members):
            own = [cycle for cycle in cycles if cycle[0] in members]
            mistakes += [each for each in own if any(key.kind != "deterministic" for key in each)] or own
            continue
        unlagged = {
            key: dict.fromkeys(need for need, use in graph.uses(key) if need in members and use != "lagged")
            for key in order[::-1]
            if key in members
        }
        recurrence, direct = in_order(unlagged, unlagged.__getitem__)
        mistakes += direct
        found |= {} if direct else dict.fromkeys(recurrence, tuple(recurrence))
    return found, mistakes


def find_outcomes(names: Names, problems: Problems) -> dict[Key, Key]:
    columns: dict[Key, int] = {}
    for place, entry in enumerate(names.spec.likelihoods):
        with problems.collect():
            if columns.setdefault(names.outcome(entry), place) != place:
                help = "give each outcome one; `Mixture` combines distributions"
                raise SpecError(f"`{entry.name}` has two likelihoods", entry.span, help)
    shared = [column.name for column in columns]
    return {
        column: Key("likelihood", column.name if shared.count(column.name) == 1 else str(column), entry=place)
        for column, place in columns.items()
    }


class Graph:
    """A name that cannot be resolved is passed over here; lowering the entry reports it.

    The entries `supplied` depend on nothing, and nor do the syntax nodes whose ids are `skipped`.
    """

    def __init__(self, names: Names, supplied: Collection[Key] = (), skipped: Collection[int] = ()) -> None:
        self.names, self._skipped = names, skipped
        self._uses: dict[Key, list[tuple[Key, Use]]] = {key: [] for key in supplied}
        self.lagged: dict[int, list[Key]] = {}  # what each lag that has been met reads, by the id of its call
        self.lag_calls: dict[int, syntax.Node] = {}  # by the same ids, but for a likelihood's own lags

    def needs(self, key: Key) -> Iterable[Key]:
        return dict.fromkeys(need for need, _ in self.uses(key))

    def uses(self, key: Key) -> list[tuple[Key, Use]]:
        if key not in self._uses:
            self._uses[key] = list(self._of_entry(key))
        return self._uses[key]

    def reads(self, node: syntax.Node, within: Key) -> list[Key]:
        return [key for key, _ in self._of(node, within)]

    def _of_entry(self, key: Key) -> Iterator[tuple[Key, Use]]:
        names = self.names
        if key.kind == "prior":
            prior = names.priors[key.name]
            yield from self._dims(prior.dims)
            yield from self._of_all([prior.dist, prior.init], key)
        elif key.kind == "deterministic" and isinstance(state := names.deterministics[key.name], State):
            yield from self._of_system(names.spec.dynamics[state.system], key)
        elif key.kind == "deterministic":
            written = names.deterministics[key.name]
            yield from self._dims(written.dims)
            yield from self._of_all([written.value, written.first], key)
        elif key.kind == "likelihood":
            entry = names.spec.likelihoods[key.entry]
            yield names.outcome(entry), "outcome"
            if isinstance(entry.dist, syntax.Call) and entry.dist.function.name in SERIES:
                self.lagged[id(entry.dist)] = [names.outcome(entry)]
                yield names.outcome(entry), "lagged"
            yield from self._of_all([entry.dist, entry.weights], key)
        elif key.kind == "dim":
            yield from self._of_dim(key)
        elif key.kind == "column" and key.entry != FILE:
            yield from self._of_column(key)

    def _of_system(self, system: System, key: Key) -> Iterator[tuple[Key, Use]]:
        """The states are solved together, so each needs what any of them does."""
        inner, read = rate_needs(self.names, system, lambda node: self.reads(node, key))
        yield from ((each, "value") for each in read)
        yield from self._of_all([system.time, system.by, system.start], key)
        for each in inner:
            yield from self._dims(self.names.deterministics[each.name].dims)
        for state in states_of(self.names, system):
            yield from self._dims(state.dims)
            yield from self._of(state.initial, key)
            yield from self._of_all([state.add], key, "optional")

    def _of_dim(self, key: Key) -> Iterator[tuple[Key, Use]]:
        names = self.names
        if key.name in names.spec.coords:
            yield from self._of(names.spec.coords[key.name].value, key, "optional")
        elif key.name in names.matrix_dims:
            yield names.matrix_dims[key.name], "optional"
        elif key.name not in names.row_dims:
            yield from ((column, "optional") for column in names.columns_named(key.name))

    def _of_column(self, key: Key) -> Iterator[tuple[Key, Use]]:
        entry = self.names.entry(key)
        if isinstance(entry, MappedColumn):
            with suppress(SpecError):
                yield self.names.column(entry.source, key), "value"
            yield from self._of_all([value for _, value in entry.pairs], key)
            return
        if entry.dim is not None and self.names.matrix_dims.get(entry.dim.name) != key:
            yield from self._dims([entry.dim])
        values = [entry.value] if isinstance(entry, FormulaColumn) else [term.value for term in entry.terms]
        yield from self._of_all(values, key)

    def _dims(self, nodes: Iterable[syntax.Node]) -> Iterator[tuple[Key, Use]]:
        for node in nodes:
            with suppress(SpecError):
                if isinstance(node, syntax.Name):
                    yield self.names.dim(node), "value"

    def _of_all(
        self, nodes: Iterable[syntax.Node | None], within: Key, use: Use = "value"
    ) -> Iterator[tuple[Key, Use]]:
        for node in filter(None, nodes):
            yield from self._of(node, within, use)

    def _of(self, node: syntax.Node, within: Key, use: Use = "value") -> Iterator[tuple[Key, Use]]:
        pending = [node]  # Nested generators would take the square of a long sum's length.
        while pending:
            if id(node := pending.pop()) in self._skipped:
                continue
            if isinstance(node, syntax.Name):
                with suppress(SpecError):
                    if found := self.names.find_value(node, within):
                        yield found, use
            elif isinstance(node, syntax.Call):
                yield from self._of_call(node, within, use)
            else:
                pending += reversed([*node.children()])

    def _of_call(self, call: syntax.Call, within: Key, use: Use) -> Iterator[tuple[Key, Use]]:
        function = call.function.name
        given = [*enumerate(call.args), *((each.name.name, each.value) for each in call.keywords)]
        for place, node in given:
            if place == "along" or (function in DIM_ARGUMENT and place in (DIM_ARGUMENT[function], "dim")):
                yield from self._dims([node])
            elif function == "columns" and isinstance(node, syntax.Text) and within.kind == "column":
                yield from ((column, use) for column in self.names.matching(node.value, within))
            elif function == "LogDensity" and place in (0, "expr"):
                yield from (pair for pair in self._of(node, within, use) if pair[0] != within)
            elif function == "lag" and place in (0, "x"):
                read = list(self._of(node, within, "lagged"))
                self.lag_calls[id(call)] = call
                self.lagged[id(call)] = [key for key, _ in read]
                yield from read
            else:
                yield from self._of(node, within, "optional" if place == "until" else use)
