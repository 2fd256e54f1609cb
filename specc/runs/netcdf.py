"""netCDF files in ArviZ's layout, written and read as plain HDF5.

A netCDF dim is a dimension scale. xarray is slow to import, and h5netcdf slow for each variable.
"""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from specc.runs.groups import ATTRIBUTES, VARIABLE_SUFFIX, Group, as_typed, escape
from specc.storage import is_large, mapped, pieces


class _Unfailing(io.FileIO):
    """HDF5 crashes the process when a write fails, as on a full disk, so the error waits until it is done."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.error = self.error or error
        return size or 0


def write_groups(path: Path, groups: Mapping[str, Group]) -> None:
    import h5py

    # Arrays are aligned, so that they can be mapped.
    with (
        _Unfailing(path, "w+") as stream,
        h5py.File(stream, "w", track_order=True, alignment_interval=8) as file,
    ):
        for name, group in groups.items():
            section = file.create_group(name, track_order=True)
            section.attrs.update(ATTRIBUTES)
            for dim, labels in group.coords.items():
                _write_array(section, dim, labels).make_scale(dim)
            for variable, (dims, values) in group.variables.items():
                attach_dims(_write_array(section, variable, values), dims, section)
    if stream.error:
        raise stream.error


def attach_dims(dataset: Any, dims: tuple[str, ...], section: Any) -> None:
    for axis, dim in zip(dataset.dims, dims, strict=True):
        axis.attach_scale(section[dim])


def _write_array(section: Any, name: str, values: np.ndarray) -> Any:
    import h5py

    is_bool = values.dtype == bool
    if values.dtype == object:
        # A string in netCDF ends at its first NUL.
        texts = [text.replace("\0", "␀") for text in values.flat]
        values = np.array(texts, dtype=h5py.string_dtype()).reshape(values.shape)
    stored = values.astype(np.int8) if is_bool else values
    if is_large(stored.nbytes):
        dataset = section.create_dataset(name, stored.shape, stored.dtype, track_order=True)
        for piece in pieces(stored):
            dataset[piece] = stored[piece]
    else:
        dataset = section.create_dataset(name, data=stored, track_order=True)
    if is_bool:
        dataset.attrs["dtype"] = "bool"  # netCDF has no such type; this is xarray's convention for it.
    return dataset


def read_draws(path: Path, priors: Collection[str]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The draws of the priors, and the sampler's statistics. A damaged file raises HDF5's own errors."""
    import h5py

    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        posterior = _child(file, "posterior")
        draws = {}
        for prior in priors:
            name = escape(prior) + VARIABLE_SUFFIX * (prior in ("chain", "draw"))
            draws[prior] = _numbers(_child(posterior, name), stream)
        stats = _child(file, "sample_stats") if "sample_stats" in list(file) else {}
        names = [name for name in stats if name not in ("chain", "draw")]
        return draws, {as_typed(name): _numbers(_child(stats, name), stream) for name in names}


def _child(parent: Any, name: str) -> Any:
    """HDF5 can link to other files, which a stranger's run must not make specc read."""
    import h5py

    if not isinstance(parent.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"it does not hold `{as_typed(name)}`")
    return parent[name]


def _numbers(dataset: Any, stream: IO[bytes]) -> np.ndarray:
    """A large array stays in the file, unless another program has stored it in chunks."""
    if (
        dataset.external
        or dataset.is_virtual
        or dataset.dtype.kind not in "fiu"
        or dataset.nbytes > os.fstat(stream.fileno()).st_size
    ):
        raise ValueError(f"`{dataset.name}` is not an array of numbers stored in the file")
    offset = dataset.id.get_offset() if is_large(dataset.nbytes) else None
    values = np.asarray(dataset) if offset is None else mapped(stream, offset, dataset.shape, dataset.dtype)
    return values.astype(bool) if "dtype" in dataset.attrs else values
