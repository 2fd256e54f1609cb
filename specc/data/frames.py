"""Tables that are already in memory: pandas, polars and Arrow frames, and dicts of columns."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from functools import partial
from typing import Any

import numpy as np

from specc.data.cells import BadCells, Conventions, normalise
from specc.data.column import (
    Column,
    Content,
    categorical_labels,
    column_of,
    dictionary_labels,
    lazy_column,
    typed_strings,
)
from specc.data.table import Table
from specc.errors import DataError


def read_frame(frame: Any, origin: str, conventions: Conventions) -> Table:
    if hasattr(frame, "collect"):  # a lazy polars frame
        frame = frame.collect()
    if isinstance(frame, Mapping):
        items = list(frame.items())
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        items = [(name, frame.index.get_level_values(name)) for name in levels] + list(frame.items())
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns"):
        import pyarrow as pa

        from specc.data.arrow import arrow_table

        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        return arrow_table(table.schema, table.num_rows, table.columns.__getitem__, origin, conventions)
    else:
        help = "give a path, a pandas or polars data frame, or a dict of columns"
        raise DataError(f"a `{type(frame).__name__}` is not a table", origin, help)
    for name, values in items:
        is_scalar = isinstance(values, str) or getattr(values, "ndim", 1) == 0
        if is_scalar or isinstance(values, Mapping) or not isinstance(values, Sized):
            raise DataError(f"the column `{name}` is not a list of cells", origin, "give a list or an array")
    return Table.in_memory(origin, [(normalise(str(name)), _column(v, conventions)) for name, v in items])


def _column(values: Any, conventions: Conventions) -> Column:
    if hasattr(values, "factorize"):
        fetch = partial(_pandas_content, values.copy(), conventions.decimal)
        return lazy_column(len(values), fetch, conventions)
    # NumPy would turn whole numbers with a gap among them into floats, and round long ids.
    return column_of(values.to_list() if hasattr(values, "to_list") else values, conventions)


def _pandas_content(series: Any, decimal: str | None) -> Content:
    if series.dtype.kind in "iuf" and isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.kind == "f":
        return series.to_numpy(dtype=getattr(series.dtype, "numpy_dtype", np.float64), na_value=np.nan)
    if series.dtype.name == "category":
        factor = getattr(series, "array", series)
        return categorical_labels(factor.codes, factor.categories, factor.ordered, decimal)
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):
        raise BadCells.nested() from None
    if hasattr(values, "nanosecond") and hasattr(values, "tz") and not values.nanosecond.any():
        values = values.to_pydatetime()  # which are several times quicker to make and to spell
    return typed_strings(dictionary_labels(codes, values, decimal), values)
