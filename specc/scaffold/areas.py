"""Writes `car()`: effects of areas that are like those of their neighbours."""

from __future__ import annotations

import numpy as np

from specc.catalog.areas import Graph
from specc.data import Table
from specc.errors import DataError, quoted
from specc.scaffold import tree
from specc.scaffold.draft import Line, rounded
from specc.scaffold.predictor import Predictor
from specc.scaffold.terms import Special
from specc.scaffold.tree import formula_error

_TYPES = ("icar", "esicar", "bym2")
_MOST_MEASURED = 2_000  # areas, each of which takes a sparse solve; a sample of so many errs by under 1%
_AT_ONCE = 50  # of those solves, to bound the memory


def write_areas(predictor: Predictor, special: Special) -> None:
    draft, given = predictor.draft, special.given
    if (kind := tree.word(given.get("type")) or "escar") not in _TYPES:
        raise formula_error(f"`car()` of type `{kind}` cannot be translated", 'add `type = "bym2"` or "icar"')
    if not (areas := special.atom("gr")) or areas[0].column is None or predictor.target.dims:
        raise formula_error(
            "`car()` needs the column of areas, and one predictor", "write `car(W, gr = area)`"
        )
    name, area = tree.word(given["M"]) or "", areas[0]
    table = predictor.other_table(name)
    labels, pairs = _neighbours(table, name)
    if unknown := sorted(set(predictor.design.factor(area.columns[0]).labels) - set(labels)):
        help = "list their neighbours; in a square matrix, an island has a row of zeros"
        raise DataError(f"`{name}` lacks the areas {quoted(unknown)}", table.origin, help)
    one, other, dim = draft.fresh("one"), draft.fresh("other"), draft.fresh(area.columns[0], "area")
    ends = [Line(end, [labels[at] for at in own]) for end, own in zip((one, other), pairs.T, strict=True)]
    draft.tables[draft.fresh(name, "borders")] = None, [Line("values", ends)]
    draft.coords.append(Line(dim, labels))
    sd = predictor.prior(["sdcar"], [], f"HalfNormal({rounded(predictor.group_scale)})")
    if kind != "bym2":
        effect = predictor.prior(["car"], [dim], f"ICAR({one}, {other}, {sd})")
    else:
        rho = predictor.prior(["rhocar"], [], "Beta(1, 1)", "the share of the variance that is spatial")
        scale = f"{sd} * sqrt({rho} / {_typical_variance(len(labels), pairs):.4g})"
        effect = predictor.prior(["car"], [dim], f"ICAR({one}, {other}, {scale})")
        own = predictor.prior(["u", area.columns[0]], [dim], f"Normal(0, {sd} * sqrt(1 - {rho}))")
        predictor.summands.append(f"{own}[{area.expression}]")
    predictor.summands.append(f"{effect}[{area.expression}]")


def _neighbours(table: Table, name: str) -> tuple[list[str], np.ndarray]:
    """The areas, and the places of each pair, from a labelled square matrix or two columns of labels."""
    first = table.text(table.names[0]).tolist()
    if sorted(table.names[1:]) == sorted(first):
        adjacent = np.column_stack([table.numbers(label) for label in first]) != 0
        if (adjacent != adjacent.T).any():
            raise DataError(f"`{name}` is not symmetric", table.origin, "mark each border on both sides")
        return first, np.argwhere(np.triu(adjacent, 1))
    if len(table.names) != 2:
        help = "give two columns of neighbours, or a square matrix after a first column of labels"
        raise DataError(f"`{name}` does not list neighbours", table.origin, help)
    labels, places = np.unique([*first, *table.text(table.names[1])], return_inverse=True)
    return labels.tolist(), places.reshape(2, -1).T


def _typical_variance(size: int, pairs: np.ndarray) -> float:
    """The geometric mean of the variances of a unit ICAR, by which BYM2 scales it."""
    graph = Graph(size, *np.unique(np.sort(pairs, axis=1), axis=0).T)
    areas = np.random.default_rng(0).permutation(np.flatnonzero(~graph.is_lone))[:_MOST_MEASURED]
    variances = [graph.variances(areas[at : at + _AT_ONCE]) for at in range(0, len(areas), _AT_ONCE)]
    return float(np.exp(np.log(np.concatenate(variances)).mean())) if variances else 1.0
