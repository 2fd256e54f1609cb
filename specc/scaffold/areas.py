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
_ISLAND = "an island has one row with an empty neighbour"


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
        help = f"list their neighbours; {_ISLAND}, or a row of zeros in a square matrix"
        raise DataError(f"`{name}` lacks the areas {quoted(unknown)}", table.origin, help)
    one, other, dim = draft.fresh("one"), draft.fresh("other"), draft.fresh(area.columns[0], "area")
    ends = [Line(end, [labels[at] for at in own]) for end, own in zip((one, other), pairs.T, strict=True)]
    draft.tables[draft.fresh(name, "borders")] = None, [Line("values", ends)]
    factors = [f"{each:.4g}" for each in _scaling_factors(len(labels), pairs)] if kind == "bym2" else []
    if len(set(factors)) <= 1:
        draft.coords.append(Line(dim, labels))
    sd = predictor.prior(["sdcar"], [], f"HalfNormal({rounded(predictor.group_scale)})")
    if kind != "bym2":
        effect = predictor.prior(["car"], [dim], f"ICAR({one}, {other}, {sd})")
    else:
        rho = predictor.prior(["rhocar"], [], "Beta(1, 1)", "the share of the variance that is spatial")
        if len(set(factors)) == 1:
            scale = f"{sd} * sqrt({rho} / {factors[0]})"
            effect = predictor.prior(["car"], [dim], f"ICAR({one}, {other}, {scale})")
        else:
            raw = predictor.prior(["car", "unscaled"], [dim], f"ICAR({one}, {other}, {sd} * sqrt({rho}))")
            key, scaling, effect = draft.fresh("label"), predictor.name("scaling"), predictor.name("car")
            remark = "BYM2's factor for each area's connected part; 1 for an island"
            values = Line("values", [Line(key, labels), Line(scaling, factors, remark)])
            draft.tables[draft.fresh(name, "areas")] = None, [Line("dim", dim), Line("key", key), values]
            draft.deterministics.append(Line(effect, f"{raw} / sqrt({scaling})", "the spatial effect"))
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
    ends = np.column_stack([first, table.text(table.names[1])]).astype(str)
    labels, borders = np.unique(ends[ends != ""]), ends[(ends != "").all(axis=1)]
    if loops := borders[borders[:, 0] == borders[:, 1], 0].tolist():
        raise DataError(f"in `{name}`, {quoted(loops)} cannot be its own neighbour", table.origin, _ISLAND)
    return labels.tolist(), np.searchsorted(labels, borders)


def _scaling_factors(size: int, pairs: np.ndarray) -> np.ndarray:
    """Of each area: that of its connected part, or 1 for an island (Freni-Sterrantino et al., 2018)."""
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    parts, factors = Graph(size, *pairs.T).parts, np.ones(size)
    for part in np.unique(parts[pairs[:, 0]]):
        areas, own = np.flatnonzero(parts == part), pairs[parts[pairs[:, 0]] == part]
        factors[areas] = _typical_variance(Graph(len(areas), *np.searchsorted(areas, own).T))
    return factors


def _typical_variance(graph: Graph) -> float:
    """The geometric mean of the variances of a unit ICAR on a connected map."""
    areas = np.random.default_rng(0).permutation(len(graph.parts))[:_MOST_MEASURED]
    variances = [graph.variances(areas[at : at + _AT_ONCE]) for at in range(0, len(areas), _AT_ONCE)]
    return float(np.exp(np.log(np.concatenate(variances)).mean()))
