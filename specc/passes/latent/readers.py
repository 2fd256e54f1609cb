"""What reads a latent vector, which decides whether it can be integrated out."""

from __future__ import annotations

from collections.abc import Iterable

from specc.ir.model import Dist, Likelihood, Model, Prior
from specc.ir.nodes import Number
from specc.ir.traverse import params_in
from specc.passes.gaussian import GaussianRows

STANDARD_NORMAL = Dist("Normal", {"mu": Number(0.0), "sigma": Number(1.0)})


def read_only_by_likelihoods(model: Model, priors: Iterable[Prior]) -> list[Prior]:
    """Those that no prior or factor depends on, and whose parameterisation the spec leaves open."""
    others = [node for prior in model.priors for node in prior.dist.expressions()]
    read = params_in(*others, *(factor.value for factor in model.factors))
    return [prior for prior in priors if prior.name not in read and prior.centered is None]


def readers(model: Model, priors: Iterable[Prior]) -> list[Likelihood]:
    names = {prior.name for prior in priors}
    return [each for each in model.likelihoods if names & params_in(*each.expressions())]


def gaussian_rows(likelihood: Likelihood, priors: Iterable[Prior]) -> GaussianRows | None:
    """If the likelihood is Normal, and only its mean depends on `priors`."""
    if likelihood.weights is not None and not likelihood.weights.is_data:
        return None
    if (gaussian := GaussianRows.of(likelihood.observed())) is None:
        return None
    return gaussian if params_in(gaussian.sigma).isdisjoint(prior.name for prior in priors) else None
