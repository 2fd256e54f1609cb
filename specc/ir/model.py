"""A whole model: what lowering builds, the passes rewrite and the backends print."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from specc.errors import Span
from specc.ir.dims import Dim, Dims
from specc.ir.names import NameSupply
from specc.ir.nodes import Expr, Named, Param, Tunable
from specc.ir.rows import RowSelector
from specc.ir.traverse import params_in

Rewrite = Callable[[Expr], Expr]


@dataclass(frozen=True, eq=False)
class Dist:
    """A distribution of the catalog. The names of `args` tell which of its forms is meant.

    `parts` are the distributions that a wrapper holds. `over` is the dim that the distribution is joint over
    (MvNormal) or consumes (categories, cutpoints, components).
    """

    family: str
    args: Mapping[str, Expr] = field(default_factory=dict)
    parts: tuple[Dist, ...] = ()
    over: Dim | None = None
    span: Span | None = None

    def expressions(self) -> Iterator[Expr]:
        yield from self.args.values()
        for part in self.parts:
            yield from part.expressions()

    def map(self, rewrite: Rewrite) -> Dist:
        args = {name: rewrite(arg) for name, arg in self.args.items()}
        return replace(self, args=args, parts=tuple(part.map(rewrite) for part in self.parts))


@dataclass(frozen=True, eq=False)
class Prior:
    param: Param
    dist: Dist
    centered: bool | None = None
    init: np.ndarray | None = None  # in the variable's shape
    description: str | None = None
    span: Span | None = None
    origin: str | None = None  # where a pass made it: the user's prior that it stands for

    @property
    def name(self) -> str:
        return self.param.name

    @property
    def dims(self) -> Dims:
        return self.param.dims

    @property
    def parents(self) -> set[str]:
        """The other priors that its arguments depend on."""
        return params_in(*self.dist.expressions()) - {self.name}


@dataclass(frozen=True, eq=False)
class Likelihood:
    """An outcome column, whose first dim is its table's rows. A category is held as its position, from 0.

    The expressions cover every row of the table; `rows` are the positions of those in the likelihood.
    """

    name: str
    value: Expr
    dist: Dist
    weights: Expr | None = None
    rows: np.ndarray | None = None  # None: all of them
    categories: Dim | None = None
    description: str | None = None
    span: Span | None = None

    @property
    def dims(self) -> Dims:
        return self.value.dims

    def expressions(self) -> Iterator[Expr]:
        yield self.value
        yield from self.dist.expressions()
        if self.weights is not None:
            yield self.weights

    def map(self, rewrite: Rewrite) -> Likelihood:
        weights = None if self.weights is None else rewrite(self.weights)
        return replace(self, value=rewrite(self.value), dist=self.dist.map(rewrite), weights=weights)

    def observed(self) -> Likelihood:
        """The same likelihood over just its own rows."""
        if self.rows is None:
            return self
        dim = self.dims[0]
        select = RowSelector(dim, self.rows, Dim(f"{dim.name}_observed", dim.labels[self.rows], is_rows=True))
        if self.dist.over is not dim:
            return replace(self.map(select), rows=None)
        # Joint over the rows, so its covariance loses those columns too.
        columns = RowSelector(dim.twin, self.rows, select.into.twin)
        chosen = self.map(lambda node: columns(select(node)))
        return replace(chosen, dist=replace(chosen.dist, over=select.into), rows=None)


@dataclass(frozen=True, eq=False)
class Factor:
    """A term of the log density: the sum of every element of `value`."""

    name: str
    value: Expr
    comment: str | None = None
    is_jacobian: bool = False  # of a change of variables, so no part of the density as written
    guards: str | None = None  # the variable whose invalid arguments it rejects, where that is all it does
    sums_labels: bool = False  # it sums out classes or states, as a mixture does


@dataclass(frozen=True, eq=False)
class Block:
    """A vector that is sampled standardised, given the blocks before it, by a map with `tunables`.

    A group effect is `value = shift + scale * standard`, where only correlated effects have a shift. The
    block of coefficients has no `standard`, and its `scale` holds their prior sds.
    """

    name: str  # of the prior that is sampled
    stem: str  # of the names of what is made for it
    label: str  # in the user's names
    value: Expr
    scale: Expr
    standard: Expr | None = None
    shift: Expr | None = None
    correlation: Expr | None = None
    root: Expr | None = None  # in place of `scale`, a Cholesky factor: `value = root @ standard`
    probe: Tunable | None = None  # at 1 it swaps `root` for `scale`, to measure the data; 0 in any fit
    is_smooth: bool = False  # a series, map or GP: neighbours are correlated, so it needs a dense basis
    is_factor: bool = False  # it is the logarithm of a factor, which may multiply other blocks
    is_diagonal: bool = False  # too long for dense matrices, so it is scaled element by element
    given: tuple[str, ...] = ()  # the blocks on which it is conditioned
    # The stems of the blocks in which it is nested, each with the one element that each of its own is given.
    parents: Mapping[str, np.ndarray] = field(default_factory=dict)
    tunables: Mapping[str, Tunable] = field(default_factory=dict)  # by role
    noise: Expr | None = None  # the likelihood's sd, where the data's precision depends on it

    @property
    def dim(self) -> Dim:
        return self.value.dims[0]

    def map(self, rewrite: Rewrite) -> Block:
        nodes = {name: node for name, node in vars(self).items() if isinstance(node, Expr)}
        changes: dict[str, Any] = {name: rewrite(node) for name, node in nodes.items()}
        return replace(self, **changes)


@dataclass(frozen=True, eq=False)
class WorkingResponse:
    """`value ~ Normal(predictor, precision scale * weight)` stands in for a likelihood in a series' map."""

    normals: tuple[str, ...]  # the priors that are sampled in place of the series
    value: Tunable
    weight: Tunable
    scale: Expr
    predictor: Expr
    gradient: Expr  # of each row's log likelihood, in `predictor`
    curvature: Expr

    def map(self, rewrite: Rewrite) -> WorkingResponse:
        changes: dict[str, Any] = {
            name: rewrite(node) for name, node in vars(self).items() if name != "normals"
        }
        return replace(self, **changes)


@dataclass(frozen=True)
class Note:
    """What a pass did, in the user's names."""

    stage: str
    text: str


@dataclass(frozen=True, eq=False)
class Model:
    """The log density is the sum of the priors', the likelihoods' and the factors.

    Each prior stands after those that it depends on. Priors and deterministics have distinct names. When a
    pass samples something else in a prior's place, that prior lives on as a deterministic.
    """

    name: str
    priors: tuple[Prior, ...]
    deterministics: tuple[Named, ...] = ()
    likelihoods: tuple[Likelihood, ...] = ()
    factors: tuple[Factor, ...] = ()
    description: str | None = None
    notes: tuple[Note, ...] = ()
    blocks: tuple[Block, ...] = ()
    responses: tuple[WorkingResponse, ...] = ()
    # Standard normals that only deterministics read. They are no part of the density, and are drawn directly.
    innovations: tuple[Prior, ...] = ()

    def density_expressions(self) -> Iterator[Expr]:
        """Everything that the log density needs."""
        for prior in self.priors:
            yield from prior.dist.expressions()
        for likelihood in self.likelihoods:
            yield from likelihood.expressions()
        yield from (factor.value for factor in self.factors)

    def expressions(self) -> Iterator[Expr]:
        yield from self.density_expressions()
        yield from self.deterministics

    def variables(self) -> dict[str, Expr]:
        """Each prior and deterministic, by name."""
        return {prior.name: prior.param for prior in self.priors} | {
            node.name: node for node in self.deterministics
        }

    def integrated(self) -> set[str]:
        """The deterministics that depend on innovations: priors that were integrated out."""
        free = {prior.name for prior in self.innovations}
        return {node.name for node in self.deterministics if params_in(node) & free} if free else set()

    def standardised_series(self) -> list[str]:
        """The priors that working responses make nearly standard normal."""
        return list(dict.fromkeys(name for response in self.responses for name in response.normals))

    def marginal(self) -> Model:
        """The same density, without what is drawn afterwards."""
        integrated = self.integrated()
        kept = tuple(node for node in self.deterministics if node.name not in integrated)
        return replace(self, deterministics=kept, innovations=())

    def map(self, rewrite: Rewrite) -> Model:
        """The model with `rewrite` applied to each of its expressions."""

        def renamed(old: Named) -> Named:
            new = rewrite(old)
            same = isinstance(new, Named) and new.name == old.name
            return new if same and isinstance(new, Named) else replace(old, operand=new)

        return replace(
            self,
            priors=tuple(replace(prior, dist=prior.dist.map(rewrite)) for prior in self.priors),
            deterministics=tuple(map(renamed, self.deterministics)),
            likelihoods=tuple(likelihood.map(rewrite) for likelihood in self.likelihoods),
            factors=tuple(replace(factor, value=rewrite(factor.value)) for factor in self.factors),
            blocks=tuple(block.map(rewrite) for block in self.blocks),
            responses=tuple(response.map(rewrite) for response in self.responses),
        )

    def noting(self, stage: str, text: str) -> Model:
        return replace(self, notes=(*self.notes, Note(stage, text)))

    def names(self) -> NameSupply:
        """A supply of names that no variable or likelihood has."""
        drawn = (prior.name for prior in self.innovations)
        return NameSupply([*self.variables(), *drawn, *(likelihood.name for likelihood in self.likelihoods)])

    def fresh(self, name: str) -> str:
        return self.names().claim(name)
