"""From terms to the columns that get a coefficient each, coded as in R and Bambi."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from specc.errors import DataError
from specc.scaffold.draft import spell_label
from specc.scaffold.sample import Sample
from specc.scaffold.terms import Atom, Term, unbracketed
from specc.scaffold.tree import mistake

_MOST_COLUMNS = 1000
_MOST_FACTORS = 6
_ROWS_TO_MEASURE = 20_000
_INDICATOR_SD = 0.5


@dataclass(frozen=True)
class Piece:
    """A product of atoms. Its factors leave out their base label, except those that are `full`."""

    atoms: Term
    factors: Term
    full: frozenset[Atom] = frozenset()

    @property
    def numbers(self) -> Term:
        return tuple(atom for atom in self.atoms if atom not in self.factors)

    @property
    def label(self) -> str:
        return ":".join(atom.column or unbracketed(atom) for atom in self.atoms) or "Intercept"

    @property
    def slope(self) -> str:
        return " * ".join(atom.expression for atom in self.numbers)


class Design:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.is_factor, self.factor = cache(sample.is_factor), cache(sample.factor)
        self._numbers = cache(sample.numbers)

    def pieces(self, terms: Sequence[Term]) -> list[Piece]:
        """Each term adds what those before it do not span: `a:b` after `a` is `b` within each `a`."""
        spanned: set[frozenset[Atom]] = set()
        pieces = []
        for term in sorted(terms, key=len):
            factors = tuple(filter(self.is_factor, term))
            if len(factors) > _MOST_FACTORS:
                raise mistake(
                    f"a term crosses over {_MOST_FACTORS} factors", "write `(1 | a:b)` for their cells"
                )
            numbers = frozenset(term) - set(factors)
            subsets = (
                numbers.union(each) for n in range(len(factors) + 1) for each in combinations(factors, n)
            )
            new = [each for each in subsets if each not in spanned]
            spanned.update(new)
            for atoms, full in _merged(new, factors):
                kept = tuple(atom for atom in term if atom in atoms)
                pieces.append(Piece(kept, tuple(atom for atom in factors if atom in atoms), full))
        return pieces

    def base(self, atom: Atom) -> int:
        factor, name = self.factor(atom.columns[0]), atom.columns[0]
        if not 2 <= len(factor.labels) <= _MOST_COLUMNS:
            few = len(factor.labels) < 2
            help = "leave it out" if few else f"give it a group effect: `(1 | {atom.expression})`"
            message = f"`{name}` has {'just one label' if few else f'over {_MOST_COLUMNS:,} labels'}"
            raise DataError(message, self.sample.table.place(name), help)
        return 0 if atom.base is None else factor.place(atom.base, name)

    def columns(self, piece: Piece) -> dict[str, str]:
        """The label and the expression of each column, less the cells that no row is in."""
        factors = {atom: self.factor(atom.columns[0]) for atom in piece.factors}
        bases = [-1 if atom in piece.full else self.base(atom) for atom in factors]
        if math.prod(len(factor.labels) for factor in factors.values()) > _MOST_COLUMNS:
            help = f"give its cells a group effect: `(1 | {':'.join(a.expression for a in factors)})`"
            raise mistake(f"`{piece.label}` has over {_MOST_COLUMNS:,} cells", help)
        sizes, codes = [len(f.labels) for f in factors.values()], [f.codes for f in factors.values()]
        filled = np.zeros(sizes, dtype=bool)
        filled[tuple(codes)] = True
        columns = {}
        for cell in product(*map(range, sizes)):
            if filled[cell] and all(place != base for place, base in zip(cell, bases, strict=True)):
                labels = {a: factors[a].labels[place] for a, place in zip(factors, cell, strict=True)}
                name, expression = _column(piece, labels)
                columns[name] = expression
        return columns

    def values(self, piece: Piece) -> np.ndarray:
        """The product of its numbers."""
        return math.prod(map(self._numbers, piece.numbers), start=np.ones(self.sample.table.size))

    def units(self, pieces: Sequence[Piece]) -> list[float]:
        """For each piece, the change in it by which its coefficient's prior is scaled.

        That is its sd given the other columns: beside `year^2`, `year` hardly varies on its own, so both
        need large coefficients.
        """
        plain = [piece for piece in pieces if piece.numbers and not piece.factors]
        inflation = dict(zip(plain, self._inflation(plain), strict=True))
        units = []
        for piece in pieces:
            own = _size(self.values(piece)) if piece.numbers else _INDICATOR_SD
            wider = (other for other in pieces if set(piece.atoms) < set(other.atoms))
            partners = {atom for other in wider for atom in other.numbers} - set(piece.atoms)
            remote = math.prod(_remoteness(self._numbers(atom)) for atom in partners)
            units.append(own / inflation.get(piece, remote))
        return units

    def _inflation(self, pieces: Sequence[Piece]) -> list[float]:
        """The square root of each column's variance inflation factor."""
        if not pieces:
            return []
        step = 1 + self.sample.table.size // _ROWS_TO_MEASURE
        matrix = np.column_stack([self.values(piece)[::step].copy() for piece in pieces])
        matrix -= matrix.mean(axis=0)
        matrix /= np.where(matrix.any(axis=0), np.linalg.norm(matrix, axis=0), 1)
        return np.linalg.norm(np.linalg.pinv(matrix, rcond=1e-9), axis=1).clip(1).tolist()


def _merged(sets: list[frozenset[Atom]], factors: Term) -> list[tuple[frozenset[Atom], frozenset[Atom]]]:
    """A constant and a factor's contrasts together are all of that factor's indicators."""
    coded = [(atoms, frozenset[Atom]()) for atoms in sets]
    for factor in factors:
        for atoms, full in list(coded):
            if factor in atoms and (smaller := (atoms - {factor}, full)) in coded:
                coded[coded.index((atoms, full))] = (atoms, full | {factor})
                coded.remove(smaller)
    return coded


def _column(piece: Piece, labels: dict[Atom, str]) -> tuple[str, str]:
    names = [f"{a.column}={labels[a]}" if a in labels else a.column or unbracketed(a) for a in piece.atoms]
    parts = [
        f"({a.expression} == {spell_label(labels[a])})" if a in labels else a.expression for a in piece.atoms
    ]
    return ":".join(names) or "Intercept", " * ".join(parts) or "1"


def _size(values: np.ndarray) -> float:
    return float(values.std() if np.ptp(values) else abs(values[0])) or 1.0


def _remoteness(values: np.ndarray) -> float:
    """How many of its sds a column lies from zero, where the terms that it is crossed with are measured."""
    return math.hypot(1, values.mean() / _size(values))
