"""The last stage, which chooses the rows of each likelihood and assembles the model; and its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from specc.data import Table
from specc.errors import SpecError
from specc.ir.dims import Dim
from specc.ir.model import Likelihood, Model, Prior
from specc.ir.nodes import Expr
from specc.ir.traverse import in_order, params_in, walk
from specc.lower.priors.incomplete import with_marginal
from specc.lower.scope import Frame, Key, Scope
from specc.lower.scope.approximations import Approximation
from specc.lower.scope.frozen import Frozen
from specc.lower.scope.state import Lag
from specc.lower.scope.systems import Solution
from specc.lower.tables import outcomes
from specc.spec import Spec

# Checks a likelihood, which still covers all rows of its frame, and gives the mask of those to keep.
ChooseRows = Callable[[Scope, Likelihood, Frame], np.ndarray]


@dataclass(frozen=True, eq=False)
class Imputed:
    """The empty cells of an outcome: the prior that stands for them, and their positions along the rows."""

    prior: str
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Lowered:
    spec: Spec
    tables: Mapping[str, Table]  # before `where` and any transform
    model: Model  # as written
    frozen: Frozen
    used: Mapping[str, tuple[str, ...]]  # each table's used and key columns
    order: tuple[str, ...]  # priors and deterministics in the spec's order, hidden and imputed ones too
    messages: tuple[str, ...]
    rows: Mapping[str, Frame]  # by table
    approximations: tuple[Approximation, ...] = ()  # one for each `HSGP` and `Spline`
    solutions: tuple[Solution, ...] = ()  # one for each system under `dynamics`
    lags: tuple[Lag, ...] = ()
    imputed: Mapping[str, Imputed] = field(default_factory=dict)  # by likelihood
    # By prior: the empty cells of a matrix's partly empty rows, as positions in row-major order.
    imputed_cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()  # the priors that the spec does not name
    totals: Mapping[str, Expr] = field(default_factory=dict)  # the frozen reductions that are expressions
    totalling: frozenset[Key] = frozenset()  # the entries that total a modelled value over rows
    compared: Mapping[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # the labels on each side of an `==`

    def table_of(self, dim: Dim) -> str | None:
        """The table whose rows are `dim`."""
        return next((name for name, rows in self.rows.items() if rows.dim is dim), None)


def choose_rows(scope: Scope, choose: ChooseRows) -> list[Likelihood]:
    """Each likelihood that has no mistake, with its rows in the order in which they were given."""
    likelihoods = []
    for column, key in scope.inputs.plan.outcomes.items():
        if isinstance(likelihood := scope.built.entries.get(key), Likelihood):
            with scope.problems.collect():
                frame = scope.inputs.frames[column.table]
                mask = choose(scope, likelihood, frame)
                active = frame.active
                is_all = len(active) == len(mask) and mask.all() and (active[1:] > active[:-1]).all()
                likelihoods.append(replace(likelihood, rows=None if is_all else active[mask[active]]))
    return likelihoods


def assemble(scope: Scope, likelihoods: Sequence[Likelihood]) -> Lowered:
    """The model, or an error that reports every mistake on record."""
    spec = scope.names.spec
    imputed, cells = _add_imputed(scope, likelihoods)
    for error in scope.flaws.errors():
        scope.problems.add(error)
    scope.problems.stop()
    if not scope.inputs.drawn:
        likelihoods = [with_marginal(scope, likelihood) for likelihood in likelihoods]
    order = _spec_order(scope)
    priors = _dependency_order([scope.built.priors[name] for name in order if name in scope.built.priors])
    deterministics = tuple(scope.built.named[name] for name in order if name in scope.built.named)
    model = Model(spec.name, priors, deterministics, tuple(likelihoods), description=spec.description)
    nodes = set(walk(model.expressions())) if scope.built.lags else set()
    labels = {dim.name: dim.labels for prior in priors for dim in prior.dims if not dim.twin_of}
    hidden = (name for name, key in scope.built.owners.items() if key.kind == "prior" and key.name != name)
    used = {name: _used(scope, name) for name in scope.inputs.frames}
    for name, frame in scope.inputs.frames.items():
        columns = (column for column in used[name] if column in frame.table)
        scope.log.messages.extend(frame.table.label_notes(columns))
    return Lowered(
        spec=spec,
        tables={name: frame.source for name, frame in scope.inputs.frames.items()},
        model=model,
        frozen=Frozen(labels | scope.frozen.labels, scope.frozen.values, scope.frozen.saved.left_out),
        used=used,
        order=order,
        messages=tuple(dict.fromkeys(scope.log.messages)),
        rows=scope.inputs.frames,
        approximations=tuple(scope.built.approximations),
        solutions=tuple(filter(None, scope.built.solutions.values())),
        lags=tuple(lag for node, lag in scope.built.lags.items() if node in nodes),
        imputed=imputed,
        imputed_cells=cells,
        hidden=frozenset(hidden),
        totals=scope.frozen.totals,
        totalling=frozenset(scope.built.totals.modelled),
        compared={name: cells.labels.distinct for name, cells, _, _ in scope.built.comparisons},
    )


def _density(scope: Scope, likelihoods: Sequence[Likelihood]) -> Iterator[Expr]:
    for prior in scope.built.priors.values():
        yield from prior.dist.expressions()
    for likelihood in likelihoods:
        yield from likelihood.expressions()


def _add_imputed(
    scope: Scope, likelihoods: Sequence[Likelihood]
) -> tuple[dict[str, Imputed], dict[str, np.ndarray]]:
    """Adds a prior for the empty cells of each outcome that another entry reads."""
    used, imputed = params_in(*_density(scope, likelihoods), *scope.built.named.values()), {}
    cells = {}
    for column, key in scope.inputs.plan.outcomes.items():
        outcome, likelihood = scope.built.outcomes.get(column), scope.built.entries.get(key)
        if outcome and outcome.param and outcome.param.name in used and isinstance(likelihood, Likelihood):
            assert outcome.rows is not None
            with scope.problems.collect():
                scope.add_prior(outcomes.impute(scope, column, likelihood), key)
                imputed[key.name] = Imputed(outcome.param.name, outcome.rows)
        if outcome and outcome.cells and outcome.cells[0].name in used and isinstance(likelihood, Likelihood):
            with scope.problems.collect():
                scope.add_prior(outcomes.impute_cells(scope, column, likelihood), key)
                cells[outcome.cells[0].name] = outcome.cells[1]
    return imputed, cells


def use_reported(scope: Scope, likelihoods: Sequence[Likelihood]) -> None:
    """A deterministic that the density does not need must still have a value in the rows that are fitted."""
    operands = (node.operand for node in scope.built.named.values())
    needed = set(walk([*_density(scope, likelihoods), *operands]))
    live: dict[Dim, np.ndarray] = {}
    for likelihood in likelihoods:
        dim = likelihood.dims[0]
        mask = live.setdefault(dim, np.zeros(dim.size, dtype=bool))
        mask[slice(None) if likelihood.rows is None else likelihood.rows] = True
    for node in scope.built.named.values():
        if node not in needed:
            excused = {dim: scope.flaws.missing([node], dim, excused=True) for dim in node.dims}
            scope.flaws.use([node], {dim: live.get(dim, True) & ~out for dim, out in excused.items()})


def _spec_order(scope: Scope) -> tuple[str, ...]:
    spec, names = scope.names.spec, []
    owned: dict[str | None, list[str]] = {}
    for name, owner in scope.built.owners.items():
        owned.setdefault(owner.name if owner.kind == "prior" else None, []).append(name)
    for entry in spec.priors:
        names += [entry.name, *owned.get(entry.name, ())]
    names += owned.get(None, ())
    names += [entry.name for entry in spec.deterministics if entry.name in scope.built.named]
    return tuple(dict.fromkeys(names))


def _dependency_order(priors: list[Prior]) -> tuple[Prior, ...]:
    places = {prior.name: place for place, prior in enumerate(priors)}

    def needs(prior: Prior) -> list[Prior]:
        return [priors[place] for place in sorted(places[name] for name in prior.parents)]

    order, cycles = in_order(priors, needs)
    for cycle in cycles:
        message = f"`{cycle[0].name}` depends on itself: {' -> '.join(prior.name for prior in cycle)}"
        raise SpecError(message, cycle[0].span, "columns with empty cells cannot be imputed from each other")
    return tuple(order)


def _used(scope: Scope, name: str) -> tuple[str, ...]:
    frame = scope.inputs.frames[name]
    wanted = {key.name for key in scope.log.used if key.table == name}
    if frame.spec.key:
        wanted.add(frame.spec.key.name)
    # A table that only lends its rows still needs a column to hold them.
    return tuple(column for column in frame.source.names if column in wanted) or frame.source.names[:1]
