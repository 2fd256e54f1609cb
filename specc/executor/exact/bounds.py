"""Finds exact draws that lie closer to a bound than a float can show."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from specc.ir.dims import element_name
from specc.ir.model import Model
from specc.ir.traverse import params_in, walk
from specc.storage import slabs

_MOST_ROUNDED = 0.001  # of an element's draws; so few move no quantile that is reported
_LEAST, _GREATEST = np.finfo(float).tiny, 1 - np.finfo(float).epsneg
_MAGNIFYING = ("log", "log2", "log10", "log1p", "logit", "probit", "/")
# For each family: the draw that stands for all above it, and the function that is then wrong.
_FAMILIES = {"Gamma": (np.inf, "log"), "Dirichlet": (np.inf, "log"), "Beta": (_GREATEST, "logit")}


def judge_rounding(model: Model, draws: Mapping[str, np.ndarray]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Failures and remarks. Such draws serve, unless the model itself takes their log or divides by them."""
    found = _rounded_to_bounds(model, draws)
    nodes = walk(model.variables().values() if found else ())
    magnified = params_in(*(node.children[-1] for node in nodes if node.calls(*_MAGNIFYING)))
    failures = tuple(text for name, text in found.items() if name in magnified)
    return failures, tuple(text for text in found.values() if text not in failures)


def _rounded_to_bounds(model: Model, draws: Mapping[str, np.ndarray]) -> dict[str, str]:
    """A sentence for each such prior of a conjugate model. `draws` are (draw, ...)."""
    found = {}
    for prior in (each for each in model.priors if each.dist.family in _FAMILIES):
        (greatest, function), values = _FAMILIES[prior.dist.family], draws[prior.name]
        shares = np.zeros((2, values[0].size))
        for run, slab in slabs(values.reshape(len(values), -1), 1):
            shares[:, run] = (slab <= _LEAST).mean(axis=0), (slab >= greatest).mean(axis=0)
        if (share := shares.max(initial=0)) > _MOST_ROUNDED:
            bound, at = np.unravel_index(shares.argmax(), shares.shape)
            element = element_name(prior.name, prior.dims, int(at))
            found[prior.name] = (
                f"{share:.1%} of the draws of `{element}` are too close to {bound} for a float to hold, "
                f"so its {function} is wrong. Give `{prior.name}` a prior whose shapes are at least 0.5, "
                f"or put a Normal prior on its {function}."
            )
    return found
