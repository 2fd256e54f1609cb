"""How the rows read group effects: which are nested in which, and which elements are read together."""

from __future__ import annotations

import numpy as np

from specc.evaluate.expressions import constant
from specc.ir.dims import Dim
from specc.ir.model import Block, Model
from specc.ir.nodes import Along, Dot, Expr, Param, Reduce, Take
from specc.ir.traverse import walk

_FEW = 20  # a sum of no more terms is one over a group's coefficients, or over categories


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


def is_summed(model: Model, block: Block) -> bool:
    """Whether a row reads many of its elements, as in `X @ b`."""
    return any(
        isinstance(node, Dot | Reduce | Along) and node.dim.size > _FEW for node in _readers(model, block)
    )


def is_paired(model: Model, block: Block) -> bool:
    """Whether a row looks up several of its elements, as in `skill[winner] - skill[loser]`."""
    lookups = (node for node in _readers(model, block) if isinstance(node, Take) and block.dim in node.over)
    places = (node.positions[node.over.index(block.dim)] for node in lookups)
    distinct = {(at.dims, constant(at).tobytes()) for at in places if at.is_data and at.dims}
    return len(distinct) > len({dims for dims, _ in distinct})


def _readers(model: Model, block: Block) -> list[Expr]:
    """The likelihoods' nodes that depend on it."""
    found: dict[Expr, None] = {}
    for node in walk(node for each in model.likelihoods for node in each.expressions()):
        if (isinstance(node, Param) and node.name == block.name) or any(
            each in found for each in node.children
        ):
            found[node] = None
    return list(found)


def _labels_read(lookups: list[Take], dim: Dim) -> dict[Dim, np.ndarray]:
    """By each dim whose labels look up one of `dim`, directly or through others: the positions."""
    found = {dim: np.arange(dim.size)}
    for node in lookups:
        for over, at in zip(node.over, node.positions, strict=True):
            if over in found and len(at.dims) == 1 and at.is_data and at.dims[0] not in found:
                found[at.dims[0]] = found[over][constant(at).astype(np.int64)]
    return found
