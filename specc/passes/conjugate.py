"""Replaces conjugate priors by their posteriors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc import catalog
from specc.errors import listing
from specc.evaluate.density import log_density
from specc.evaluate.expressions import Evaluator, constant
from specc.evaluate.space import FlatSpace
from specc.ir import build
from specc.ir.dims import shape_of
from specc.ir.model import Dist, Factor, Likelihood, Model, Prior
from specc.ir.nodes import Concat, Expr, Named, Param, Slice, Spread, Take
from specc.ir.traverse import params_in, walk
from specc.passes.linear import ONE, linear_form

# For each likelihood: the argument that holds the prior, and that prior's family.
_PAIRS = {
    "Bernoulli": ("p", "Beta"),
    "Binomial": ("p", "Beta"),
    "Poisson": ("mu", "Gamma"),
    "Exponential": ("rate", "Gamma"),
    "Categorical": ("p", "Dirichlet"),
    "Multinomial": ("p", "Dirichlet"),
}
_ARGUMENTS = {"Beta": ("a", "b"), "Gamma": ("shape", "rate"), "Dirichlet": ("a",)}


def update_conjugates(model: Model) -> Model | None:
    """p[g] ~ Beta(a, b),  y ~ Bernoulli(p[g])   =>   p[g] ~ Beta(a + successes[g], b + failures[g])

    The likelihoods leave one constant, the log evidence. None unless the whole model is such pairs.
    """
    if (
        model.factors
        or not model.likelihoods
        or any(each.dist.family not in _PAIRS for each in model.likelihoods)
    ):
        return None
    dists = {prior.name: dist for prior in model.priors if (dist := _standard_form(prior))}
    if len(dists) < len(model.priors):
        return None
    space = FlatSpace(model)
    gains = np.zeros((2, space.size))
    for likelihood in model.likelihoods:
        if (found := _statistics(likelihood.observed(), space, dists)) is None:
            return None
        gains += found
    priors = tuple(
        _updated(each, dists[each.name], gains[:, space.slices[each.name]]) for each in model.priors
    )
    posterior = replace(model, priors=priors, likelihoods=())
    # By Bayes' rule the evidence is the ratio of the two densities at any point.
    point = {prior.name: _inner_point(prior) for prior in priors}
    evidence = log_density(model, point)[0] - log_density(posterior, point)[0]
    if not np.isfinite(evidence):
        return None
    factor = Factor(
        model.fresh("evidence"), build.data("log_evidence", (), evidence), "The marginal likelihood."
    )
    names = listing(f"`{prior.name}` ({prior.dist.family})" for prior in priors)
    return replace(posterior, factors=(factor,)).noting(
        "conjugate", f"{names}: updated by the data's counts."
    )


def _standard_form(prior: Prior) -> Dist | None:
    """The prior as a Beta, Gamma or Dirichlet with the arguments in `_ARGUMENTS`, if it is one."""
    dist, args = prior.dist, prior.dist.args
    if not all(arg.is_data for arg in dist.expressions()):
        return None
    match dist.family:
        case "Beta" if "mu" in args:
            return Dist("Beta", {"a": args["mu"] * args["kappa"], "b": (1 - args["mu"]) * args["kappa"]})
        case "Uniform" if (constant(args["lower"]) == 0).all() and (constant(args["upper"]) == 1).all():
            return Dist("Beta", {"a": ONE, "b": ONE})
        case "Gamma" if "mu" in args:
            return Dist("Gamma", {"shape": args["shape"], "rate": args["shape"] / args["mu"]})
        case "Exponential":
            return Dist("Gamma", {"shape": ONE, "rate": args["rate"]})
    return dist if tuple(sorted(args)) == tuple(sorted(_ARGUMENTS.get(dist.family, ("",)))) else None


def _statistics(likelihood: Likelihood, space: FlatSpace, dists: dict[str, Dist]) -> np.ndarray | None:
    """What the rows add to the first and to the second argument of each element of the priors."""
    dist, y, (role, family) = likelihood.dist, likelihood.value, _PAIRS[likelihood.dist.family]
    if role not in dist.args or params_in(y, likelihood.weights or ONE, dist.args.get("n", ONE)):
        return None
    (part, exposure), *others = linear_form(dist.args[role]).items()
    if others or part is None or not _only_selects(part):
        return None
    if any(dists[name].family != family for name in params_in(part)):
        return None
    if not (constant(exposure) >= 0 if family == "Gamma" else constant(exposure) == 1).all():
        return None
    # With its own position as each element's value, the selection tells which one a row reads.
    places = {
        prior.name: np.arange(space.size, dtype=float)[space.slices[prior.name]].reshape(
            1, *shape_of(prior.dims)
        )
        for prior in space.model.priors
    }
    dims, evaluate = likelihood.dims, Evaluator(places)
    if dist.over is not None:
        vectors = evaluate(build.spread(part, (dims[0], dist.over)))[0]
        wholes = [places[name] for name in params_in(part) if places[name].shape[-1] == dist.over.size]
        starts = np.concatenate([np.empty(0), *(whole[..., 0].ravel() for whole in wholes)])
        if not (np.isin(vectors[:, 0], starts).all() and (np.diff(vectors) == 1).all()):
            return None
    if dist.family == "Categorical":
        at = vectors[:, 0] + constant(y)
    else:
        at = evaluate(build.spread(part, dims))[0]
    gains = {
        "Bernoulli": (y, 1 - y),
        "Binomial": (y, dist.args.get("n", ONE) - y),
        "Poisson": (y, exposure),
        "Exponential": (ONE, y * exposure),
        "Categorical": (ONE, ONE),
        "Multinomial": (y, ONE),
    }[dist.family]
    weighted = (constant(build.spread((likelihood.weights or ONE) * gain, dims)) for gain in gains)
    return np.array([np.bincount(at.ravel().astype(int), each.ravel(), space.size) for each in weighted])


def _only_selects(root: Expr) -> bool:
    """Whether each element is an element of a prior, and the data say which."""
    for node in walk([root], lambda node: not node.is_data):
        if node.is_data or isinstance(node, Param):
            continue
        if not (isinstance(node, Named | Spread | Slice | Take | Concat) or node.calls("where")):
            return False
        if any(child.is_data == (place in node.linear_in()) for place, child in enumerate(node.children)):
            return False
    return True


def _updated(prior: Prior, dist: Dist, gains: np.ndarray) -> Prior:
    args = {}
    for role, gain in zip(_ARGUMENTS[dist.family], gains, strict=False):
        values = constant(build.spread(dist.args[role], prior.dims)) + gain.reshape(shape_of(prior.dims))
        args[role] = build.data(f"{prior.name}_{role}", prior.dims, values)
    return replace(prior, dist=replace(dist, args=args))


def _inner_point(prior: Prior) -> np.ndarray:
    mean = catalog.entry_of(prior.dist).mean(prior.dist)
    assert mean is not None
    return Evaluator()(build.spread(mean, prior.dims))
