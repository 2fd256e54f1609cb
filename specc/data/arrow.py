"""Between Arrow and columns. It goes through buffers, because Arrow's own conversions import pandas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from specc.data.buffers import arrow_values, nulls, numpy_values
from specc.data.cells import BadCells, Conventions
from specc.data.column import (
    Content,
    categorical_labels,
    column_of,
    dictionary_labels,
    lazy_column,
    typed_strings,
)
from specc.data.labels import Labels
from specc.data.table import Table
from specc.errors import DataError

# What an array's type says: nothing, as it was parsed from text; what the source declares; or too little,
# as it is a categorical whose order is not known.
Kind = Literal["text", "typed", "factor"]
ReadColumn = Callable[[int], pa.ChunkedArray]  # by its place
_UNREADABLE = (pa.ArrowException, OSError, ValueError)
_BAD_METADATA = (KeyError, TypeError, ValueError, OverflowError)  # also raised where there is none


def read_parquet(path: Path, origin: str) -> tuple[pa.Schema, int, ReadColumn]:
    """Its schema, its length and its columns. Each stays compressed until it is read, as most never are."""
    try:
        columns = _ParquetColumns(path.read_bytes(), origin)
        return columns.file.schema_arrow, columns.file.metadata.num_rows, columns
    except _UNREADABLE as error:
        raise _unreadable(error, origin) from None


class _ParquetColumns:
    """Opens the file once, since that takes time for each of its columns. It is pickled as its bytes."""

    def __init__(self, content: bytes, origin: str) -> None:
        from pyarrow.parquet import ParquetFile

        self._content, self._origin, self._lock = content, origin, Lock()
        self.file = ParquetFile(pa.BufferReader(content))
        self._names = self.file.schema_arrow.names

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return type(self), (self._content, self._origin)

    def __call__(self, place: int) -> pa.ChunkedArray:
        name = self._names[place]
        try:
            with self._lock:
                read = self.file.read([name])
            # A saved table may have a name twice.
            cells = read.column(read.schema.get_all_field_indices(name)[self._names[:place].count(name)])
            if len(cells) != self.file.metadata.num_rows:
                raise ValueError(name)
        except _UNREADABLE as error:
            raise _unreadable(error, self._origin) from None
        return cells


def _unreadable(error: Exception, origin: str) -> DataError:
    reason = getattr(error, "strerror", None) or "it is damaged, or of another kind"
    return DataError(f"cannot read the Parquet file: {reason}", origin, "write the file again")


def arrow_table(
    schema: pa.Schema, size: int, read: ReadColumn, origin: str, conventions: Conventions
) -> Table:
    columns = [(name, column_of(values, conventions)) for name, values in _range_index(schema, size)]
    categoricals = _pandas_categoricals(schema)
    for place, field in enumerate(schema):
        # Parquet stores a categorical of numbers as plain numbers, and polars orders only an `Enum`.
        has_no_order = field.name in categoricals and not pa.types.is_dictionary(field.type)
        has_no_order |= any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
        fetch = partial(
            _read_content, read, place, conventions.decimal, "factor" if has_no_order else "typed"
        )
        columns.append((field.name, lazy_column(size, fetch, conventions)))
    return Table.of(origin, columns, range(1, size + 1))


def _read_content(read: ReadColumn, place: int, decimal: str | None, kind: Kind) -> Content:
    content = arrow_content(read(place), decimal, kind)
    pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's allocator keeps.
    return content


def _range_index(schema: pa.Schema, size: int) -> list[tuple[str, NDArray[np.int64]]]:
    """pandas saves a named `RangeIndex` as its start, stop and step, not as a column."""
    with suppress(*_BAD_METADATA):
        (index,) = schema.pandas_metadata["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        if name is not None and str(name) not in schema.names and len(values) == size:
            return [(str(name), np.arange(values.start, values.stop, values.step))]
    return []


def _pandas_categoricals(schema: pa.Schema) -> set[str]:
    with suppress(*_BAD_METADATA):
        columns = schema.pandas_metadata["columns"]
        return {each["field_name"] for each in columns if each["pandas_type"] == "categorical"}
    return set()


def arrow_content(cells: pa.ChunkedArray, decimal: str | None = None, kind: Kind = "text") -> Content:
    try:
        array = cells.combine_chunks()
        if kind != "factor" and pa.types.is_floating(array.type):
            values = numpy_values(array)
            return np.where(nulls(array), np.nan, values) if array.null_count else values
        if kind != "factor" and pa.types.is_integer(array.type) and not array.null_count:
            return numpy_values(array)
        return _text(array, decimal, kind)
    except (pa.ArrowException, ValueError, OverflowError):
        raise BadCells(f"cells of type {cells.type} cannot be read", "store numbers, text or dates") from None


def _text(array: pa.Array, decimal: str | None, kind: Kind) -> Labels:
    is_encoded = pa.types.is_dictionary(array.type)
    encoded = array if is_encoded else array.dictionary_encode()
    codes = numpy_values(encoded.indices).astype(np.intp)
    codes[nulls(encoded.indices)] = -1
    values = encoded.dictionary.to_pylist()
    if pa.types.is_decimal(array.type):
        return dictionary_labels(codes, [str(each).replace(".", decimal or ".") for each in values], decimal)
    if kind == "typed" and is_encoded and values[-1:] != [""]:  # `to_arrow` ends plain text with ""
        return categorical_labels(codes, values, array.type.ordered, decimal)
    text = dictionary_labels(codes, values, decimal)
    if kind == "typed" and not is_encoded:
        return typed_strings(text, values)
    return replace(text, is_factor=kind == "factor")


def to_arrow(content: Content) -> pa.Array:
    """Text becomes a dictionary. Its entry for empty cells comes first in a factor, and last otherwise."""
    if not isinstance(content, Labels):
        return arrow_values(content)
    strings, ranks = (*content.distinct, ""), content.ranks
    order = np.arange(len(strings))
    if content.is_factor:
        order = np.argsort(np.array(strings, dtype=object) if ranks is None else np.append(ranks, -1))
    codes = to_arrow(np.argsort(order).astype(np.int32)[content.codes])
    dictionary = arrow_strings([strings[at] for at in order.tolist()])
    return pa.DictionaryArray.from_arrays(codes, dictionary, ordered=ranks is not None)


def arrow_strings(strings: Sequence[str]) -> pa.Array:
    encoded = [string.encode(errors="replace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
