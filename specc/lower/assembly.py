"""Putting the lowered entries together as a model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from specc.errors import SpecError, counted
from specc.ir.dims import Dim, shape_of
from specc.ir.model import Likelihood, Model, Prior
from specc.ir.nodes import Expr
from specc.ir.traverse import in_order, params_in, walk
from specc.lower import outcomes
from specc.lower.context import Context
from specc.lower.result import FittedBlock, Frozen, Lowered


def assemble(context: Context) -> Lowered:
    spec = context.names.spec
    made = [context.made.get(key) for key in context.plan.outcomes.values()]
    likelihoods = tuple(each for each in made if isinstance(each, Likelihood))
    _add_imputed(context, likelihoods)
    _use_reported(context, likelihoods)
    for error in context.flaws.errors():
        context.problems.add(error)
    context.problems.stop()
    order = _spec_order(context)
    priors = _dependency_order([context.priors[name] for name in order if name in context.priors])
    deterministics = tuple(context.named[name] for name in order if name in context.named)
    model = Model(spec.name, priors, deterministics, likelihoods, description=spec.description)
    nodes = set(walk(model.expressions())) if context.lags else set()
    return Lowered(
        spec=spec,
        tables={name: sheet.source for name, sheet in context.sheets.items()},
        model=model,
        frozen=_frozen(context, model),
        used={name: _used(context, name) for name in context.sheets},
        order=order,
        messages=tuple(dict.fromkeys(context.messages)),
        rows={name: sheet.rows for name, sheet in context.sheets.items()},
        fitted=_fitted(context),
        lags=tuple(lag for node, lag in context.lags.items() if node in nodes),
        imputed=context.imputed,
        hidden=frozenset(
            name for name, owner in context.owners.items() if owner.kind == "prior" and owner.name != name
        ),
    )


def _density(context: Context, likelihoods: tuple[Likelihood, ...]) -> Iterator[Expr]:
    for prior in context.priors.values():
        yield from prior.dist.expressions()
    for likelihood in likelihoods:
        yield from likelihood.expressions()


def _add_imputed(context: Context, likelihoods: tuple[Likelihood, ...]) -> None:
    used = params_in(*_density(context, likelihoods), *context.named.values())
    for column, key in context.plan.outcomes.items():
        param = column in context.unimputed and column in context.outcomes and context.outcomes[column].param
        if param and param.name in used:
            with context.problems.collect():
                context.add_prior(outcomes.impute(context, column), key)
                if not context.predicting:
                    cells = counted(param.dims[0].size, "empty cell")
                    context.messages.append(f"imputing {cells} of `{column.name}`, which is also a predictor")


def _use_reported(context: Context, likelihoods: tuple[Likelihood, ...]) -> None:
    """A deterministic that the density does not need must still have a value in the rows that are fitted."""
    needed = set(walk([*_density(context, likelihoods), *(each.operand for each in context.named.values())]))
    live: dict[Dim, np.ndarray] = {}
    for likelihood in likelihoods:
        dim = likelihood.dims[0]
        mask = live.setdefault(dim, np.zeros(dim.size, dtype=bool))
        mask[slice(None) if likelihood.rows is None else likelihood.rows] = True
    for node in context.named.values():
        if node not in needed:
            excused = {dim: context.flaws.holes([node], dim, excused=True) for dim in node.dims}
            context.flaws.use([node], {dim: live.get(dim, True) & ~out for dim, out in excused.items()})


def _spec_order(context: Context) -> tuple[str, ...]:
    spec, names = context.names.spec, []
    owned: dict[str | None, list[str]] = {}
    for name, owner in context.owners.items():
        owned.setdefault(owner.name if owner.kind == "prior" else None, []).append(name)
    for entry in spec.priors:
        names += [entry.name, *owned.get(entry.name, ())]
    names += owned.get(None, ())
    return tuple(
        dict.fromkeys([*names, *(each.name for each in spec.deterministics if each.name in context.named)])
    )


def _dependency_order(priors: list[Prior]) -> tuple[Prior, ...]:
    places = {prior.name: place for place, prior in enumerate(priors)}

    def needs(prior: Prior) -> list[Prior]:
        return [priors[place] for place in sorted(places[name] for name in prior.parents)]

    order, cycles = in_order(priors, needs)
    for cycle in cycles:
        message = f"`{cycle[0].name}` depends on itself: {' -> '.join(prior.name for prior in cycle)}"
        raise SpecError(message, cycle[0].span, "columns with empty cells cannot be imputed from each other")
    return tuple(order)


def _frozen(context: Context, model: Model) -> Frozen:
    if context.predicting and context.replayed:
        return context.replayed
    labels = {dim.name: dim.labels for prior in model.priors for dim in prior.dims if not dim.twin_of}
    return Frozen(
        labels | context.labels, context.values, context.replayed.left_out if context.replayed else {}
    )


def _used(context: Context, name: str) -> tuple[str, ...]:
    sheet = context.sheets[name]
    wanted = {key.name for key in context.used if key.table == name} | {
        sheet.spec.key and sheet.spec.key.name
    }
    # A table that only lends its rows still needs a column to hold them.
    return tuple(column for column in sheet.source.names if column in wanted) or sheet.source.names[:1]


def _fitted(context: Context) -> dict[str, FittedBlock]:
    if context.predicting is None:
        return {}
    before = {
        prior.name: FittedBlock(prior.name, shape_of(prior.dims))
        for prior in context.predicting.fit.model.priors
    }
    return {
        name: context.fitted.get(name) or before.get(name) or FittedBlock(None, (0,) * len(prior.dims))
        for name, prior in context.priors.items()
    }
