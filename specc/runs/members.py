"""The runs that a folder stands for: itself, or those of a sweep."""

from __future__ import annotations

import math
import os
from pathlib import Path

from specc.runs import layout
from specc.spec.fields import to_number


def members(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """A sweep's runs, `NAME=VALUE`, by name in numeric order. Any other folder stands for itself."""
    folder = Path(os.path.expanduser(folder))
    runs = {path.name: path for path in _subfolders(folder) if _is_run(path)}
    return runs or {Path(os.path.abspath(folder)).name: folder}


def failed_members(folder: str | os.PathLike[str]) -> dict[str, str]:
    """The members of a sweep that gave no run, each with the reason."""
    paths = _subfolders(Path(os.path.expanduser(folder)))
    return {path.name: "its folder holds no run" for path in paths if not _is_run(path)}


def _is_run(folder: Path) -> bool:
    return (folder / layout.RECORD).exists()


def _subfolders(folder: Path) -> list[Path]:
    return [] if _is_run(folder) else sorted(filter(Path.is_dir, folder.glob("?*=?*")), key=_order)


def _order(path: Path) -> tuple[str, float, str]:
    name, _, value = path.name.rpartition("=")
    number = to_number(value)
    return name, math.inf if number is None else number, value
