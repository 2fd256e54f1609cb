"""The log density as a cached C function, which runs without the GIL and loads without PyMC."""

from __future__ import annotations

import contextlib
import ctypes
import pickle
import shutil
import sys
import types
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from specc.backends import cache
from specc.backends.base import LEVEL, Kernel, Module
from specc.backends.templating import fill, render
from specc.evaluate.space import FlatSpace
from specc.ir.nodes import Data

_LIBRARIES = ("pymc", "pytensor", "numba", "llvmlite", "numpy", "scipy")
_RECIPE = ("graph.py", "ops.py", "elementary.py")
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)


class NumbaKernel(Kernel):
    def __init__(self, compiled: Any, size: int, arrays: Mapping[Data, np.ndarray], sizes: list[int]) -> None:
        self.size = size
        self._compiled, self._sizes = compiled, sizes
        self._function = _SIGNATURE(compiled.log_density.address)
        # The table holds bare addresses, so the arrays must live as long as it does.
        self._arrays = {
            node: np.require(values, np.int32 if values.dtype.kind == "i" else np.float64, "CA")
            for node, values in arrays.items()
        }
        self._table = np.array([*(each.ctypes.data for each in self._arrays.values()), *sizes, 0], np.int64)
        self._table[-1] = self._table_address = self._table.ctypes.data
        self.callback = (compiled.log_density.address, compiled.copy.address, self._table_address)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        buffer = np.full(2 * self.size + 1, np.nan)
        buffer[: self.size] = point
        start, step = buffer.ctypes.data, 8 * self.size
        self._function(self.size, start, start + step, start + 2 * step, self._table_address)
        return float(buffer[-1]), buffer[self.size : -1]

    def with_values(self, values: Mapping[Data, np.ndarray]) -> Self:
        arrays = {node: np.asarray(values.get(node, old)) for node, old in self._arrays.items()}
        assert all(arrays[node].shape == node.values.shape for node in arrays)
        return type(self)(self._compiled, self.size, arrays, self._sizes)


def load_kernel(module: Module, build: Callable[[], Any]) -> NumbaKernel:
    """`build` gives the `pm.Model`; it is called only when the cache lacks this structure."""
    program = module.program
    wrapper = fill(
        "pymc/kernel.py.j2",
        priors=[prior.dims for prior in program.model.priors],
        inputs=program.inputs,
        level=LEVEL,
        axes={dim: number for number, dim in enumerate(program.dims)},
    )
    recipe = "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _RECIPE)
    folder = cache.folder("pymc", _LIBRARIES, render("pymc", program, structure_only=True), wrapper, recipe)

    def density(reuse_operations: bool) -> Any:
        instance = build()
        from specc.backends.pymc.graph import density_function

        return density_function(instance, program, reuse_operations)

    arrays = {each.node: each.node.values for each in program.inputs}
    sizes = [dim.size for dim in program.dims]
    return NumbaKernel(_compiled(folder, wrapper, density), FlatSpace(program.model).size, arrays, sizes)


def _compiled(folder: Path, wrapper: str, density: Callable[[bool], Any]) -> Any:
    name = f"specc_kernel_{folder.name}"
    if name in sys.modules:
        return sys.modules[name]
    # numba keeps its machine code beside this file, and trusts it while the file is unchanged.
    path = folder / "kernel.py"
    if (module := _cached(name, path, wrapper)) is not None:
        return module
    from filelock import FileLock

    # A second process waits for the first one's work.
    with FileLock(folder / "lock"):
        if (module := _cached(name, path, wrapper)) is not None:
            return module
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        path.write_text(wrapper, encoding="utf-8")
        try:
            return _run(name, path, wrapper, density(True))
        except (EOFError, pickle.UnpicklingError):
            # The damage is in PyTensor's own cache of operations.
            return _run(name, path, wrapper, density(False))


def _cached(name: str, path: Path, source: str) -> Any:
    if path.exists():
        with contextlib.suppress(Exception):  # Whatever is missing or damaged is compiled again.
            return _run(name, path, source, None)
    return None


def _run(name: str, path: Path, source: str, density: Any) -> Any:
    module = types.ModuleType(name)
    module.__dict__.update(__file__=str(path), density=density)
    sys.modules[name] = module
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(compile(source, str(path), "exec"), module.__dict__)
    except BaseException:
        del sys.modules[name]
        raise
    return module
