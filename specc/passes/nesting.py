"""Which group effects are nested in which: each class lies in one school."""

from __future__ import annotations

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir.dims import Dim
from specc.ir.model import Model
from specc.ir.nodes import Take
from specc.ir.traverse import walk


def parents_of(model: Model, child: Dim, parent: Dim) -> np.ndarray | None:
    """For each label of `child`, the one label of `parent` that the model's look-ups read beside it."""
    if child is parent:
        return np.arange(child.size)
    lookups = [
        node
        for node in walk(model.density_expressions(), lambda node: not node.is_data)
        if isinstance(node, Take) and not node.is_data
    ]
    inner, outer = _labels_read(lookups, child), _labels_read(lookups, parent)
    for rows in (rows for rows in inner if rows in outer):
        parents = np.zeros(child.size, dtype=np.int64)
        parents[inner[rows]] = outer[rows]
        if (parents[inner[rows]] == outer[rows]).all():
            return parents
    return None


def _labels_read(lookups: list[Take], dim: Dim) -> dict[Dim, np.ndarray]:
    """By each dim whose labels look up one of `dim`, directly or through others: the positions."""
    found = {dim: np.arange(dim.size)}
    for node in lookups:
        for over, at in zip(node.over, node.positions, strict=True):
            if over in found and len(at.dims) == 1 and at.is_data and at.dims[0] not in found:
                found[at.dims[0]] = found[over][constant(at).astype(np.int64)]
    return found
