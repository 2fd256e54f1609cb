"""netCDF files in ArviZ's layout, written and read without xarray, which is slow to import."""

from __future__ import annotations

import io
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from specc.runs.groups import VARIABLE_SUFFIX, Group, as_typed, escape

ATTRIBUTES = {"inference_library": "specc"}


def write_groups(path: Path, groups: Mapping[str, Group]) -> None:
    import h5netcdf

    # HDF5 crashes the process when a write fails, as on a full disk, so it writes only to memory.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        for name, group in groups.items():
            section = file.create_group(name)
            section.attrs.update(ATTRIBUTES)
            section.dimensions = {dim: len(labels) for dim, labels in group.coords.items()}
            for dim, labels in group.coords.items():
                _write_variable(section, dim, (dim,), labels)
            for variable, (dims, values) in group.variables.items():
                _write_variable(section, variable, dims, values)
    path.write_bytes(image.getbuffer())


def _write_variable(section: Any, name: str, dims: tuple[str, ...], values: np.ndarray) -> None:
    import h5py

    if values.dtype == object:
        # A string in netCDF ends at its first NUL.
        texts = np.array([text.replace("\0", "␀") for text in values.flat], dtype=object)
        section.create_variable(name, dims, h5py.string_dtype(), data=texts.reshape(values.shape))
    elif values.dtype == bool:
        # netCDF has no such type; this is xarray's convention for it.
        section.create_variable(name, dims, data=values.astype(np.int8)).attrs["dtype"] = "bool"
    else:
        section.create_variable(name, dims, data=values)


def read_draws(path: Path, priors: Collection[str]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The draws of the priors, and the sampler's statistics. Damage raises whatever HDF5 makes of it."""
    import h5py

    room = path.stat().st_size
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        posterior = _child(file, "posterior")
        draws = {}
        for prior in priors:
            name = escape(prior) + VARIABLE_SUFFIX * (prior in ("chain", "draw"))
            draws[prior] = _numbers(_child(posterior, name), room)
        stats = _child(file, "sample_stats") if "sample_stats" in list(file) else {}
        names = [name for name in stats if name not in ("chain", "draw")]
        return draws, {as_typed(name): _numbers(_child(stats, name), room) for name in names}


def _child(parent: Any, name: str) -> Any:
    """HDF5 can link to other files, which a stranger's run must not make specc read."""
    import h5py

    if not isinstance(parent.get(name, getlink=True), h5py.HardLink):
        raise ValueError(f"it does not hold `{as_typed(name)}`")
    return parent[name]


def _numbers(dataset: Any, room: int) -> np.ndarray:
    if dataset.external or dataset.is_virtual or dataset.dtype.kind not in "fiu" or dataset.nbytes > room:
        raise ValueError(f"`{dataset.name}` is not an array of numbers stored in the file")
    values = np.asarray(dataset)
    return values.astype(bool) if "dtype" in dataset.attrs else values
