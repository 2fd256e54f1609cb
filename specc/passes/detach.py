"""Takes the standard normals that nothing else in the density reads out of the sampler's hands."""

from __future__ import annotations

from dataclasses import replace

from specc.ir.model import Model, Prior
from specc.ir.nodes import is_exactly
from specc.ir.traverse import params_in


def detach(model: Model) -> Model:
    """Makes innovations of them. They are independent of all else and integrate to 1, so they are drawn last.

    A pass that integrates a Gaussian vector out leaves one: `x = conditional mean + conditional root @ z`.
    """
    read = params_in(*model.density_expressions())
    free = [prior for prior in model.priors if prior.name not in read and _is_standard_normal(prior)]
    kept = tuple(prior for prior in model.priors if prior not in free)
    return replace(model, priors=kept, innovations=(*model.innovations, *free))


def attach(model: Model) -> Model:
    """The same model with its innovations among the priors, for a module that is to draw every variable."""
    return replace(model, priors=(*model.priors, *model.innovations), innovations=())


def _is_standard_normal(prior: Prior) -> bool:
    """One that a pass made: a user's own stays among the priors, where the analyses look for it."""
    args = prior.dist.args
    is_normal = prior.origin is not None and prior.dist.family == "Normal"
    return is_normal and is_exactly(args["mu"], 0) and is_exactly(args["sigma"], 1)
