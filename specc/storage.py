"""Arrays of draws that are too large for memory, and so are mapped from a file.

They are plain NumPy arrays, on which any code is correct. Code that passes over all of one goes through
the functions here, which drop the pages that they have passed, so that memory stays bounded.
"""

from __future__ import annotations

import math
import mmap
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from specc.errors import SpecError

MOST_IN_MEMORY = 2**27  # bytes of one array: about 4,000 elements at the default draws
PIECE = 2**25  # bytes that are in memory at a time
_SPARE = 10**8  # bytes of a disk that are left for the user's other files
_DIRECT_TAKES = 16  # each passes over the whole file, and so many cost about as much as transposing it
_IN_MEMORY_SYSTEMS = ("tmpfs", "ramfs")


class _Mapping(mmap.mmap):
    """With the transposed copies of its arrays, which last as long as it does."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.transposed: dict[object, _Transposed] = {}


def is_large(size: int) -> bool:
    """Whether an array of so many bytes belongs in a file."""
    return size > MOST_IN_MEMORY


def allocate(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """As `np.empty`. A large array lies in a temporary file, which the system removes on any exit."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not is_large(size):
        return np.empty(shape, dtype)
    with _temporary_file(size) as file:
        return np.ndarray(shape, dtype, _Mapping(file.fileno(), size))


def mapped(file: IO[bytes], offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """A read-only array in a file, which is read only where it is used."""
    return np.ndarray(shape, dtype, _Mapping(file.fileno(), 0, access=mmap.ACCESS_READ), offset)


def is_mapped(values: np.ndarray) -> bool:
    return _mapping(values) is not None


def release(*arrays: np.ndarray) -> None:
    """Drops their files' pages from memory, and loses nothing. Windows does so when it needs the room."""
    for mapping in map(_mapping, arrays):
        if mapping is not None and hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED)


def runs(values: np.ndarray) -> Iterator[np.ndarray]:
    """Views along the first axis. Each is released after its use."""
    return (values[run] for run in _runs(values))


def pieces(values: np.ndarray) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cover an array in row-major order. Each piece is released after its use."""
    if not values.ndim:
        yield ()
    elif values.ndim > 1 and _stride(values) > PIECE:
        yield from ((at, *rest) for at, part in enumerate(values) for rest in pieces(part))
    else:
        yield from ((run,) for run in _runs(values))


def read(values: np.ndarray) -> np.ndarray:
    """A view in memory: itself, or a copy if it is mapped."""
    if not is_mapped(values):
        return values
    copy = np.empty(values.shape, values.dtype)
    for piece in pieces(values):
        copy[piece] = values[piece]
    return copy


def slabs(values: np.ndarray, axis: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs along an axis, each in memory with all of the other axes."""
    size = values.shape[axis]
    step = max(1, PIECE * size // max(1, values.nbytes))
    for start in range(0, size, step):
        run = slice(start, min(start + step, size))
        yield run, read(values[(*[slice(None)] * axis, run)])


def take(values: np.ndarray, positions: np.ndarray, axis: int) -> np.ndarray:
    """`values.take`, for all draws of some labels. In a file those lie far apart."""
    if (mapping := _mapping(values)) is None:
        return values.take(positions, axis)
    key = (values.ctypes.data, values.shape, values.strides, axis)
    return mapping.transposed.setdefault(key, _Transposed()).take(values, positions, axis)


def pick(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`values[draws]`, in a file if that is large."""
    if not is_mapped(values):
        return values[draws]
    found = allocate((len(draws), *values.shape[1:]), values.dtype)
    for run in _runs(found):
        found[run] = values[draws[run]]
        release(values)
    return found


def folder_with_room(size: int) -> str:
    """The folder for temporary files of so many bytes. Linux's usual one may itself lie in memory."""
    usual = tempfile.gettempdir()
    choices = (usual, "/var/tmp", os.path.expanduser("~"))
    folder = next((each for each in choices if os.access(each, os.W_OK) and _is_on_disk(each)), usual)
    check_room(folder, size, "free some, take fewer draws, or set TMPDIR to a folder on another disk")
    return folder


def check_room(folder: str | Path, size: int, help: str) -> None:
    if (free := shutil.disk_usage(folder).free) < size + _SPARE:
        needed = f"the draws need {(size + _SPARE) / 1e9:,.1f} GB of disk space"
        raise SpecError(f"{needed} in `{folder}`, which has {free / 1e9:,.1f} GB free", help=help)


class _Transposed:
    """A temporary copy in which the draws of each label lie together. It is made once it is worth it."""

    def __init__(self) -> None:
        self._lock, self._takes = threading.Lock(), 0
        self._file: IO[bytes] | None = None

    def take(self, values: np.ndarray, positions: np.ndarray, axis: int) -> np.ndarray:
        with self._lock:
            self._takes += 1
            if self._takes <= _DIRECT_TAKES:
                return np.concatenate([part.take(positions, axis) for part in runs(values)])
            self._file = file = self._file or self._written(values, axis)
            found = np.empty((len(positions), *np.moveaxis(values, axis, 0).shape[1:]), values.dtype)
            for label, position in zip(found, (positions % values.shape[axis]).tolist(), strict=True):
                file.seek(position * label.nbytes)
                file.readinto(label)  # type: ignore[attr-defined]
        return np.moveaxis(found, 0, axis)

    def _written(self, values: np.ndarray, axis: int) -> IO[bytes]:
        file = _temporary_file(values.nbytes)
        weakref.finalize(self, file.close)
        for _, slab in slabs(values, axis):
            file.write(np.ascontiguousarray(np.moveaxis(slab, axis, 0)).data)
        return file


def _runs(values: np.ndarray) -> Iterator[slice]:
    step = max(1, PIECE // _stride(values))
    for start in range(0, len(values), step):
        yield slice(start, start + step)
        release(values)


def _stride(values: np.ndarray) -> int:
    """The bytes that one step along the first axis passes. The system maps the pages between them too."""
    return max(values.strides[0], values[:1].nbytes, 1)


def _mapping(values: object) -> _Mapping | None:
    while isinstance(values, np.ndarray):
        values = values.base
    return values if isinstance(values, _Mapping) else None


def _temporary_file(size: int) -> IO[bytes]:
    """Its space is reserved where that can be done, since a write to a mapping on a full disk is fatal."""
    file = tempfile.TemporaryFile(prefix="specc-", dir=folder_with_room(size))  # noqa: SIM115
    file.truncate(size)
    if hasattr(os, "posix_fallocate"):
        with suppress(OSError):  # Some file systems cannot.
            os.posix_fallocate(file.fileno(), 0, size)
    return file


def _is_on_disk(folder: str) -> bool:
    with suppress(OSError), open("/proc/self/mountinfo", errors="replace") as mounts:
        device = os.stat(folder).st_dev
        for line in mounts:
            if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return line.partition(" - ")[2].split()[0] not in _IN_MEMORY_SYSTEMS
    return True
