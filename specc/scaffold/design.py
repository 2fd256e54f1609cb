"""From terms to the columns of the design matrix, with treatment contrasts as in R and Bambi."""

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
from specc.scaffold.tree import formula_error

_MOST_COLUMNS = 1000
_MOST_FACTORS = 6
_VIF_ROWS = 20_000
_INDICATOR_SD = 0.5


@dataclass(frozen=True)
class Block:
    """Columns of the design matrix: a product of atoms. Factors omit their base label, unless in `full`."""

    atoms: Term
    factors: Term
    full: frozenset[Atom] = frozenset()

    @property
    def numbers(self) -> Term:
        return tuple(atom for atom in self.atoms if atom not in self.factors and atom.kind != "basis")

    @property
    def bases(self) -> Term:
        return tuple(atom for atom in self.atoms if atom.kind == "basis")

    @property
    def latent(self) -> Term:
        return tuple(atom for atom in self.atoms if atom.inner)

    @property
    def label(self) -> str:
        return ":".join(map(_title, self.atoms)) or "Intercept"

    @property
    def slope(self) -> str:
        return " * ".join(atom.expression for atom in self.numbers)


class Design:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.is_factor, self.factor = cache(sample.is_factor), cache(sample.factor)
        self._numbers, self._is_logical = cache(sample.numbers), cache(sample.is_logical)
        self._basis, self.inflation = cache(sample.basis), cache(self._inflation)

    def blocks(self, terms: Sequence[Term]) -> list[Block]:
        """Each term adds what the earlier ones do not span: `a:b` after `a` is `b` within each `a`."""
        spanned: set[frozenset[Atom]] = set()
        blocks = []
        for term in sorted(terms, key=len):
            factors = tuple(atom for atom in term if self.is_factor(atom) or self._is_logical(atom))
            if len(factors) > _MOST_FACTORS:
                help = "write `(1 | a:b)` for their cells"
                raise formula_error(f"a term crosses more than {_MOST_FACTORS} factors", help)
            numbers = frozenset(term) - set(factors)
            subsets = (each for n in range(len(factors) + 1) for each in combinations(factors, n))
            new = [atoms for atoms in map(numbers.union, subsets) if atoms not in spanned]
            spanned.update(new)
            for atoms, full in _full_codings(new, factors):
                codings = (self._codings(atom, atom in full) for atom in term if atom in atoms)
                for kept in product(*codings):
                    labelled = tuple(filter(self.is_factor, kept))
                    blocks.append(Block(kept, labelled, full.intersection(labelled)))
        return blocks

    def _codings(self, atom: Atom, is_full: bool) -> list[Atom]:
        """A logical is a factor, as in R. It is its own contrast, and its negation completes it."""
        is_negated = is_full and self._is_logical(atom)
        return [Atom(f"(not {atom.expression})", atom.columns), atom] if is_negated else [atom]

    def base(self, atom: Atom) -> int:
        factor, name = self.factor(atom.columns[0]), atom.columns[0]
        if not 2 <= len(factor.labels) <= _MOST_COLUMNS:
            few = len(factor.labels) < 2
            help = "leave it out" if few else f"give it a group effect: `(1 | {atom.expression})`"
            message = f"`{name}` has {'just one label' if few else f'over {_MOST_COLUMNS:,} labels'}"
            raise DataError(message, self.sample.table.place(name), help)
        return 0 if atom.base is None else factor.place(atom.base, name)

    def cells(self, block: Block) -> dict[tuple[int, ...], dict[Atom, str]]:
        """The codes and the labels of each combination of its factors that has a column, observed or not."""
        labels = {atom: self.factor(atom.columns[0]).labels for atom in block.factors}
        bases = {atom: -1 if atom in block.full else self.base(atom) for atom in labels}
        if math.prod(map(len, labels.values())) > _MOST_COLUMNS:
            help = f"give its cells a group effect: `(1 | {':'.join(a.expression for a in labels)})`"
            raise formula_error(f"`{block.label}` has over {_MOST_COLUMNS:,} cells", help)
        codes = ([code for code in range(len(labels[atom])) if code != bases[atom]] for atom in labels)
        return {
            cell: {atom: labels[atom][code] for atom, code in zip(labels, cell, strict=True)}
            for cell in product(*codes)
        }

    def columns(self, block: Block) -> dict[str, str]:
        """The label and the expression of each column."""
        return dict(_column(block, labels) for labels in self.cells(block).values())

    def values(self, block: Block) -> np.ndarray:
        """The product of the block's numeric atoms."""
        return math.prod(map(self._numbers, block.numbers), start=np.ones(self.sample.table.size))

    def basis(self, block: Block) -> np.ndarray:
        """The products of the columns of the block's bases; with none, a column of ones."""
        matrix = np.ones((self.sample.table.size, 1))
        for columns in map(self._basis, block.bases):
            if matrix.shape[1] * columns.shape[1] > _MOST_COLUMNS:
                raise formula_error(f"`{block.label}` has over {_MOST_COLUMNS:,} columns", "write `t2(x, z)`")
            matrix = (matrix[:, :, None] * columns[:, None]).reshape(len(matrix), -1)
        return matrix

    def residual_sds(self, blocks: Sequence[Block]) -> list[float]:
        """Each block's residual sd given the other columns, by which its coefficients' prior is scaled.

        `year` and `year^2` are nearly collinear, for example, so both need large coefficients.
        """
        plain = [block for block in blocks if block.numbers and block.numbers == block.atoms]
        inflation = dict(zip(plain, self.inflation(tuple(plain)), strict=True))
        sds = []
        for block in blocks:
            own = _sd(self.values(block)) if block.numbers else _INDICATOR_SD
            if block.bases:
                own = float(np.median((self.values(block)[:, None] * self.basis(block)).std(axis=0))) or 1.0
            wider = (other for other in blocks if set(block.atoms) < set(other.atoms))
            partners = {atom for other in wider for atom in other.numbers} - set(block.atoms)
            off_centre = math.prod(_rms_over_sd(self._numbers(atom)) for atom in partners)
            sds.append(own / inflation.get(block, off_centre))
        return sds

    def _inflation(self, blocks: tuple[Block, ...]) -> list[float]:
        """The square root of each column's variance inflation factor."""
        if not blocks:
            return []
        step = 1 + self.sample.table.size // _VIF_ROWS
        matrix = np.column_stack([self.values(block)[::step].copy() for block in blocks])
        matrix -= matrix.mean(axis=0)
        matrix /= np.where(matrix.any(axis=0), np.linalg.norm(matrix, axis=0), 1)
        triangle = np.asarray(np.linalg.qr(matrix, mode="r"))  # has the same singular values, in fewer rows
        return np.linalg.norm(np.linalg.pinv(triangle, rcond=1e-9), axis=1).clip(1).tolist()


def _full_codings(
    sets: list[frozenset[Atom]], factors: Term
) -> list[tuple[frozenset[Atom], frozenset[Atom]]]:
    """Merges a constant and a factor's contrasts into the factor's full set of indicators."""
    coded = [(atoms, frozenset[Atom]()) for atoms in sets]
    for factor in factors:
        for atoms, full in list(coded):
            if factor in atoms and (smaller := (atoms - {factor}, full)) in coded:
                coded[coded.index((atoms, full))] = (atoms, full | {factor})
                coded.remove(smaller)
    return coded


def _title(atom: Atom) -> str:
    return atom.column or atom.title or unbracketed(atom)


def _column(block: Block, labels: dict[Atom, str]) -> tuple[str, str]:
    names = [f"{a.column}={labels[a]}" if a in labels else _title(a) for a in block.atoms]
    parts = [
        f"({a.expression} == {spell_label(labels[a])})" if a in labels else a.expression for a in block.atoms
    ]
    return ":".join(names) or "Intercept", " * ".join(parts) or "1"


def _sd(values: np.ndarray) -> float:
    return float(values.std() if np.ptp(values) else abs(values[0])) or 1.0


def _rms_over_sd(values: np.ndarray) -> float:
    """How far a column lies from zero, where the main effects of its interactions are defined."""
    return math.hypot(1, values.mean() / _sd(values))
