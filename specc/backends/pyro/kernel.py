"""The log density as cached TorchScript, which loads without Pyro."""

from __future__ import annotations

import contextlib
import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from specc.backends import cache
from specc.backends.base import Kernel
from specc.backends.module import Module
from specc.evaluate.space import FlatSpace
from specc.ir.nodes import Data
from specc.private import torch_script, torch_script_as_written

_RECIPE = ("density.py", "trace.py", "simplify.py", "script.py")


class TorchKernel(Kernel):
    """It keeps nothing between calls, so threads may share it, and it can be pickled for other processes."""

    def __init__(
        self, source: str, size: int, tensors: Mapping[Data, Any], sizes: list[int], device: str
    ) -> None:
        self.size = size
        self._source, self._tensors, self._sizes, self._device = source, tensors, sizes, device
        script, where = _compiled(source), torch.device(device)
        rulers = [torch.empty(()).expand(length) for length in sizes]
        point = torch.zeros(size, dtype=torch.float64, device=where)
        self._prepared = _run(script.prepare, where, point, *tensors.values(), *rulers)
        self._where, self._density = where, script.density

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        at = torch.from_numpy(np.array(point, dtype=np.float64))
        result = _run(self._density, self._where, at, *self._prepared).numpy()
        return float(result[-1]), result[:-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source, self.size, self._tensors, self._sizes, self._device)

    def with_values(self, values: Mapping[Data, np.ndarray]) -> Self:
        tensors = {
            node: _tensor(node, values[node], self._device) if node in values else old
            for node, old in self._tensors.items()
        }
        return type(self)(self._source, self.size, tensors, self._sizes, self._device)


def load_kernel(module: Module, device: str) -> TorchKernel:
    program, structure = module.program, replace(module, structure_only=True)
    signature = [(each.dims, each.node.values.dtype.name) for each in program.inputs]
    recipe = [Path(__file__).with_name(name).read_text(encoding="utf-8") for name in _RECIPE]
    layout = repr((signature, list(program.dims.values())))
    folder = cache.folder("pyro", ("torch", "pyro"), structure.source, layout, *recipe)
    sizes = [dim.size for dim in program.dims]
    if (source := _find(folder, sizes)) is None:
        from specc.backends.pyro.trace import compile_script

        source, assumptions = compile_script(structure)
        _store(folder, {**assumptions, "source": source})
    tensors = {each.node: _tensor(each.node, each.node.values, device) for each in program.inputs}
    return TorchKernel(source, FlatSpace(program.model).size, tensors, sizes, device)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """On arrays of this size torch's own threads wait longer than they work, and change the last digits."""
    before = torch.get_num_threads()
    if before == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _run(function: Any, *args: Any) -> Any:
    with one_thread(), torch.inference_mode(), torch_script_as_written():
        return function(*args)


def _tensor(node: Data, values: np.ndarray, device: str) -> Any:
    array = np.array(values, dtype=node.values.dtype, order="C")
    assert array.shape == node.values.shape
    return torch.tensor(array, device=device)


@lru_cache(maxsize=32)
def _compiled(source: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch_script(source)


def _find(folder: Path, sizes: list[int]) -> str | None:
    """A script that suits these sizes."""
    for path in sorted(folder.glob("*.script")):
        if (content := cache.fetch(path)) is not None and _suits(entry := json.loads(content), sizes):
            return entry["source"]
    return None


def _suits(entry: Mapping[str, Any], sizes: list[int]) -> bool:
    """Tracing takes a size that it does not fix to be at least 2."""
    fixed = dict(entry["fixed"])
    are_equal = all(sizes[one] == sizes[other] for one, other in entry["equal"])
    return are_equal and all(size == fixed.get(at, max(size, 2)) for at, size in enumerate(sizes))


def _store(folder: Path, entry: Mapping[str, Any]) -> None:
    """Scripts for other sizes share the folder, so each is named by its content."""
    content = json.dumps(entry).encode()
    cache.store(folder / f"{hashlib.sha256(content).hexdigest()[:32]}.script", content)
