"""A change of variables: the step that every reparameterisation shares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from specc import catalog
from specc.ir.build import spread
from specc.ir.model import Block, Dist, Factor, Model, Prior
from specc.ir.nodes import Expr, Named, Number, Param
from specc.ir.traverse import Rewriter, params_in

FLAT = Dist("Flat")
STANDARD_NORMAL = Dist("Normal", {"mu": Number(0.0), "sigma": Number(1.0)})


@dataclass(frozen=True)
class Substitution:
    """`values` gives each old prior in terms of the new `priors`, and of any other prior of the model.

    The new priors and `factors` must make up the old density times the Jacobian.
    """

    values: Mapping[str, Expr]
    priors: tuple[Prior, ...]
    factors: tuple[Factor, ...] = ()
    blocks: tuple[Block, ...] = ()
    comment: str | None = None  # on the old priors' lines in generated code


def prior_factor(prior: Prior) -> Factor:
    """The prior's density, for when its variable is no longer sampled itself."""
    density = catalog.log_density(prior.dist, prior.param)
    return Factor(f"{prior.name}_prior", density, f"{prior.name} ~ {prior.dist.family}")


def jacobian_factor(stem: str, value: Expr) -> Factor:
    return Factor(f"{stem}_jacobian", value, "The log Jacobian of the change of variables.", is_jacobian=True)


def ancestors(model: Model, *roots: Expr) -> set[str]:
    """The priors on which `roots` depend, directly or through other priors."""
    names = params_in(*roots)
    for prior in reversed(model.priors):
        if prior.name in names:
            names |= prior.parents
    return names


def substitute(model: Model, substitutions: Sequence[Substitution]) -> Model:
    """The model in the new variables. Each old prior stays, as a deterministic."""
    values = {name: value for each in substitutions for name, value in each.values.items()}
    old = {prior.name: prior for prior in model.priors}
    defined: dict[str, Named] = {}
    rewrite = Rewriter(lambda node: defined.get(node.name, node) if isinstance(node, Param) else node)
    needs = {name: sorted(params_in(value) & values.keys()) for name, value in values.items()}
    comments = {name: each.comment for each in substitutions for name in each.values}
    for name in TopologicalSorter(needs).static_order():
        value = spread(rewrite(values[name]), old[name].dims)
        defined[name] = Named(value, name, old[name].description or comments[name])

    # New priors stand where the last one that they replace stood.
    places = {name: place for place, name in enumerate(old)}
    new = {}
    for each in substitutions:
        last = old[max(each.values, key=places.__getitem__)]
        new[last.name] = [replace(prior, origin=last.origin or last.name) for prior in each.priors]
    priors = [
        each for name, prior in old.items() for each in (new.get(name, ()) if name in values else (prior,))
    ]
    factors = (*model.factors, *(factor for each in substitutions for factor in each.factors))
    blocks = (*model.blocks, *(block for each in substitutions for block in each.blocks))
    model = replace(model, priors=tuple(priors), factors=factors, blocks=blocks).map(rewrite)
    deterministics = (*defined.values(), *model.deterministics)
    return replace(model, priors=_in_order(model.priors), deterministics=deterministics)


def _in_order(priors: tuple[Prior, ...]) -> tuple[Prior, ...]:
    """As they stand, but each after those that it depends on."""
    needs = {prior.name: prior.parents for prior in priors}
    placed: dict[str, Prior] = {}
    while len(placed) < len(priors):
        before = len(placed)
        for prior in priors:
            if needs[prior.name] <= placed.keys():
                placed.setdefault(prior.name, prior)
        assert len(placed) > before, "the priors depend on each other in a cycle"
    return tuple(placed.values())
