"""`run.json`: the settings and diagnostics of a fit, and the checksums of the folder's files."""

from __future__ import annotations

import json
import platform
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from specc.analysis.fitted import Fitted
from specc.errors import DataError
from specc.executor.result import Diagnostics
from specc.executor.settings import Settings
from specc.ir.model import Note
from specc.runs import layout
from specc.runs.migrate import migrated_fields
from specc.storage import pieces

_CHECKSUM_RUN = 2**16  # numbers, which stay in cache
_LIBRARIES = {"pymc": ("pymc", "pytensor", "llvmlite"), "pyro": ("pyro-ppl", "torch", "llvmlite")}


@dataclass(frozen=True)
class Evidence:
    """The total mass of several modes, as a logarithm. JSON has `null` for a number that is not finite."""

    value: float | None
    error: float | None
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """The fields that opening a run needs."""

    format: int
    name: str
    versions: dict[str, str]
    settings: Settings
    keep: tuple[str, ...]
    constants: dict[str, int | float]
    passes: tuple[Note, ...]
    retries: tuple[str, ...]
    revised: tuple[str, ...]
    evidence: Evidence | None
    seconds: dict[str, float]
    diagnostics: Diagnostics
    tables: tuple[str, ...]
    tuning: tuple[str, ...]
    checksums: dict[str, str]
    frozen: dict[str, Any]


def describe(fitted: Fitted) -> dict[str, Any]:
    """The fields that describe how the fit was made, and its diagnostics."""
    result, settings = fitted.result, fitted.result.settings
    return {
        "format": layout.FORMAT,
        "name": fitted.spec.name,
        "versions": dict(fitted.versions) or versions(settings.backend),
        "backend": settings.backend,
        "method": settings.method,
        "seed": settings.seed,
        "settings": asdict(settings),
        "keep": fitted.keep,
        "constants": {name: constant.value for name, constant in fitted.spec.constants.items()},
        "messages": fitted.lowered.messages,
        "passes": [asdict(note) for note in result.notes],
        "retries": result.retries,
        "revised": result.revised,
        "evidence": result.evidence and asdict(result.evidence),
        "seconds": dict(result.seconds),
        "diagnostics": {"ok": fitted.ok, **asdict(result.diagnostics)},
    }


@cache
def versions(backend: str) -> dict[str, str]:
    from importlib import metadata

    found = {"python": platform.python_version()}
    for library in ("specc", "numpy", "nutpie", *_LIBRARIES[backend]):
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def checksum(parts: Iterable[bytes | np.ndarray]) -> str:
    """Detects damage and edits; it is not a signature."""
    value = 0
    for part in parts:
        if isinstance(part, bytes):
            value = zlib.crc32(part, value)
            continue
        for piece in pieces(part):
            numbers = np.ravel(part[piece])  # Small integers are widened a run at a time.
            for start in range(0, numbers.size, _CHECKSUM_RUN):
                value = zlib.crc32(np.asarray(numbers[start : start + _CHECKSUM_RUN], "<f8").data, value)
    return f"{value:08x}"


def model_fields(constants: Mapping[str, float], frozen: Mapping[str, Any]) -> list[bytes]:
    """What the record adds to the spec and the tables to define the model, as bytes for a checksum."""
    return [json.dumps([constants, frozen], sort_keys=True).encode()]


def read_record(folder: Path) -> Record:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Record).validate_python(migrated_fields(read_fields(folder)))
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(folder / layout.RECORD, f"its `{field}` is missing or wrong") from None


def read_fields(folder: Path) -> dict[str, Any]:
    """The record's fields, if its format is one that this version knows."""
    if not (folder / layout.RECORD).exists():
        found = f"it has no {layout.RECORD}" if folder.is_dir() else "there is no such folder"
        found = "it is a file, not a folder" if folder.is_file() else found
        raise DataError(f"`{folder}` is not a run: {found}", help="give a folder that `specc run` wrote")
    path = own_file(folder, layout.RECORD)
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        raise damaged(path, "it cannot be read as JSON") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > layout.FORMAT:
        message = f"the run has format {version}, but this specc reads only up to format {layout.FORMAT}"
        raise DataError(message, str(path), "it is from a newer specc: upgrade to open it")
    tables = fields.get("tables") if version in range(1, layout.FORMAT + 1) else None
    if not isinstance(tables, list) or not all(isinstance(table, str) for table in tables):
        raise damaged(path, "its `format` or `tables` is missing or wrong")
    return fields


def own_file(folder: Path, name: str) -> Path:
    """A plain file of the run. A link that leads out of the folder is not one."""
    path = folder / name
    if not path.is_file():
        raise damaged(path, "it is missing")
    if not path.resolve().is_relative_to(folder.resolve()):
        raise damaged(path, "it is a link to a file outside the folder")
    return path


def damaged(path: Path, reason: str) -> DataError:
    message = f"the run's `{path.name}` is damaged: {reason}"
    return DataError(message, str(path), "restore the folder from a copy, or fit the model again")
