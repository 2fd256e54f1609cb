"""Shrinks each likelihood to what the data really say."""

from __future__ import annotations

from dataclasses import replace

from specc import catalog
from specc.ir import build
from specc.ir.model import Factor, Likelihood, Model
from specc.ir.nodes import Expr
from specc.ir.traverse import sharer, walk
from specc.passes.gaussian import collapse_gaussian
from specc.passes.merge import Collapsed, merge_rows


def collapse(model: Model) -> Model:
    """Rewrites each likelihood as a sum of data times terms with parameters, and merges the rows of each term.

        y ~ Bernoulli(logit=eta)   =>   successes @ eta - trials @ softplus(eta), over the distinct rows

    Whatever depends on the data alone becomes one constant, so the marginal likelihood stays the same.
    """
    kept, factors = [], [_merged(factor) for factor in model.factors]
    for likelihood in map(Likelihood.observed, model.likelihoods):
        rows = likelihood.dims[0]
        if likelihood.dist.over is rows:
            kept.append(likelihood)
            continue
        collapsed = collapse_gaussian(likelihood) or _collapse(likelihood)
        comment = f"{likelihood.name} ~ {likelihood.dist.family}"
        factors.append(Factor(likelihood.name, collapsed.value, comment))
        if collapsed.rows < rows.size:
            text = f"`{likelihood.name}`: {rows.size:,} rows became {collapsed.rows:,}, {collapsed.how}."
            model = model.noting("collapse", text)
    return replace(model, likelihoods=tuple(kept), factors=tuple(factors))


def _collapse(likelihood: Likelihood) -> Collapsed:
    share = sharer()
    predictors = {share(node) for node in walk(likelihood.dist.expressions())}
    density: Expr = share(catalog.log_density(likelihood.dist, likelihood.value))
    rows = likelihood.dims[0]
    if likelihood.dist.family == "LogDensity":
        predictors = set()
    return merge_rows(likelihood.name, build.include(density, rows), rows, likelihood.weights, predictors)


def _merged(factor: Factor) -> Factor:
    """A guard runs over the rows too."""
    if not factor.name.endswith("_is_valid") or not factor.value.dims:
        return factor
    rows = max(factor.value.dims, key=lambda dim: dim.size)
    return replace(factor, value=merge_rows(factor.name, factor.value, rows, None, set()).value)
