"""The log density of a generated Pyro model. Importing this imports Pyro."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import pyro
import torch
from pyro import poutine

from specc.private import is_pyro_deterministic


def log_joint(model: Callable[..., None], args: tuple[Any, ...], values: Mapping[str, Any]) -> torch.Tensor:
    """At the given values of the latent sites, whatever handlers the caller has in force."""
    with pyro.validation_enabled(False), poutine.block():
        trace = poutine.trace(poutine.condition(model, data=dict(values))).get_trace(*args)
        sites = [site for site in poutine.util.prune_subsample_sites(trace).nodes.values() if _counts(site)]
        return _add([site["fn"].log_prob(site["value"]) for site in sites])


def log_unbounded(module: ModuleType, args: tuple[Any, ...], point: torch.Tensor) -> torch.Tensor:
    """At a point of the flat, unbounded space, Jacobians included."""
    sites = list(module.constrain(point, args[1]))
    joint = log_joint(module.model, args, {name: value for name, value, _ in sites})
    return _add([joint, *(log_jacobian for _, _, log_jacobian in sites)])


def _counts(site: Mapping[str, Any]) -> bool:
    return site["type"] == "sample" and not is_pyro_deterministic(site)


def _add(terms: list[torch.Tensor]) -> torch.Tensor:
    """Terms that no parameter changes come first, so that a compiled kernel adds them only once."""
    total = torch.zeros((), dtype=torch.float64)
    for term in sorted(terms, key=lambda term: term.requires_grad):
        total = total + (term.sum() if term.dim() else term)
    return total
