"""The compile cache: one folder for each structure of model, in each set of library versions."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def root() -> Path:
    if chosen := os.environ.get("SPECC_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("specc")


def folder(backend: str, libraries: tuple[str, ...], *texts: str) -> Path:
    """Where the code compiled from `texts` belongs. It is made if need be."""
    machine = (sys.version, platform.machine())
    key = hashlib.sha256("\0".join([*machine, *map(_version, libraries), *texts]).encode()).hexdigest()
    path = root() / backend / key[:32]
    path.mkdir(parents=True, exist_ok=True)
    return path


@cache
def _version(package: str) -> str:
    """The installed version, read from its folder's name: `importlib.metadata` is slow to import."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return "absent"
    origin = Path(spec.origin)
    releases = [name for name in _releases(origin.parents[1]) if name.startswith(package)]
    return " ".join(releases) or f"{origin} {origin.stat().st_mtime_ns}"


@cache
def _releases(site: Path) -> list[str]:
    return sorted(name for name in os.listdir(site) if name.endswith(".dist-info"))


def store(path: Path, content: bytes) -> None:
    """Writes an entry with its checksum. A full disk only costs the next run its compiling."""
    with contextlib.suppress(OSError):
        path.write_bytes(hashlib.sha256(content).digest() + content)


def fetch(path: Path) -> bytes | None:
    """An entry, unless it is missing, damaged or still being written."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None
