"""The runs that a folder stands for: itself, or those of a sweep."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path

from specc.runs import layout
from specc.runs.files import as_path, to_json
from specc.runs.record import damaged, member
from specc.spec.fields import to_number


def members(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """A sweep's runs, `NAME=VALUE`, by name in numeric order. Any other folder stands for itself."""
    folder = as_path(folder)
    runs = {path.name: path for path in _subfolders(folder) if _is_run(path)}
    return runs or {Path(os.path.abspath(folder)).name: folder}


def failed_members(folder: str | os.PathLike[str]) -> dict[str, str]:
    """The members of a sweep that gave no run, each with the reason."""
    folder = as_path(folder)
    if _is_run(folder):
        return {}
    reasons = {path.name: "its folder holds no run" for path in _subfolders(folder)} | read_failures(folder)
    runs = members(folder)
    return {name: reason for name, reason in reasons.items() if name not in runs}


def write_failures(folder: Path, failures: Mapping[str, str]) -> None:
    text = to_json({"format": layout.FORMAT, "failed": dict(failures)})
    (folder / layout.FAILED_MEMBERS).write_text(text + "\n", encoding="utf-8")


def read_failures(folder: Path) -> dict[str, str]:
    if not os.path.lexists(folder / layout.FAILED_MEMBERS):
        return {}
    path = member(folder, layout.FAILED_MEMBERS)
    try:
        return {name: str(reason) for name, reason in json.loads(path.read_bytes())["failed"].items()}
    except (AttributeError, KeyError, OSError, RecursionError, TypeError, ValueError):
        raise damaged(path, "it does not list members and reasons") from None


def _is_run(folder: Path) -> bool:
    return (folder / layout.RECORD).exists()


def _subfolders(folder: Path) -> list[Path]:
    return [] if _is_run(folder) else sorted(filter(Path.is_dir, folder.glob("?*=?*")), key=_order)


def _order(path: Path) -> tuple[str, float, str]:
    name, _, value = path.name.rpartition("=")
    number = to_number(value)
    return name, math.inf if number is None else number, value
