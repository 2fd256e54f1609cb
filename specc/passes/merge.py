"""Sums a density over its rows, computing each distinct row once."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass

import numpy as np

from specc.catalog.formulas import operand_of
from specc.data.labels import ranked
from specc.evaluate.expressions import Evaluator, constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, shape_of, without
from specc.ir.nodes import Data, Expr
from specc.ir.rows import RowSelector, row_sources
from specc.ir.traverse import walk
from specc.passes.linear import ONE, LinearForm, add_term, linear_form

_STREAMS = 8  # enough independent additions to hide the latency of each


@dataclass(frozen=True)
class Collapsed:
    value: Expr  # a scalar
    rows: int
    how: str = "by merging those with equal predictors"


@dataclass(frozen=True)
class Groups:
    """The rows at `members` fall into the groups `labels`. `select` rewrites expressions over the groups."""

    members: np.ndarray
    labels: np.ndarray
    chosen: np.ndarray  # a row of each group
    select: RowSelector

    @classmethod
    def of(cls, roots: list[Expr], rows: Dim, members: np.ndarray, name: str) -> Groups:
        """Rows that agree in everything that `roots` read, sorted by look-up to suit the cache."""
        sources = row_sources(roots, rows)
        if all(source.is_data for source in sources):
            labels = _interleaved(_distinct_rows(sources, rows, members))
        else:
            labels = np.arange(len(members))
        chosen = np.zeros(labels.max(initial=-1) + 1, dtype=np.int64)
        chosen[labels] = members
        if len(chosen) == rows.size and not all(source.is_data for source in sources):
            return cls(members, labels, chosen, _AllRows(rows))
        return cls(members, labels, chosen, select_rows(rows, chosen, name))

    @property
    def dim(self) -> Dim:
        return self.select.into

    def refines(self, other: Groups) -> bool:
        """Whether each group lies within one of `other`, which has the same members."""
        if other is self:
            return True
        outer = other.labels[np.searchsorted(self.members, self.chosen)]
        return np.array_equal(outer[self.labels], other.labels)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Sums values, whose first axis is the members, within each group."""
        columns = values.reshape(len(values), -1).T
        sums = [np.bincount(self.labels, column, self.dim.size) for column in columns]
        return np.stack(sums, axis=-1).reshape(self.dim.size, *values.shape[1:])


def select_rows(rows: Dim, chosen: np.ndarray, name: str) -> RowSelector:
    return RowSelector(rows, chosen, Dim(name, np.arange(1, len(chosen) + 1), is_rows=True))


class _AllRows(RowSelector):
    def __init__(self, rows: Dim) -> None:
        super().__init__(rows, np.arange(rows.size), rows)

    def __call__(self, root: Expr) -> Expr:
        return root


def _distinct_rows(sources: list[Expr], rows: Dim, members: np.ndarray) -> np.ndarray:
    labels = np.zeros(len(members), dtype=np.int64)
    for source in sorted(
        sources, key=lambda each: not (isinstance(each, Data) and each.values.dtype.kind == "i")
    ):
        values = np.moveaxis(constant(source), source.dims.index(rows), 0).reshape(rows.size, -1)
        for column in values.T:
            if (count := labels.max(initial=-1) + 1) == len(members):
                return labels
            codes = ranked(column if len(members) == rows.size else column[members])[1]
            labels = codes if count == 1 else ranked(labels * (codes.max() + 1) + codes)[1]
    return labels


def _interleaved(labels: np.ndarray) -> np.ndarray:
    """Interleaves a few runs of groups: consecutive additions to one effect's gradient would stall."""
    run, place = np.divmod(np.arange(count := labels.max(initial=-1) + 1), count // _STREAMS + 1)
    order = np.argsort(place * _STREAMS + run, kind="stable")
    return np.argsort(order, kind="stable")[labels]


def merge_rows(name: str, density: Expr, rows: Dim, weights: Expr | None, predictors: Set[Expr]) -> Collapsed:
    """The weighted sum of `density`. `predictors` are the nodes to leave whole."""
    dims = (rows, *without(density.dims, rows))
    weighted = (
        np.ones(rows.size, dtype=bool) if weights is None else constant(build.include(weights, rows)) != 0
    )
    terms, offset, count = [], 0.0, 0
    for form, chosen in _branches(density, weights or ONE, weighted, rows, predictors):
        members = np.flatnonzero(chosen)
        coefficients = {part: _coefficient(value, part, dims, members) for part, value in form.items()}
        offset += coefficients.pop(None, np.zeros(1)).sum()
        parts = [part for part in coefficients if part is not None]
        for part in parts:
            if rows not in part.dims:
                terms.append(
                    _weighted_sum(f"{name}_total", coefficients[part].sum(axis=0), without(dims, rows), part)
                )
        # Terms that read only the outcome, such as lgamma(y + alpha), have far fewer distinct rows.
        varying = [part for part in parts if rows in part.dims]
        predicted = [part for part in varying if _reads(part, rows, predictors)]
        sizes = [0]
        for family, label in (
            (predicted, "row"),
            ([part for part in varying if part not in predicted], "value"),
        ):
            if family:
                groups = Groups.of(family, rows, members, f"{name}_{label}")
                sizes.append(groups.dim.size)
                over = groups.select.dims(dims)
                for part in family:
                    hint = f"{name}_{'total' if part in predictors else 'weight'}"
                    terms.append(
                        _weighted_sum(hint, groups.sum(coefficients[part]), over, groups.select(part))
                    )
        count += max(sizes)
    return Collapsed(build.add_all([*terms, build.data(f"{name}_constant", (), offset)]), max(count, 1))


def _reads(part: Expr, rows: Dim, predictors: Set[Expr]) -> bool:
    return any(node in predictors and rows in node.dims for node in walk([part]))


def _branches(
    density: Expr, scale: Expr, chosen: np.ndarray, rows: Dim, predictors: Set[Expr]
) -> Iterator[tuple[LinearForm, np.ndarray]]:
    """Linear forms, each with the rows that it holds for.

    Each side of a `where` on data gets its own rows.
    """
    if not chosen.any():
        return
    form: LinearForm = {}
    for part, coefficient in linear_form(density, lambda node: node not in predictors).items():
        if part is not None and part not in predictors and _splits_rows(part, rows):
            condition, *sides = part.children
            holds = constant(condition) != 0
            for side, where in zip(sides, (holds, ~holds), strict=True):
                yield from _branches(side, scale * coefficient, chosen & where, rows, predictors)
        else:
            add_term(form, part, scale * coefficient)
    yield _pair_softplus(form), chosen


def _splits_rows(part: Expr, rows: Dim) -> bool:
    return part.calls("where") and part.children[0].is_data and part.children[0].dims == (rows,)


def _pair_softplus(form: LinearForm) -> LinearForm:
    """softplus(-x) = softplus(x) - x, where that saves a softplus."""
    plain = {operand_of("softplus", part): part for part in form if part is not None}
    for operand, part in plain.items():
        inner = None if operand is None else operand_of("neg", operand)
        if inner is not None and inner in plain and plain[inner] in form:
            coefficient = form.pop(part)
            add_term(form, plain[inner], coefficient)
            add_term(form, inner, -coefficient)
    return form


def _coefficient(value: Expr, part: Expr | None, dims: Dims, members: np.ndarray) -> np.ndarray:
    """Over the members and the other dims; those that `part` lacks are summed, and left with length 1."""
    values = np.broadcast_to(Evaluator()(value, dims)[0], shape_of(dims))[members]
    lacking = tuple(axis for axis, dim in enumerate(dims) if axis and (part is None or dim not in part.dims))
    return values.sum(axis=lacking, keepdims=True)


def _weighted_sum(name: str, weights: np.ndarray, dims: Dims, part: Expr) -> Expr:
    """The sum of `weights * part`. The weights' axes are `dims`, with length 1 for any that `part` lacks."""
    own = tuple(dim for dim in dims if dim in part.dims)
    coefficient = build.data(name, own, np.reshape(weights, shape_of(own)))
    return build.total(coefficient * part, own)
