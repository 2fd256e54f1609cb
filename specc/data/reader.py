"""From a table's entry in the spec to a `Table`."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from specc.data.cells import Conventions
from specc.data.delimited import read_delimited
from specc.data.frames import read_frame
from specc.data.table import Table
from specc.errors import DataError, Span, SpecError, did_you_mean
from specc.spec import TableSpec

_PARQUET = (".parquet", ".pq")
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "合計")
_MOST_SPREADSHEET_ROWS = 50_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PACKAGES = (".sav", ".zsav", ".dta", ".sas7bdat", ".rds")
_UNSUPPORTED = re.compile(r"\.(rda|rdata|json|pkl|feather|zip|gz)")
# Opening a network share contacts its host, which an untrusted spec must not cause.
_SHARE = re.compile(r"[\\/]{2}")


def read_table(spec: TableSpec, folder: str | os.PathLike[str], supplied: Any = None) -> Table:
    """The table as it is in its source, before `where`, `missing` and `columns`.

    `supplied` replaces the spec's source: a path (relative to the working folder, not to `folder`), a pandas,
    polars or Arrow frame, a dict of columns, or a `Table`.
    """
    conventions = Conventions(spec.decimal, spec.na, spec.case, spec.dates)
    if isinstance(supplied, Table):
        return supplied
    if isinstance(supplied, str | os.PathLike):
        table = _read_file(os.fspath(supplied), Path(), None, spec, conventions)
    elif supplied is not None:
        table = read_frame(supplied, f"the table `{spec.name}`", conventions)
    elif spec.values is not None:
        table = read_frame(spec.values, f"the table `{spec.name}`", conventions)
    elif spec.file:
        table = _read_file(spec.file, Path(folder), spec.spans.get("file"), spec, conventions)
    else:
        help = f"give it a `file` or `values`, or pass `--data {spec.name}=FILE`"
        raise SpecError(f"the table `{spec.name}` has no data", spec.span, help)
    if not table.size:
        raise DataError("the table has no rows", table.origin, "put the rows below the column names")
    return replace(table, messages=table.messages + _note_totals(table))


def _note_totals(table: Table) -> tuple[str, ...]:
    """A spreadsheet's line of totals would be fitted like any other row."""
    if not 1 < table.size <= _MOST_SPREADSHEET_ROWS or not table.names:
        return ()
    first = table.names[0]
    word = table.select([table.size - 1]).text(first)[0]
    if word.lower().rstrip(":") not in _TOTALS:
        return ()
    place = table.place(rows=[table.size - 1])
    return (f"{place}: `{word}` is read as a row; if it sums up the others, remove it, or use `where`",)


def _read_file(
    name: str, folder: Path, span: Span | None, spec: TableSpec, conventions: Conventions
) -> Table:
    if "://" in name or (span is not None and _SHARE.match(name)):
        raise DataError(f"`{name}` is not a local file", span, "download it, and give the path of the copy")
    path = folder / os.path.expanduser(name)
    try:
        if not path.is_file():
            raise _no_file(name, path, span)
        return _read_by_suffix(path.absolute(), name, spec, conventions)
    except OSError as error:
        message = f"cannot read `{name}`: {error.strerror or error}"
        raise DataError(message, span, "check the path and the file's permissions") from None


def _read_by_suffix(path: Path, origin: str, spec: TableSpec, conventions: Conventions) -> Table:
    suffix = path.suffix.lower()
    if suffix in _PARQUET:
        from specc.data.arrow import arrow_table, read_parquet

        return arrow_table(*read_parquet(path, origin), origin, conventions)
    if suffix in _WORKBOOKS:
        from specc.data.workbook import read_workbook

        return read_workbook(path, origin, spec, conventions)
    if suffix in _PACKAGES:
        from specc.data.packages import read_package

        return read_package(path, origin, spec.encoding, conventions)
    if _UNSUPPORTED.fullmatch(suffix):
        raise DataError(f"`{suffix}` files cannot be read", origin, "save the table as CSV, Parquet or xlsx")
    return read_delimited(path, origin, spec, conventions)


def _no_file(name: str, path: Path, span: Span | None) -> DataError:
    if os.path.exists(path):
        help = "give the path of one CSV, Parquet or xlsx file"
        return DataError(f"`{name}` is not a regular file", span, help)
    if "*" in name:
        return DataError(f"there is no file `{name}`", span, "patterns are not expanded: name one file")
    neighbours = os.listdir(path.parent) if os.path.isdir(path.parent) else []
    relative_to = "paths are relative to the spec's folder" if span else "check the path"
    return DataError(f"there is no file `{name}`", span, did_you_mean(path.name, neighbours) or relative_to)
