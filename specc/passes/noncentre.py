"""Non-centres each hierarchical prior. `centre` then centres it again, as far as the data inform it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from specc.ir.dims import size_of
from specc.ir.model import Model, Prior
from specc.ir.nodes import Expr, Named, Param, Slice, Take
from specc.ir.traverse import params_in, walk
from specc.passes.blocks import scale_priors
from specc.passes.ranges import Ranges
from specc.passes.standardise import standardise
from specc.passes.substitute import substitute

MOST_COEFFICIENTS = 200  # a longer vector is an effect, even under a fixed prior


def noncentre(model: Model) -> Model:
    """a[g] ~ Normal(mu, sigma)   =>   a_standard[g] ~ Normal(0, 1),  a = mu + sigma * a_standard

    Both give `a` the same distribution; `standardise` has such an identity for each family. Each new
    standard vector is recorded as a block, unless the spec fixes its centring.
    """
    multipliers = _multipliers(model)
    substitutions = []
    names = model.names()
    for prior in model.priors:
        multiplier = multipliers.get(prior.name)
        if prior.centered or not (prior.centered is False or multiplier or _is_hierarchical(prior)):
            continue
        if (substitution := standardise(prior, multiplier, names)) is None:
            continue
        if prior.centered is False:
            substitution = replace(substitution, blocks=())
            model = model.noting("centre", f"`{prior.name}` is non-centred, as the spec asks.")
        substitutions.append(substitution)
    model = substitute(model, substitutions)
    # What sets another block's scale has to be sampled before all blocks.
    upstream = scale_priors(model)
    return replace(model, blocks=tuple(block for block in model.blocks if block.name not in upstream))


def _is_hierarchical(prior: Prior) -> bool:
    args = prior.dist.args
    if not prior.dims:
        return "sigma" in args and not args["sigma"].is_data
    is_long = size_of(prior.dims) > MOST_COEFFICIENTS
    return is_long or not all(arg.is_data for arg in prior.dist.expressions())


def _multipliers(model: Model) -> dict[str, Expr]:
    """`scale` for each vector that is used only as `scale * vector`: a prior that is non-centred by hand.

    Further scales may follow, as in BYM2's `sigma * (sqrt(rho) * u + sqrt(1 - rho) * v)`.
    """
    users = defaultdict(list)
    nodes = list(walk(model.density_expressions()))
    for node in nodes:
        for child in node.children:
            users[child].append(node)
    ranges, found = Ranges(model), dict[str, Expr]()
    for param in (node for node in nodes if isinstance(node, Param) and node.dims):
        last: Expr = param
        while len(users[last]) == 1:
            user = users[last][0]
            if user.calls("*"):
                scale = user.children[user.children[0] is last]
                is_scale = not scale.is_data and set(scale.dims) <= set(param.dims) and ranges(scale)[0] >= 0
                if not is_scale or param.name in params_in(scale):
                    break
                found[param.name] = found[param.name] * scale if param.name in found else scale
            elif not (isinstance(user, Take | Named | Slice) or (param.name in found and user.calls("+"))):
                break
            last = user
    return found
