"""The normal posterior of some series, given all other priors and some Normal observations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from specc import catalog
from specc.catalog.formulas import log, sqrt
from specc.evaluate.expressions import Evaluator
from specc.ir import build
from specc.ir.dims import Dim, shape_of
from specc.ir.model import Dist, Factor, Model, Prior
from specc.ir.nodes import Expr, Number, Param, apply
from specc.ir.segments import Segments
from specc.ir.traverse import Rewriter, params_in, walk
from specc.passes.blocks import is_unbounded
from specc.passes.latent.affine import Term, affine_nodes
from specc.passes.latent.banded import INTERCEPT, TARGET, Banded, Column, Row
from specc.passes.latent.readers import read_only_by_likelihoods, readers
from specc.passes.latent.walks import DIFFUSE, Walks, has_flat_start
from specc.passes.linear import ONE
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor, substitute

_MOST_CARRIED = 5  # the sum of the series' orders; the code grows as its cube
_LEAST_PIVOT = 1e6 * DIFFUSE  # less comes from a flat start alone


@dataclass(frozen=True)
class Observed:
    """The squares `scale * weight * (value - mean) ** 2` over `rows`, where `scale` is one number."""

    rows: Dim
    scale: Expr
    weight: Expr
    value: Expr
    mean: Expr
    terms: list[Term]  # of the series in `mean`


@dataclass(frozen=True)
class Conditional:
    walks: Walks
    system: Banded
    leftovers: list[Row]  # the squares that no series can change
    intercept: Prior | None

    @classmethod
    def of(cls, model: Model, walks: Walks, observed: Sequence[Observed]) -> Conditional | None:
        """None if the band is too wide, or the posterior is improper."""
        step, count = Dim.counted(f"{walks.name}_step", walks.flat.size + _MOST_CARRIED), len(walks.priors)
        rows, leftovers = [walks.prior_row(series, step) for series in range(count)], list[Row]()
        intercept, slopes = _intercept(model, walks, observed)
        without_intercept = Rewriter(swaps={intercept.param: Number(0.0)} if intercept else {})
        for at, each in enumerate(observed):
            fixed = {TARGET: each.value - without_intercept(walks.at_zero(each.mean))}
            if (
                merged := _by_step(each, fixed | ({INTERCEPT: slopes[at]} if intercept else {}), step)
            ) is None:
                return None
            rows, leftovers = rows + merged[0], leftovers + merged[1]
        columns = [column for row in rows for column in row.entries]
        orders = [max(1, *(lag for own, lag in columns if own == series)) for series in range(count)]
        system = Banded(walks.name, step, orders, rows)
        if sum(orders) > _MOST_CARRIED or (any(map(has_flat_start, walks.priors)) and _is_singular(system)):
            return None
        return cls(walks, system, leftovers + system.leftovers(), intercept)

    def least_squares(self) -> Expr:
        """The minimum over the series."""
        return _total([row.weight * row.residual(self._level) ** 2 for row in self.leftovers])

    def substituted(self, model: Model, normals: list[Param], dist: Dist, *factors: Factor) -> Model:
        """With each series as its mean plus a root of its covariance times one of `normals`."""
        values = self.walks.values(self.system.solve(normals, self._level))
        series = Substitution(values, tuple(Prior(normal, dist) for normal in normals), factors)
        return substitute(
            model, [series, *([self._standardised(model, self.intercept)] if self.intercept else [])]
        )

    @property
    def _level(self) -> Expr:
        return self.intercept.param if self.intercept else Number(0.0)

    def _standardised(self, model: Model, prior: Prior) -> Substitution:
        """The intercept's sd grows without bound as an `AR` nears a walk, which would make a funnel."""
        args = prior.dist.args
        own = args["sigma"] ** -2
        pairs = [(row.weight * row.entries[INTERCEPT], row.entries) for row in self.leftovers]
        precision = own + _total([weight * entries[INTERCEPT] for weight, entries in pairs])
        information = own * args["mu"] + _total([weight * entries[TARGET] for weight, entries in pairs])
        normal = Param(model.fresh(f"{prior.name}_z"), ())
        factors = prior_factor(prior), jacobian_factor(prior.name, -0.5 * log(precision))
        value = information / precision + normal / sqrt(precision)
        return Substitution({prior.name: value}, (Prior(normal, FLAT, span=prior.span),), factors)


def _total(terms: list[Expr]) -> Expr:
    return build.add_all(build.total(term, term.dims) for term in terms)


def _intercept(model: Model, walks: Walks, observed: Sequence[Observed]) -> tuple[Prior | None, list[Expr]]:
    """A prior that only adds to all rows alike, and its coefficient in each mean."""
    likelihoods = set(readers(model, walks.priors))
    others = [node for each in observed for node in (each.scale, each.weight)]
    taken = params_in(*others, *(term.coefficient for each in observed for term in each.terms))
    means = [each.mean for each in observed]
    for prior in read_only_by_likelihoods(model, model.priors):
        is_plain = catalog.entry_of(prior.dist).location_scale and is_unbounded(prior)
        if (
            prior.dims
            or not is_plain
            or prior.name in taken
            or not set(readers(model, [prior])) <= likelihoods
        ):
            continue
        affine = affine_nodes(means, {prior.param: [Term(0, ONE, Number(0.0))]})
        found = [affine.get(mean, []) for mean in means]
        slopes = [build.add_all(term.coefficient for term in terms) for terms in found if terms is not None]
        if any(found) and len(slopes) == len(found) and not any(slope.dims for slope in slopes):
            return prior, slopes
    return None, []


def _is_singular(system: Banded) -> bool:
    """That is a matter of rank, so any plain values of the priors will tell."""
    pivots = system.pivots()
    params = [node for node in walk(pivots) if isinstance(node, Param)]
    evaluate = Evaluator({node.name: np.full((1, *shape_of(node.dims)), 0.5) for node in params})
    return not all((evaluate(pivot) > _LEAST_PIVOT).all() for pivot in pivots)


def _by_step(observed: Observed, fixed: dict[Column, Expr], step: Dim) -> tuple[list[Row], list[Row]] | None:
    """Each row belongs to the last step that it reads. Gram-Schmidt merges those, and leaves a rest."""
    rows, weight = observed.rows, observed.weight
    positions = np.array([term.positions(rows) for term in observed.terms])
    steps = positions.max(axis=0)
    columns: dict[Column, Expr] = {}
    for term, at in zip(observed.terms, positions, strict=True):
        lags = np.where(at < 0, -1, steps - at)
        if lags.max() > _MOST_CARRIED:
            return None
        for lag in np.flatnonzero(np.bincount(lags + 1)[1:]).tolist():
            has_lag = ONE if (lags == lag).all() else build.data("has_lag", (rows,), lags == lag)
            before = columns.get((term.vector, lag), Number(0.0))
            columns[term.vector, lag] = before + has_lag * term.coefficient
    segments, left = Segments(rows, steps, (step,)), columns | fixed
    if segments.sizes.max() <= 1 and steps.min() >= 0:
        at = np.zeros(step.size, dtype=np.int64)
        at[steps] = np.arange(rows.size)
        own = {rows: build.positions(f"{rows.name}_index", (step,), at)}
        weight = build.data("is_observed", (step,), segments.sizes) * build.take(weight, own)
        entries = {column: build.take(value, own) for column, value in left.items()}
        return [Row(observed.scale * weight, entries)], []
    own = {step: build.positions(f"{step.name}_index", (rows,), steps.clip(0))}
    merged = []
    for column in columns:
        lead = left.pop(column)
        total = segments.reduce("sum", build.include(weight * lead * lead, rows))
        entries = {
            other: segments.reduce("sum", build.include(weight * lead * value, rows))
            / (total + apply("==", total, 0))
            for other, value in left.items()
        }
        left = {other: value - lead * build.take(entries[other], own) for other, value in left.items()}
        merged.append(Row(observed.scale * total, {column: ONE, **entries}))
    return merged, [Row(observed.scale * weight, left)]
