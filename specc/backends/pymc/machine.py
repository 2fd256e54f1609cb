"""A numba C function as machine code that loads without numba, whose start-up is half of a small fit."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import llvmlite.binding as llvm

from specc import private


@dataclass(frozen=True, eq=False)
class MachineCode:
    """`links` names what the code calls: a part of numba's runtime, or with None a symbol of the process."""

    code: bytes
    counting: bytes  # see `_unlocked_counting`
    entry: str
    links: dict[str, str | None]
    environments: dict[str, Any]  # the Python objects that each function reads, if any, by its pointer
    is_portable: bool  # it holds no address of this process

    @classmethod
    def of(cls, function: Any) -> MachineCode:
        code, module, environments, is_portable = private.numba_object(function)
        runtime = {address: name for name, address in private.numba_runtime().items()}
        needed = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
        links = {
            name: runtime.get(address)
            for name in needed
            if name.encode() in code and (address := llvm.address_of_symbol(name))
        }
        return cls(code, _unlocked_counting(), function.native_name, links, environments, is_portable)

    @cached_property
    def address(self) -> int:
        """Raises `LookupError` where this process lacks something that the code calls."""
        engine, runtime = self._engine, private.numba_runtime()
        for name, source in self.links.items():
            if source is not None:
                llvm.add_symbol(name, runtime[source])
            elif not llvm.address_of_symbol(name):
                raise LookupError(name)
        for code in (self.counting, self.code):
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        for name, environment in self.environments.items():
            if pointer := engine.get_global_value_address(name):
                ctypes.c_void_p.from_address(pointer).value = id(
                    environment or private.numba_blank_environment()
                )
        return engine.get_function_address(self.entry)

    @cached_property
    def _engine(self) -> Any:
        return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


@cache
def _unlocked_counting() -> bytes:
    """numba's own counting of references, without its locks. Linked first, it replaces the weak original.

    No array of a kernel leaves the thread that made it, and the locks are half the time of a small gradient.
    """
    text, counters = private.numba_counting()
    module, target = llvm.parse_assembly(text), _target()
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration:
            each.linkage = "external" if each.name in counters else "internal"
    builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=2))
    passes = builder.getModulePassManager()
    passes.add_lower_atomic_pass()
    passes.run(module, builder)
    return bytes(target.emit_object(module))


def processor() -> str:
    """Machine code suits only the processor that it was made for."""
    return f"{llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
