"""Takes deterministics out of the sampling loop."""

from __future__ import annotations

from dataclasses import replace

from specc.errors import listing
from specc.ir.model import Model
from specc.ir.traverse import walk


def defer(model: Model) -> Model:
    """Records no deterministic while sampling; all are computed afterwards, from the draws.

    Those that the density needs stay in it as plain steps, which later passes are free to rearrange.
    """
    needed = set(walk(model.density_expressions()))
    unneeded = [f"`{node.name}`" for node in model.deterministics if node not in needed]
    model = replace(model, deterministics=())
    if not unneeded:
        return model
    return model.noting("defer", f"The density does not need {listing(unneeded)}: computed after sampling.")
