"""Reduces each likelihood to sufficient statistics, or to its distinct rows."""

from __future__ import annotations

from dataclasses import replace

from specc import catalog
from specc.ir import build
from specc.ir.model import Factor, Likelihood, Model
from specc.ir.nodes import Expr, Param, Tunable
from specc.ir.traverse import Rewriter, sharer, walk
from specc.passes.gaussian import collapse_gaussian
from specc.passes.merge import Collapsed, merge_rows


def collapse(model: Model) -> Model:
    """Writes each log likelihood as a sum of data times terms with parameters, and merges equal rows.

        y ~ Bernoulli(logit=eta)   =>   successes @ eta - trials @ softplus(eta), over the distinct rows

    A linear Normal model keeps only the factor R of its design (`gaussian`).

    This only regroups a sum. What depends on the data alone is kept as one constant, so the marginal
    likelihood is unchanged too.
    """
    # Selecting rows would copy a `Tunable`, which the executor could then no longer tune.
    effects: dict[Expr, Expr] = {
        node: Param(node.name, node.dims) for node in model.deterministics if _is_tunable(node)
    }
    hide = Rewriter(swaps=effects)
    restore = Rewriter(swaps={param: node for node, param in effects.items()})
    kept, factors = [], [_merged(factor, hide) for factor in model.factors]
    for likelihood in (each.map(hide).observed() for each in model.likelihoods):
        rows = likelihood.dims[0]
        if likelihood.dist.over is rows:
            kept.append(likelihood)
            continue
        collapsed = collapse_gaussian(likelihood) or _collapse(likelihood)
        comment = f"{likelihood.name} ~ {likelihood.dist.family}"
        if collapsed.rows < rows.size:
            change = f"{rows.size:,} rows became {collapsed.rows:,}, {collapsed.how}."
            model = model.noting("collapse", f"`{likelihood.name}`: {change}")
            comment = f"{comment}: {change}"
        factors.append(Factor(likelihood.name, collapsed.value, comment))
    return replace(model, likelihoods=tuple(kept), factors=tuple(factors)).map(restore)


def _is_tunable(node: Expr) -> bool:
    return bool(node.dims) and any(isinstance(each, Tunable) for each in walk([node]))


def _collapse(likelihood: Likelihood) -> Collapsed:
    share = sharer()
    predictors = {share(node) for node in walk(likelihood.dist.expressions())}
    density: Expr = share(catalog.log_density(likelihood.dist, likelihood.value))
    rows = likelihood.dims[0]
    if likelihood.dist.family == "LogDensity":
        predictors = set()
    return merge_rows(likelihood.name, build.include(density, rows), rows, likelihood.weights, predictors)


def _merged(factor: Factor, hide: Rewriter) -> Factor:
    """Merges the rows of a guard too."""
    if factor.guards is None or not factor.value.dims:
        return factor
    rows = max(factor.value.dims, key=lambda dim: dim.size)
    return replace(factor, value=merge_rows(factor.name, hide(factor.value), rows, None, set()).value)
