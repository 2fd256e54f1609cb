"""The rows that the spec will use, and the values of a formula's atoms in them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from specc.data import Table, distinct_labels, positions, read_table
from specc.data.labels import TRUTHS
from specc.data.times import parse_stamp
from specc.errors import DataError, Span, SpeccError, SpecError, did_you_mean, listing
from specc.evaluate.expressions import constant
from specc.lower import Lowered, lower
from specc.scaffold.terms import Atom
from specc.scaffold.tree import PLACE, formula_error
from specc.spec import Spec, read_spec

KEYS = ("where", "sheet", "header", "delimiter", "encoding", "decimal", "na", "case", "dates")
_UNNAMED = re.compile(r"column_1|Unnamed: 0|\.\.\.1|row\.?names")  # as specc, pandas and R call such a column
_ROW_NUMBERS = ("X", "V1", "index")  # likewise, but these may also name a predictor
_LARGEST = 1e150  # its square is still finite
_MOST_STEPS = 100
_LIKE_A_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Factor:
    """A column of labels. `codes` are indices into `labels`, or -1 where a cell is empty."""

    labels: list[str]
    codes: np.ndarray
    is_ordered: bool  # by a categorical in the source

    def place(self, label: str, column: str) -> int:
        if (place := int(positions([label], self.labels)[0])) < 0:
            help = did_you_mean(label, self.labels) or f"its labels are {listing(self.labels)}"
            raise formula_error(f"`{column}` has no label `{label}`", help)
        return place


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    table: Table
    others: Mapping[str, Table] = field(default_factory=dict)  # which brms takes as `data2`

    def other(self, name: str) -> Table:
        if name not in self.others:
            raise formula_error(f"there is no table `{name}`", f"pass it with `--data2 {name}=FILE`")
        return self.others[name]

    def is_text(self, column: str) -> bool:
        """Whether it holds labels. A column of numbers with a few stray words is an error."""
        if self.table.holds_numbers(column):
            return False
        cells = set(self.table.text(column))
        if sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in cells) > max(len(cells) / 2, 5):
            self.table.numbers(column)
        return True

    def holds_dates(self, column: str) -> bool:
        """Whether it holds days or time stamps. Periods such as months are labels."""
        if self.table.holds_numbers(column) or self.table.is_factor(column):
            return False
        with suppress(DataError):
            known = self.table.text(column) != "NA"
            labels = (self.table if known.all() else self.table.select(known)).labels(column).distinct
            return bool(labels) and all(map(parse_stamp, labels))
        return False

    def is_factor(self, atom: Atom) -> bool:
        name = atom.column
        return atom.as_factor or (name is not None and (self.table.is_factor(name) or self.is_text(name)))

    def is_logical(self, atom: Atom) -> bool:
        """Whether it is a comparison, or a column of TRUE and FALSE."""
        if atom.column is None or self.is_factor(atom):
            return atom.is_comparison
        is_binary = np.isin(self.table.numbers(atom.column), (0, 1)).all()
        return bool(is_binary) and self.table.select([0]).text(atom.column)[0].lower() in TRUTHS

    def counts_rows(self, column: str) -> bool:
        """Whether it runs 1, 2, 3 or 0, 1, 2 down the table."""
        numbers = self.table.numbers(column) if self.table.holds_numbers(column) else np.empty(0)
        return len(numbers) > 2 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())

    def row_names(self) -> list[str]:
        """The columns in which R or pandas saved the rows' names or numbers."""
        first, table = self.table.names[0], self.table
        is_index = _UNNAMED.fullmatch(first) or (first in _ROW_NUMBERS and self.counts_rows(first))
        return [first] * bool(is_index) + [name for name in table.names[1:] if name == "__index_level_0__"]

    def factor(self, column: str) -> Factor:
        cells = self.table.labels(column)
        labels = distinct_labels(cells)
        return Factor(list(map(str, labels)), positions(cells, labels), cells.ranks is not None)

    def complete(self, columns: Iterable[str]) -> Sample:
        """Without the rows in which any of those columns is empty."""
        table, kept = self.table, np.ones(self.table.size, dtype=bool)
        for name in columns:
            kept &= table.labels(name).codes >= 0 if self.is_text(name) else ~np.isnan(table.numbers(name))
        return self if kept.all() else replace(self, table=table.select(kept))

    def numbers(self, atom: Atom) -> np.ndarray:
        values = self._computed(atom)
        if (huge := abs(values) > _LARGEST).any():
            message = f"`{atom.column or atom.expression}` is {values[huge][0]:g}, too large for a prior"
            raise DataError(message, self.table.place(atom.column, huge), "correct the value")
        return values

    def _computed(self, atom: Atom) -> np.ndarray:
        """Computed by the compiler itself, so that they are what the spec will see."""
        if atom.column is not None:
            return self.table.numbers(atom.column)
        if atom.inner:
            return self._stand_in(atom.kind, atom.inner[0])
        return np.broadcast_to(self._probe(atom), self.table.size).astype(np.float64)

    def basis(self, atom: Atom) -> np.ndarray:
        return self._probe(atom)

    def _probe(self, atom: Atom) -> np.ndarray:
        name = "v" * (1 + max(map(len, self.table.names)))
        table: dict[str, Any] = {"dim": f"{name}_"}
        entry = {name: f"0 + {atom.expression}"}
        if atom.kind == "basis":
            table["columns"] = {f"{name}x[{name}k]": [atom.expression]}
            entry = {f"{name}[{name}_, {name}k]": f"0 + {name}x"}
        with relocating_errors(f"{PLACE}, at `{atom.expression}`"):
            probe = self.lowered({"data": {self.name: table}, "deterministics": entry})
        return constant(probe.model.variables()[name])

    def _stand_in(self, kind: str, x: Atom) -> np.ndarray:
        """Numbers on the scale of a variable that is not known."""
        if kind == "mo":
            return positions(self.table.labels(x.columns[0]), self.steps(x)).astype(np.float64)
        values = self.table.numbers(x.columns[0])
        known = values[~np.isnan(values)]
        return np.where(np.isnan(values), known.mean() if known.size else 0, values)

    def steps(self, atom: Atom) -> list[str]:
        """The labels of a monotonic predictor from the lowest. Whole numbers that no row has count too."""
        name, factor = atom.columns[0], self.factor(atom.columns[0])
        labels, place = factor.labels, self.table.place(name)
        if self.is_text(name) and not factor.is_ordered:
            help = "give whole numbers, or an ordered categorical"
            raise DataError(f"`mo()` does not know the order of the labels of `{name}`", place, help)
        if not factor.is_ordered and not atom.as_factor:
            values = self.table.numbers(name)
            if (values % 1).any() or np.ptp(values) > _MOST_STEPS:
                message = f"`mo()` takes whole numbers that span at most {_MOST_STEPS} steps"
                raise DataError(message, place, f"write `s({atom.expression})`")
            labels = list(map(str, range(int(values.min()), int(values.max()) + 1)))
        if len(labels) < 3:
            raise DataError(f"`mo()` needs three values of `{name}`", place, "use the column itself")
        return labels

    def lowered(self, spec: Mapping[str, Any] | Spec, others: Mapping[str, Table] = {}) -> Lowered:
        spec, tables = spec if isinstance(spec, Spec) else read_spec(spec), {self.name: self.table, **others}
        listed = {
            name: read_table(entry, ".", None) for name, entry in spec.tables.items() if name not in tables
        }
        return lower(spec, tables | listed)


def read_sample(name: str, data: Any, keys: Mapping[str, Any]) -> Sample:
    """The whole table, before `where`."""
    if unknown := [key for key in keys if key not in KEYS]:
        help = did_you_mean(str(unknown[0]), KEYS) or f"it takes {listing(KEYS, len(KEYS))}"
        raise SpecError(f"`init` has no table key `{unknown[0]}`", help=help)
    with relocating_errors("the table's keys"):
        entry = read_spec({"data": {name: {"dim": "row", **keys}}}).tables[name]
    return Sample(name, read_table(entry, ".", data))


def apply_where(sample: Sample, where: str | None) -> Sample:
    if where is None:
        return sample
    with relocating_errors("the table's `where`"):
        probe = sample.lowered({"data": {sample.name: {"where": where}}})
    return replace(sample, table=sample.table.select(probe.rows[sample.name].kept))


def columns_with_na(sample: Sample, columns: Sequence[str]) -> list[str]:
    """The columns in which some cell is `NA`."""
    table = sample.table
    incomplete = (
        name for name in columns if not table.holds_numbers(name) or np.isnan(table.numbers(name)).any()
    )
    return [name for name in incomplete if "NA" in table.text(name)]


@contextmanager
def relocating_errors(place: str) -> Iterator[None]:
    """Points errors at what the user typed, and not into a spec that they have never seen."""
    try:
        yield
    except SpeccError as error:
        raise type(error).of(replace(p, place=_relocated(p.place, place)) for p in error.problems) from None


def _relocated(old: Span | str | None, new: str) -> str | None:
    return new if isinstance(old, Span) else old and re.sub(r" \(from [^()]+\)$", "", old)
