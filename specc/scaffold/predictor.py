"""Writes the linear predictor and the priors of its coefficients."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from specc.errors import DataError
from specc.scaffold.design import Design, Piece
from specc.scaffold.draft import Draft, Line, Sum, mapping, rounded, rounded_beside, spell_label, spell_name
from specc.scaffold.outcome import Outcome
from specc.scaffold.terms import Atom, Group, Predictors, unbracketed
from specc.scaffold.tree import mistake

# Prior sds, in units of the outcome's spread.
COEFFICIENT, GROUP = 2.5, 2.0
_MOST_EMPTY_CELLS = 10_000


@dataclass
class PredictorWriter:
    draft: Draft
    design: Design
    outcome: Outcome
    summands: list[str] = field(default_factory=list)
    averages: list[str] = field(default_factory=list)  # of the fixed terms, over the rows
    dummies: dict[Atom, tuple[str, str]] = field(default_factory=dict)  # a factor's matrix, and its dim

    def write(self, predictors: Predictors) -> None:
        draft, outcome = self.draft, self.outcome
        is_ordered, has_intercept = outcome.family.outcome == "ordered", () in predictors.terms
        if is_ordered and not has_intercept:
            raise mistake("an ordered outcome's cutpoints are its intercepts", "leave out the `0` or `- 1`")
        first = len(draft.priors)
        self._fixed([piece for piece in self.design.pieces(predictors.terms) if piece.atoms], has_intercept)
        if is_ordered:
            self._cutpoints(first)
        elif has_intercept:
            self._intercept(first)
        for atom, size in predictors.smooths:
            self._smooth(atom, size)
        for group in predictors.groups:
            self._group(group)
        draft.messages += _repeated_intercepts(predictors.groups)
        if not self.summands and not is_ordered:
            raise mistake("the formula has no terms", "write `y ~ 1` for an intercept alone")
        summands = [*self.summands, *(atom.expression for atom in predictors.offsets)] or ["0"]
        outcome.slots["eta"] = eta = draft.fresh(outcome.family.eta)
        by_row = self._each and (summands[1:] or not has_intercept)
        head = self._head(eta, draft.row) if by_row else self._head(eta)
        draft.deterministics.append(Line(head, Sum.of(summands), outcome.family.meaning))

    @property
    def _each(self) -> list[str]:
        """The dim of the categories, if each has its own coefficients."""
        dim = self.outcome.dim
        return [dim] if dim and self.outcome.family.outcome == "category" else []

    def _head(self, name: str, *dims: str, last: Sequence[str] = ()) -> str:
        every = [*dims, *self._each, *last]
        return f"{name}[{', '.join(every)}]" if every else name

    def _prior(self, words: Sequence[str], dims: Sequence[str], dist: str, remark: str) -> str:
        name = self.draft.fresh(*words)
        self.draft.priors.append(Line(self._head(name, *dims), dist, remark))
        return name

    def _around_centre(self) -> str:
        scale = COEFFICIENT * self.outcome.spread
        return f"Normal({rounded_beside(self.outcome.centre, scale)}, {rounded(scale)})"

    def _intercept(self, place: int) -> None:
        """Its prior is set where the data are, as zero may be far from any of them."""
        draft, meaning = self.draft, self.outcome.family.meaning
        name = draft.fresh("Intercept")
        self.summands.insert(0, name)
        if not self.averages:
            draft.priors.insert(place, Line(self._head(name), self._around_centre(), meaning))
            return
        level = draft.fresh("level")
        draft.priors.insert(
            place, Line(self._head(level), self._around_centre(), f"{meaning} at average predictors")
        )
        draft.deterministics.append(Line(self._head(name), Sum.of([level, *self.averages], "-"), "at zero"))

    def _cutpoints(self, place: int) -> None:
        draft, dim, dist = self.draft, self.outcome.dim, "Ordered(Normal(0, 3))"
        self.outcome.slots["cuts"] = cuts = draft.fresh("cuts")
        if not self.averages:
            draft.priors.insert(place, Line(f"{cuts}[{dim}]", dist, "cutpoints"))
            return
        level = draft.fresh("level")
        draft.priors.insert(place, Line(f"{level}[{dim}]", dist, "the cutpoints at average predictors"))
        draft.deterministics.append(Line(f"{cuts}[{dim}]", Sum.of([level, *self.averages]), "at zero"))

    def _fixed(self, pieces: Sequence[Piece], has_intercept: bool) -> None:
        # With no intercept, the coefficients have to reach the outcome's level too.
        spread = math.hypot(self.outcome.spread, 0 if has_intercept else self.outcome.centre)
        for piece, unit in zip(pieces, self.design.units(pieces), strict=True):
            dist = f"Normal(0, {rounded(COEFFICIENT * spread / unit)})"
            if not piece.factors:
                self._slope(piece, dist)
            elif len(piece.factors) == 1 and not piece.full:
                self._contrasts(piece, dist)
            elif len(piece.atoms) == 1:
                self._levels(piece, self._around_centre() if len(pieces) == 1 else dist)
            else:
                self._cells(piece, dist)

    def _slope(self, piece: Piece, dist: str) -> None:
        values = self.design.values(piece)
        if not np.ptp(values):
            self.draft.messages.append(f"`{piece.label}` is the same in every row")
        extent = f"{piece.label} runs from {values.min():.4g} to {values.max():.4g}"
        name = self._prior(["b", piece.label.replace("standardize(", "z(")], [], dist, extent)
        self.summands.append(f"{name} * {piece.slope}")
        if abs(values.mean()) > 1e-9 * values.std():
            x = piece.slope if piece.atoms[1:] else unbracketed(piece.atoms[0])
            self.averages.append(f"{name} * mean({x})")

    def _contrasts(self, piece: Piece, dist: str) -> None:
        (atom,), draft = piece.factors, self.draft
        base = self.design.factor(atom.columns[0]).labels[self.design.base(atom)]
        if atom not in self.dummies:
            self.dummies[atom] = matrix, dim = (
                draft.fresh("X", *atom.columns),
                draft.fresh(*atom.columns, "term"),
            )
            draft.columns.append(
                Line(f"{matrix}[{dim}]", f"dummies({atom.expression}, base={spell_label(base)})")
            )
        matrix, dim = self.dummies[atom]
        if piece.numbers:
            product = draft.fresh("X", piece.label)
            draft.columns.append(Line(f"{product}[{dim}]", f"{matrix} * {piece.slope}"))
            matrix = product
        what = "differences in slope" if piece.numbers else "differences"
        self._product(
            matrix, self._prior(["b", piece.label], [dim], dist, f"{what} from {atom.column} = {base}")
        )

    def _levels(self, piece: Piece, dist: str) -> None:
        column = piece.atoms[0].expression
        name = self._prior(["b", piece.label], [column], dist, f"one for each {piece.label}")
        self.summands.append(f"{name}[{column}]")

    def _cells(self, piece: Piece, dist: str) -> None:
        if columns := self.design.columns(piece):
            matrix, dim = self.draft.fresh("X", piece.label), self.draft.fresh(piece.label, "term")
            self.draft.columns.append(Line(f"{matrix}[{dim}]", mapping(columns)))
            self._product(matrix, self._prior(["b", piece.label], [dim], dist, piece.label))

    def _product(self, matrix: str, coefficients: str) -> None:
        self.summands.append(f"{matrix} @ {coefficients}")
        self.averages.append(f"mean({matrix}, {self.draft.row}) @ {coefficients}")

    def _smooth(self, atom: Atom, size: int) -> None:
        x, dist = unbracketed(atom), f"HalfNormal({rounded(GROUP * self.outcome.spread)})"
        scale = self._prior(["sd_s", x], [], dist, f"the size of the curve in {x}")
        rows = [self.draft.row] if self._each else []
        spline = f"Spline({x}, {scale}, k={size})"
        self.summands.append(self._prior(["s", x], rows, spline, "a larger k allows more wiggles"))

    def _group(self, group: Group) -> None:
        by, pieces = self._grouping(group.by), self.design.pieces(group.terms)
        spread, columns, scales = GROUP * self.outcome.spread, dict[str, str](), []
        for piece, unit in zip(pieces, self.design.units(pieces), strict=True):
            found = self.design.columns(piece)
            columns |= found
            scales += [rounded(spread / (unit if piece.numbers else 2 * unit))] * len(found)
        title, dims = ":".join(by), list(map(spell_name, by))
        if len(columns) > 1:
            self._group_vectors(title, dims, columns, scales, group.correlated)
            return
        ((label, value),) = columns.items()
        words, what = ([title], "intercept") if value == "1" else ([title, label], f"slope of {label}")
        scale = self._prior(
            ["sd", *words], [], f"HalfNormal({scales[0]})", f"how the {what} varies by {title}"
        )
        effect = self._prior(["u", *words], dims, f"Normal(0, {scale})", "")
        self.summands.append(f"{effect}[{', '.join(dims)}]" + (f" * {value}" if value != "1" else ""))

    def _group_vectors(
        self, title: str, dims: list[str], columns: dict[str, str], scales: list[str], correlated: bool
    ) -> None:
        draft = self.draft
        matrix, term, scale, effect = (
            draft.fresh(*words) for words in (["Z", title], [title, "effect"], ["sd", title], ["u", title])
        )
        draft.columns.append(Line(f"{matrix}[{term}]", mapping(columns), f"what varies by {title}"))
        draft.priors.append(
            Line(
                self._head(scale, last=[term]),
                f"HalfNormal([{', '.join(scales)}])",
                f"how each effect varies by {title}",
            )
        )
        dist = f"Normal(0, {scale})"
        if correlated:
            corr = draft.fresh("cor", title)
            draft.priors.append(
                Line(f"{corr}[{term}, {term}]", "LKJ(2)", "mildly against strong correlations")
            )
            dist = f"MvNormal(0, sigma={scale}, corr={corr})"
        draft.priors.append(Line(self._head(effect, *dims, last=[term]), dist))
        self.summands.append(f"sum({matrix} * {effect}[{', '.join(dims)}], {term})")

    def _grouping(self, by: Sequence[str]) -> Sequence[str]:
        """The columns that tell the groups apart: of `school:pupil` just `pupil`, if no two share a label."""
        factors = [self.design.factor(name) for name in by]
        sizes = [len(factor.labels) for factor in factors]
        groups = len(set(zip(*(factor.codes.tolist() for factor in factors), strict=True)))
        if groups in sizes:
            return [by[sizes.index(groups)]]
        if math.prod(sizes) > 10 * groups + _MOST_EMPTY_CELLS:
            message = (
                f"`{':'.join(by)}` has {math.prod(sizes):,} combinations, of which only {groups:,} occur"
            )
            raise DataError(message, self.design.sample.table.origin, "add a column that names each group")
        return by


def _repeated_intercepts(groups: Sequence[Group]) -> list[str]:
    counts = Counter(":".join(group.by) for group in groups if () in group.terms)
    advice = "which the data cannot tell apart; `(0 + x | g)` has none"
    return [f"`{by}` gets {count} intercepts, {advice}" for by, count in counts.items() if count > 1]
