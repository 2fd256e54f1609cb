"""The fast path: Arrow reads a large delimited file in which every line is one whole row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from specc.data.arrow import arrow_content, arrow_strings
from specc.data.buffers import numpy_values
from specc.data.cells import NOT_A_NUMBER, BadCells, Conventions, decimal_mark, normalise
from specc.data.column import Cells, Column, Content, SourceColumn
from specc.data.header import Header, Row
from specc.data.labels import Labels

_BLOCK_BYTES = 2**20
_BYTES_PER_COLUMN = 2**12  # a wide table needs larger blocks, as each costs a few calls for every column
_DICTIONARY = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class _File:
    path: Path
    delimiter: str
    header: Header
    stamp: tuple[int, int]

    def batches(self, types: Mapping[int, pa.DataType]) -> Iterator[pa.RecordBatch]:
        names = [str(place) for place in range(self.header.cells)]
        wanted = {str(place): kind for place, kind in types.items()}
        size = max(_BLOCK_BYTES, _BYTES_PER_COLUMN * len(names))
        with pa.OSFile(str(self.path)) as stream:
            yield from csv.open_csv(
                stream,
                csv.ReadOptions(skip_rows=self.header.line, column_names=names, block_size=size),
                csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
            )

    def column(self, place: int) -> Content:
        """The text of a column of which only the numbers were kept."""
        if not self.path.is_file() or _stamp(self.path) != self.stamp:
            raise BadCells("the file has changed since it was read", "run the command again")
        return arrow_content(pa.chunked_array([batch[0] for batch in self.batches({place: pa.string()})]))


@dataclass
class _ColumnBuilder:
    """Collects a column batch by batch. A column of decimals keeps only its numbers, as its text is larger.

    Other cells tend to repeat, so Arrow dictionary-encodes them, and only the distinct ones are cast.
    """

    mark: str | None
    is_decimal: bool
    missing: pa.Array
    text: list[pa.Array] = field(default_factory=list)
    values: NDArray[np.float64] | None = None  # of decimals, unless some cell is not a plain number

    @classmethod
    def from_sample(cls, first: Iterable[str], size: int, conventions: Conventions) -> _ColumnBuilder:
        sample = Labels.of(map(normalise, first))
        mark = decimal_mark(sample, conventions)
        is_decimal = mark is not None and any(mark in cell[:-1] for cell in sample.distinct)
        if not is_decimal and conventions.semicolons:
            mark = conventions.decimal
        missing = arrow_strings(NOT_A_NUMBER + (conventions.na or ()))
        return cls(mark, is_decimal, missing, values=np.empty(size) if is_decimal else None)

    @property
    def type(self) -> pa.DataType:
        return pa.string() if self.is_decimal else _DICTIONARY

    def add(self, cells: pa.Array, start: int) -> None:
        if not self.is_decimal:
            self.text.append(cells)
        elif self.values is not None and (numbers := self.cast(cells)) is not None:
            self.values[start : start + len(cells)] = numbers
        else:
            self.values = None

    def cast(self, cells: pa.Array) -> NDArray[np.float64] | None:
        """Plain numbers; anything else is left to `cells.to_numbers`, which can say what is wrong."""
        try:
            if self.mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            plain = pc.replace_substring(cells, ",", ".") if self.mark == "," else cells
            try:
                return numpy_values(plain.cast(pa.float64()))
            except pa.ArrowInvalid:
                filled = pc.invert(pc.is_in(pc.utf8_trim_whitespace(cells), self.missing))
                numbers = np.full(len(cells), np.nan)
                known = pc.utf8_trim_whitespace(plain.filter(filled)).cast(pa.float64())
                numbers[numpy_values(filled.cast(pa.uint8())) > 0] = numpy_values(known)
                return numbers
        except pa.ArrowInvalid:
            return None

    def content(self) -> Content:
        return arrow_content(pa.chunked_array(self.text))

    def numbers(self) -> NDArray[np.float64] | None:
        if self.is_decimal:
            return self.values
        numbers, start = np.empty(sum(map(len, self.text))), 0
        for cells in self.text:
            if (distinct := self.cast(cells.dictionary)) is None:
                return None
            numbers[start : start + len(cells)] = distinct[numpy_values(cells.indices)]
            start += len(cells)
        return numbers


def read_regular(
    path: Path, delimiter: str, header: Header, head: Sequence[Row], conventions: Conventions
) -> tuple[list[Column], NDArray[np.intp] | range] | None:
    """The columns and the rows' lines; None for a file with ragged rows or with line breaks in cells."""
    file = _File(path, delimiter, header, _stamp(path))
    size = _count_lines(path) - header.line
    first = [cells for line, cells in head if line > header.line]
    if size <= 0 or not first or any(len(cells) != header.cells for cells in first):
        return None
    builders = [_ColumnBuilder.from_sample(cells, size, conventions) for cells in zip(*first, strict=True)]
    filled, start = np.zeros(size, dtype=bool), 0
    try:
        for batch in file.batches({place: column.type for place, column in enumerate(builders)}):
            if start + len(batch) > size:
                return None
            for column, cells in zip(builders, batch.columns, strict=True):
                column.add(cells, start)
            filled[start : start + len(batch)] = _filled(batch)
            start += len(batch)
    except pa.ArrowInvalid:
        return None
    if start != size:
        return None
    rows = None if filled.all() else np.flatnonzero(filled)
    columns: list[Column] = []
    for place, column in enumerate(builders[: len(header.names)]):
        fetch = partial(file.column, place) if column.is_decimal else column.content
        cells = Cells(size, fetch, column.numbers, needs_text=not column.is_decimal)
        columns.append(SourceColumn(cells, conventions, rows))
    line = header.line + 1
    return columns, range(line, line + size) if rows is None else line + rows


def _filled(batch: pa.RecordBatch) -> NDArray[np.bool_]:
    filled = np.zeros(batch.num_rows, dtype=bool)
    for cells in batch.columns:
        is_encoded = cells.type == _DICTIONARY
        text = pc.utf8_trim_whitespace(cells.dictionary if is_encoded else cells)
        lengths = numpy_values(pc.binary_length(text))
        filled |= (lengths > 0)[numpy_values(cells.indices) if is_encoded else slice(None)]
        if filled.all():
            break
    return filled


def _count_lines(path: Path) -> int:
    count, last = 0, b"\n"
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            last = block[-1:]
    return count + (last != b"\n")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
