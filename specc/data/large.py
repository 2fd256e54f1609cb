"""The fast way through a large delimited file in which every line is one whole row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from specc.data.arrow import arrow_content, arrow_strings, arrow_text, numpy_values
from specc.data.cells import NOT_A_NUMBER, BadCells, Conventions, decimal_mark
from specc.data.column import Cells, Column, Content, SourceColumn
from specc.data.header import Header

_BLOCK_BYTES = 2**21
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class _File:
    path: Path
    delimiter: str
    header: Header
    stamp: tuple[int, int]

    def batches(self, places: range) -> Iterator[pa.RecordBatch]:
        names = [str(place) for place in range(self.header.cells)]
        wanted = {str(place): pa.string() for place in places}
        with pa.OSFile(str(self.path)) as stream:
            yield from csv.open_csv(
                stream,
                csv.ReadOptions(skip_rows=self.header.line, column_names=names, block_size=_BLOCK_BYTES),
                csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
            )

    def column(self, place: int) -> Content:
        """The text of a column of which only the numbers were kept."""
        if not self.path.is_file() or _stamp(self.path) != self.stamp:
            raise BadCells("the file has changed since it was read", "run the command again")
        return arrow_content(pa.chunked_array([batch[0] for batch in self.batches(range(place, place + 1))]))


@dataclass
class _Gathered:
    """One column, batch by batch. Of measurements only the numbers are kept, as their text is far larger."""

    mark: str | None
    is_measurement: bool
    missing: pa.Array
    text: list[pa.Array] = field(default_factory=list)
    parts: list[NDArray[np.float64] | None] = field(default_factory=list)

    @classmethod
    def like(cls, first: pa.Array, conventions: Conventions) -> _Gathered:
        sample = arrow_text(first[:_SAMPLE_ROWS])
        mark = decimal_mark(sample, conventions)
        is_measurement = mark is not None and any(mark in cell[:-1] for cell in sample.distinct)
        if not is_measurement and conventions.semicolons:
            mark = conventions.decimal
        return cls(mark, is_measurement, arrow_strings(NOT_A_NUMBER + (conventions.na or ())))

    def add(self, cells: pa.Array) -> None:
        if self.is_measurement:
            self.parts.append(self.cast(cells))
        else:
            self.text.append(cells)

    def cast(self, cells: pa.Array) -> NDArray[np.float64] | None:
        """Plain numbers; anything else is left to the careful reader, which can say what is wrong."""
        try:
            if self.mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            plain = pc.replace_substring(cells, ",", ".") if self.mark == "," else cells
            try:
                return numpy_values(plain.cast(pa.float64())).copy()
            except pa.ArrowInvalid:
                filled = pc.invert(pc.is_in(pc.utf8_trim_whitespace(cells), self.missing))
                numbers = np.full(len(cells), np.nan)
                known = pc.utf8_trim_whitespace(plain.filter(filled)).cast(pa.float64())
                numbers[numpy_values(filled.cast(pa.uint8())) > 0] = numpy_values(known)
                return numbers
        except pa.ArrowInvalid:
            return None

    def numbers(self) -> NDArray[np.float64] | None:
        parts = self.parts or [self.cast(cells) for cells in self.text]
        if any(part is None for part in parts):
            return None
        return parts[0] if len(parts) == 1 else np.concatenate(parts)  # type: ignore[arg-type]


def read_regular(
    path: Path, delimiter: str, header: Header, conventions: Conventions
) -> tuple[list[Column], NDArray[np.intp]] | None:
    """The columns and the rows' lines; None for a file with ragged rows or with line breaks in cells."""
    file = _File(path, delimiter, header, _stamp(path))
    gathered: list[_Gathered] = []
    filled = []
    try:
        for batch in file.batches(range(header.cells)):
            gathered = gathered or [_Gathered.like(cells, conventions) for cells in batch.columns]
            for column, cells in zip(gathered, batch.columns, strict=True):
                column.add(cells)
            filled.append(_filled(batch))
    except pa.ArrowInvalid:
        return None
    size = sum(map(len, filled))
    if not size or header.line + size != _count_lines(path):
        return None
    rows = np.flatnonzero(np.concatenate(filled))
    columns: list[Column] = []
    for place, column in enumerate(gathered[: len(header.names)]):
        if column.is_measurement:
            column.parts = [column.numbers()]
        fetch = (
            partial(arrow_content, pa.chunked_array(column.text))
            if column.text
            else partial(file.column, place)
        )
        cells = Cells(size, fetch, column.numbers)
        columns.append(SourceColumn(cells, conventions, None if len(rows) == size else rows))
    return columns, header.line + 1 + rows


def _filled(batch: pa.RecordBatch) -> NDArray[np.bool_]:
    filled = np.zeros(batch.num_rows, dtype=bool)
    for cells in batch.columns:
        filled |= numpy_values(pc.binary_length(pc.utf8_trim_whitespace(cells))) > 0
        if filled.all():
            break
    return filled


def _count_lines(path: Path) -> int:
    count, last = 0, b"\n"
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            count, last = (
                count + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))),
                block[-1:],
            )
    return count + (last != b"\n")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
