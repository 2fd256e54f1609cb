"""Undoes non-centring by hand where it would hide a regression on many predictors."""

from __future__ import annotations

from dataclasses import replace

from specc import catalog
from specc.evaluate.expressions import constant
from specc.ir.dims import size_of
from specc.ir.model import Model, Prior
from specc.ir.nodes import Expr, Param
from specc.ir.traverse import Rewriter, walk
from specc.passes.affine import dense_params
from specc.passes.ranges import Ranges
from specc.passes.regression import WIDE
from specc.passes.substitute import Substitution, ancestors, substitute


def recentre(model: Model) -> Model:
    """z[k] ~ Normal(0, 1),  X @ (s * z)   =>   b[k] ~ Normal(0, s),  X @ b,  z = b / s

    The predictor is then linear, as `integrate_wide` and `rotate` need. They remove the funnel themselves.
    """
    for prior in model.priors:
        if (
            size_of(prior.dims) > WIDE
            and _is_centred_on_zero(prior)
            and (changed := _recentred(model, prior))
        ):
            return recentre(changed)
    return model


def _recentred(model: Model, prior: Prior) -> Model | None:
    def is_own(node: Expr) -> bool:
        return isinstance(node, Param) and node.name == prior.name

    users = [node for node in walk(model.density_expressions()) if any(map(is_own, node.children))]
    if len(users) != 1 or not (product := users[0]).calls("*"):
        return None
    scale = product.children[is_own(product.children[0])]
    if (
        scale.is_data
        or scale.dims
        or prior.name in ancestors(model, scale)
        or not Ranges(model)(scale)[0] >= 0
    ):
        return None
    scaled = Param(model.fresh(f"{prior.name}_scaled"), prior.dims)
    model = model.map(Rewriter(swaps={product: scaled}))
    if scaled not in dense_params(walk(model.density_expressions())).values():
        return None
    dist = replace(prior.dist, args={**prior.dist.args, "sigma": scale * prior.dist.args["sigma"]})
    return substitute(model, [Substitution({prior.name: scaled / scale}, (Prior(scaled, dist),))])


def _is_centred_on_zero(prior: Prior) -> bool:
    if prior.parents or prior.centered is not None or not catalog.entry_of(prior.dist).location_scale:
        return False
    return not constant(prior.dist.args["mu"]).any()
