"""A model's log density and gradient as cached machine code, which runs without the GIL or the library."""

from __future__ import annotations

import ctypes
import functools
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from specc import private
from specc.backends import cache
from specc.backends.base import Kernel
from specc.backends.interrupts import keeping_interrupts
from specc.backends.module import Module
from specc.backends.signature import Signature
from specc.errors import SpecError
from specc.ir.nodes import Data
from specc.loops import machine
from specc.loops.arrays import Array
from specc.loops.layout import Layout, evaluate
from specc.loops.scalars import Unsupported
from specc.resources import TEMPLATES

# From a module and its arguments to its log density, and the gradient in each prior.
Differentiate = Callable[[Module, Signature], tuple[Array, Sequence[Array]]]

_DENSITY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)
_THREAD_NAME = ctypes.cast(ctypes.pythonapi.PyThread_get_thread_ident, ctypes.c_void_p).value or 0
_HEADER, _LINE = 16, 8  # in float64s: the start of a workspace (see kernel.ll), and a cache line


class Compiled:
    """The machine code of one structure of model."""

    def __init__(self, entry: bytes) -> None:
        header, _, code = entry.partition(b"\n")
        self.layout, self.code = Layout(**json.loads(header)), machine.MachineCode(code)
        self.density = _DENSITY(self.code.address("density"))


_loaded: dict[Path, Compiled] = {}


class NativeKernel(Kernel):
    """Compiled code on some data. Each thread that calls it has scratch memory of its own."""

    def __init__(self, compiled: Compiled, signature: Signature, arrays: Mapping[Data, np.ndarray]) -> None:
        """`arrays` have been checked, and are laid out as the code reads them."""
        self.size, self.compiled, self.signature, self.arrays = signature.size, compiled, signature, arrays
        self.work = evaluate(compiled.layout.work, signature.sizes)
        offsets = compiled.layout.offsets(signature.sizes)
        entries = [
            private.scipy_routine(e) if isinstance(e, str) else offsets[e] for e in compiled.layout.entries
        ]
        # It holds bare addresses, so the arrays must live as long as it does.
        self._table = np.array(
            [*signature.sizes, *(each.ctypes.data for each in arrays.values()), *entries], np.int64
        )
        self._address, self._scratch, self._threads = self._table.ctypes.data, offsets[-1], threading.local()

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if (own := getattr(self._threads, "memory", None)) is None:
            memory = [_aligned(length) for length in (self._scratch, self.size, self.size + 1)]
            own = self._threads.memory = (*memory, [each.ctypes.data for each in memory])
        _, held, outputs, addresses = own
        held[:] = point
        self.compiled.density(self._address, *addresses)
        return float(outputs[-1]), outputs[:-1].copy()

    def with_values(self, values: Mapping[Data, np.ndarray]) -> Self:
        arrays = {
            node: _bound(self.compiled, self.signature, number, values[node]) if node in values else old
            for number, (node, old) in enumerate(self.arrays.items())
        }
        return type(self)(self.compiled, self.signature, arrays)

    def callback(self, threads: int) -> tuple[int, int, int, object]:
        workspaces = [_aligned(_HEADER + self.size + _LINE + self._scratch) for _ in range(threads)]
        for each in workspaces:
            each[:_HEADER] = 0
        shared = np.array([self._address, _THREAD_NAME, threads, *(each.ctypes.data for each in workspaces)])
        code = self.compiled.code
        return (
            code.address("log_density"),
            code.address("copy"),
            shared.ctypes.data,
            (self, shared, workspaces),
        )


def load_kernel(module: Module, libraries: tuple[str, ...], differentiate: Differentiate) -> NativeKernel:
    """`differentiate` is called only if the cache lacks this structure."""
    signature, structure = Signature(module.program), replace(module, structure_only=True)
    texts = (structure.source, signature.text, _compiler_source(module.backend), machine.processor())
    path = cache.folder(module.backend, ("llvmlite", *libraries), *texts) / "kernel"
    if path not in _loaded:
        _loaded[path] = Compiled(cache.fetch(path) or _compile(path, structure, signature, differentiate))
    compiled = _loaded[path]
    compiled.layout.check_sizes(signature.sizes)
    inputs = enumerate(each.node for each in module.program.inputs)
    return NativeKernel(
        compiled, signature, {n: _bound(compiled, signature, at, n.values) for at, n in inputs}
    )


@keeping_interrupts()
def _compile(path: Path, module: Module, signature: Signature, differentiate: Differentiate) -> bytes:
    # A second process waits for the first one's work.
    with cache.locked(path):
        if (entry := cache.fetch(path)) is None:
            try:
                text, layout = signature.emit(*differentiate(module, signature))
            except Unsupported as error:
                help = "this is a gap in specc; the other `--backend` may compile it"
                raise SpecError(
                    f"cannot compile this model: the loop compiler lacks {error}", help=help
                ) from error
            entry = json.dumps(asdict(layout)).encode() + b"\n" + machine.compile_object(text)
            cache.store(path, entry)
    return entry


def _bound(compiled: Compiled, signature: Signature, number: int, values: np.ndarray) -> np.ndarray:
    """An input as the code reads it, once it is known that the code will stay within its arrays."""
    node, storage = signature.program.inputs[number].node, signature.storage[number]
    if np.shape(values) != node.values.shape:
        raise IndexError(f"`{node.name}` must have the shape {node.values.shape}")
    compiled.layout.check_indices(number, values, signature.sizes)
    ones = [axis for axis in range(np.ndim(values)) if axis not in storage.axes]
    type = np.int32 if node.values.dtype.kind == "i" else np.float64
    return np.require(np.transpose(values, ones + storage.axes), type, ["C", "A"])


def _aligned(length: int) -> np.ndarray:
    block = np.empty(length + _LINE)
    return block[-block.ctypes.data // 8 % _LINE :][:length]


@functools.cache
def _compiler_source(backend: str) -> str:
    here = Path(__file__).parent
    files = [*sorted(here.parent.glob("loops/*.py")), *sorted(here.glob(f"{backend}/*.py"))]
    files += [here / "signature.py", TEMPLATES / "kernel.ll"]
    return "".join(path.read_text(encoding="utf-8") for path in files)
