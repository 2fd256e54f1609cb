"""Records a generated module's log density and gradient as one graph of torch's own operators."""

from __future__ import annotations

import contextlib
import math
import warnings
from typing import Any

import torch

from specc.backends.module import Module
from specc.backends.program import Program
from specc.backends.pyro.density import log_unbounded
from specc.backends.pyro.script import write_script
from specc.backends.pyro.simplify import simplify
from specc.private import torch_fake_mode, torch_guards, torch_symbol, torch_tracer

aten = torch.ops.aten

# Under `fixed`, a dim's position in the program and its size; under `equal`, two dims' positions.
Assumptions = dict[str, list[list[int]]]


def compile_script(module: Module) -> tuple[str, Assumptions]:
    """TorchScript source, and what it assumes of the sizes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Some operators cannot be traced or written for an unknown size.
        with contextlib.suppress(NotImplementedError):
            return _compile(module, any_size=True)
        return _compile(module, any_size=False)


def _compile(module: Module, any_size: bool) -> tuple[str, Assumptions]:
    """The tensors hold no values, so the graph cannot depend on any, and large data cost nothing."""
    program, loaded = module.program, module.load()
    mode = torch_fake_mode()
    rulers = [mode.from_tensor(torch.empty(dim.size), static_shapes=not any_size) for dim in program.dims]
    sizes = {name: ruler.shape[0] for name, ruler in zip(program.dims.values(), rulers, strict=True)}
    symbols = [torch_symbol(size) for size in sizes.values()]
    with mode:
        point = torch.empty(sum(map(math.prod, loaded.free_shapes(sizes))), dtype=torch.float64)
        inputs = [
            torch.empty([sizes[dim] for dim in each.dims], dtype=getattr(torch, each.node.values.dtype.name))
            for each in program.inputs
        ]

    def density(point: Any, inputs: list[Any], rulers: list[Any]) -> Any:
        data = {each.identifier: values for each, values in zip(program.inputs, inputs, strict=True)}
        args = data, {name: ruler.shape[0] for name, ruler in zip(sizes, rulers, strict=True)}
        gradient, value = torch.func.grad_and_value(lambda at: log_unbounded(loaded, args, at))(point)
        return torch.cat([gradient, value[None]])

    tracer = torch_tracer(torch.func.functionalize(density), _FASTER)
    traced = tracer(point, inputs, rulers)
    simplify(traced.graph)
    return write_script(traced), _assumptions(symbols, torch_guards(mode), program)


def _assumptions(symbols: list[Any], guards: list[Any], program: Program) -> Assumptions:
    """A guard that two sizes are equal leaves them free. Any other fixes the sizes that it mentions."""
    equal, assumed = [], {None}
    for condition in guards:
        if condition.is_Equality and all(side in symbols for side in condition.args):
            equal.append([symbols.index(side) for side in condition.args])
        else:
            assumed |= condition.free_symbols
    fixed = [[at, dim.size] for at, dim in enumerate(program.dims) if symbols[at] in assumed]
    return {"fixed": fixed, "equal": equal}


def _index(source: Any, positions: list[Any]) -> Any:
    if len(positions) > 1 or positions[0].dim() != 1:
        return NotImplemented
    return aten.index_select(source, 0, positions[0])


def _index_put(target: Any, positions: list[Any], values: Any, accumulate: bool = False) -> Any:
    if not accumulate or len(positions) > 1 or positions[0].dim() != 1 or values.dim() != target.dim():
        return NotImplemented
    return aten.index_add(target, 0, positions[0], values)


# General indexing takes several times as long as its special case of one look-up.
_FASTER = {aten.index.Tensor: _index, aten.index_put.default: _index_put}
