"""Lazy columns: cells are fetched, and parsed as numbers or as labels, on first use.

Their methods raise `BadCells`, with rows counted within the column.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from specc.data.cells import (
    NOT_A_NUMBER,
    BadCells,
    Conventions,
    mask_na_codes,
    normalise,
    refuse_rounded,
    starts_with_date,
    to_labels,
    to_numbers,
)
from specc.data.dates import is_midnight, iso_label
from specc.data.labels import Labels, fitted_positions, spell_number
from specc.errors import DataError

Content = Labels | NDArray[Any]  # cells as text, or an array of integers or floats


@dataclass(eq=False)
class Cells:
    """All the cells of a source's column, shared by every selection of its rows."""

    size: int
    fetch: Callable[[], Content]
    fast_numbers: Callable[[], NDArray[np.float64] | None] | None = None  # skips the text, if it can
    needs_text: bool = True  # if not, saving the numbers is enough

    @cached_property
    def content(self) -> Content:
        return self.fetch()


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """Some rows of a column of one file or frame; all of them if `rows` is None."""

    cells: Cells
    conventions: Conventions
    rows: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return self.cells.size if self.rows is None else len(self.rows)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return self._numbers(self._numbers_or_content())

    @cached_property
    def holds_numbers(self) -> bool:
        if "numbers" not in vars(self):
            content = self._numbers_or_content()
            if isinstance(content, Labels) and starts_with_date(content, self.conventions):
                return False
            try:
                vars(self)["numbers"] = self._numbers(content)
            except BadCells:
                return False
        return True

    def _numbers(self, content: Content) -> NDArray[np.float64]:
        numbers = to_numbers(content, self.conventions) if isinstance(content, Labels) else content
        if numbers.dtype == np.float32 and self.conventions.normalise:
            from specc.data.buffers import shortest_decimals

            numbers = shortest_decimals(numbers)
        numbers = mask_na_codes(numbers.astype(np.float64, copy=False), self.conventions).view()
        numbers.flags.writeable = False
        return numbers

    @cached_property
    def labels(self) -> Labels:
        return to_labels(self.text(), self.conventions)

    @property
    def is_factor(self) -> bool:
        is_delimited = self.cells.fast_numbers is not None  # whose text is slow to fetch, and has no types
        return not is_delimited and isinstance(self.cells.content, Labels) and self.cells.content.is_factor

    def text(self) -> Labels:
        """The cells as typed."""
        self.cells.needs_text = True
        content = self._selected(self.cells.content)
        return content if isinstance(content, Labels) else Labels.of_numbers(content)

    def take(self, rows: NDArray[np.intp]) -> Column:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def stored(self) -> tuple[Content, Conventions]:
        """What to save, so that the column reads the same when it is loaded."""
        content = self._selected(self.cells.content) if self.cells.needs_text else self._numbers_or_content()
        return content, self.conventions

    def _numbers_or_content(self) -> Content:
        numbers = self.cells.fast_numbers() if self.cells.fast_numbers else None
        return self._selected(self.cells.content if numbers is None else numbers)

    def _selected(self, content: Content) -> Content:
        if self.rows is None:
            return content
        return content.take(self.rows) if isinstance(content, Labels) else content[self.rows]


@dataclass(frozen=True, eq=False)
class JoinedColumn:
    """Rows of two columns, each parsed by its own conventions. `order` indexes their concatenation."""

    first: Column
    second: Column
    order: NDArray[np.intp]

    @classmethod
    def of(cls, first: Column, second: Column) -> JoinedColumn:
        """New rows below a column saved by release 0.1 are not normalised either, so that they match it."""
        if isinstance(second, SourceColumn) and not first.conventions.normalise:
            second = replace(second, conventions=replace(second.conventions, normalise=False))
        return cls(first, second, np.arange(len(first) + len(second)))

    @property
    def conventions(self) -> Conventions:
        return self.first.conventions

    @property
    def is_factor(self) -> bool:
        return self.first.is_factor

    @property
    def holds_numbers(self) -> bool:
        return self.first.holds_numbers and self.second.holds_numbers

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return np.concatenate(self._each(lambda part: part.numbers))[self.order]

    @cached_property
    def labels(self) -> Labels:
        first, second = self._each(lambda part: part.labels)
        try:
            refuse_rounded(second)  # also below a column saved by release 0.1
            places = fitted_positions(
                second.distinct, first.distinct, keep_case=self.conventions.case == "keep"
            )
        except DataError as error:
            raise BadCells(error.problems[0].message, str(error.problems[0].help)) from None
        except BadCells as bad:
            raise BadCells(bad.message, bad.help) from None
        found = zip(second.distinct, places, strict=True)
        matched = second.respell(first.distinct[at] if at >= 0 else own for own, at in found)
        return first.concat(matched).take(self.order)

    def text(self) -> Labels:
        first, second = self._each(lambda part: part.text())
        return first.concat(second).take(self.order)

    def take(self, rows: NDArray[np.intp]) -> Column:
        picks = self.order[rows]
        later = picks >= len(self.first)
        order = np.argsort(np.argsort(later, kind="stable"))
        return JoinedColumn(
            self.first.take(picks[~later]), self.second.take(picks[later] - len(self.first)), order
        )

    def stored(self) -> tuple[Content, Conventions]:
        (_, first), (_, second) = self._each(lambda part: part.stored())
        if first == second:
            return self.text(), first
        try:
            return self.labels if "labels" in vars(self) else self.numbers, Conventions.literal()
        except BadCells:
            return self.labels, Conventions.literal()

    def _each(self, read: Callable[[Column], Any]) -> list[Any]:
        results = []
        for part, offset in ((self.first, 0), (self.second, len(self.first))):
            try:
                results.append(read(part))
            except BadCells as bad:
                rows = None if bad.rows is None else np.flatnonzero(np.isin(self.order, bad.rows + offset))
                raise BadCells(bad.message, bad.help, rows) from None
        return results


Column = SourceColumn | JoinedColumn


def lazy_column(size: int, fetch: Callable[[], Content], conventions: Conventions) -> Column:
    return SourceColumn(Cells(size, fetch), conventions)


def column_of(values: Any, conventions: Conventions, is_typed: bool = True) -> Column:
    """From `Labels`, an array, or a list of Python values; later changes to `values` do not affect it.

    `is_typed` says that the source tells strings from numbers on purpose.
    """
    if isinstance(values, Labels):
        return lazy_column(len(values), partial(values.take, slice(None)), conventions)
    is_masked = hasattr(values, "compressed")  # naming `np.ma` would import it
    if is_masked or not hasattr(values, "__array__"):
        copy: Any = values.tolist() if hasattr(values, "tolist") else list(values)
    else:
        copy = np.array(values)
    return lazy_column(len(copy), partial(_content, copy, conventions.decimal, is_typed), conventions)


def cell_text(value: Any, decimal: str | None = None) -> str:
    """The text of a cell that holds a Python value."""
    if isinstance(value, str):
        return normalise(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return spell_number(value).replace(".", decimal or ".")  # type: ignore[arg-type]
    if isinstance(value, date | time):
        return iso_label(value) if value == value else ""  # NaT is a date too
    if value is None or str(value) in ("<NA>", "NaT"):
        return ""
    if isinstance(value, list | tuple | dict | set | np.ndarray):
        raise BadCells.nested()
    return str(value)


def dictionary_labels(codes: NDArray[Any], values: Iterable[Any], decimal: str | None = None) -> Labels:
    """Text from a dictionary-encoded column: each row's index in `values`, or -1."""
    return _decoded(codes, _cell_texts(list(values), decimal))


def categorical_labels(
    codes: NDArray[Any], values: Iterable[Any], ordered: bool, decimal: str | None
) -> Labels:
    """A factor in the order of `values`. Alphabetical order is only a default, unless it is `ordered`."""
    levels = _cell_texts(list(values), decimal)
    is_declared = ordered or levels != sorted(levels)
    return replace(_decoded(codes, levels, np.arange(len(levels)) if is_declared else None), is_factor=True)


def typed_strings(text: Labels, values: Iterable[Any]) -> Labels:
    """Digits that a typed source stores as strings are codes, and so a factor."""
    are_digits = all(cell.isdecimal() or cell in NOT_A_NUMBER for cell in text.distinct)
    are_strings = are_digits and all(isinstance(value, str) or not cell_text(value) for value in values)
    return replace(text, is_factor=are_strings and any(map(str.isdecimal, text.distinct)))


def _decoded(codes: NDArray[Any], spellings: Sequence[str], ranks: NDArray[np.intp] | None = None) -> Labels:
    text = Labels(codes.astype(np.intp, copy=False), tuple(spellings), ranks)
    if "" in spellings or len(set(spellings)) < len(spellings):
        text = text.respell(spellings)
    return text.take(slice(None))


def _cell_texts(values: list[Any], decimal: str | None) -> list[str]:
    """Time stamps that are all at midnight are dates, in any time zone."""
    texts = [cell_text(value, decimal) for value in values]
    if all(not text or is_midnight(value) for value, text in zip(values, texts, strict=True)):
        return [text.partition(" ")[0] for text in texts]
    return texts


def _content(values: list[Any] | NDArray[Any], decimal: str | None, is_typed: bool) -> Content:
    if isinstance(values, np.ndarray):
        if values.ndim == 1 and values.dtype.kind in "iuf":
            return values
        if values.ndim == 1 and values.dtype.kind == "b":
            return dictionary_labels(values, [False, True])
        values = (values.astype("datetime64[us]") if values.dtype.kind == "M" else values).tolist()
    text = Labels.of(_cell_texts(list(values), decimal))
    return typed_strings(text, values) if is_typed else text
