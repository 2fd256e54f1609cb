"""A traced graph as TorchScript source: text that is quick to compile, and runs without the GIL.

`prepare(device, point, *inputs)` works out, once, all that does not depend on the point's values.
`density(device, point, *prepared)` gives the gradient, followed by the log density.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from specc.backends.pyro.simplify import is_check, varies
from specc.private import torch_operator, torch_unsafe_view

# With copies simplified away, strides may no longer allow a view.
_RENAMED = {
    "view": "reshape",
    torch_unsafe_view().__name__: "reshape",
    "sym_size": "size",
    "sym_numel": "numel",
}
_SIGNS = {operator.add: "+", operator.sub: "-", operator.mul: "*", operator.floordiv: "//"}


def write_script(traced: GraphModule) -> str:
    nodes = list(traced.graph.nodes)
    point, *inputs = (node for node in nodes if node.op == "placeholder")
    (result,) = nodes[-1].all_input_nodes
    steps = [node for node in nodes[1:-1] if varies(node) or is_check(node)]
    needed = [result, *(each for node in steps for each in node.all_input_nodes)]
    prepared = [node for node in dict.fromkeys(needed) if not varies(node)]

    before = _ancestors(prepared)
    prepare = [_assignment(node, traced) for node in nodes if node in before and node.op != "placeholder"]
    density = [f"{_name(point)} = {_name(point)}.to(device, copy=True)"]  # aligned, for repeatable sums
    density += [_assignment(node, traced) for node in steps if not is_check(node)]
    for check in filter(is_check, steps):
        failed = f"{_spell(check.args[0])}.any()"
        density.append(f"{_name(result)} = {_name(result)}.masked_fill({failed}, {_spell(math.nan)})")
    return _function("prepare", [point, *inputs], prepare, f"({_spell(prepared)[1:-1]},)") + _function(
        "density", [point, *prepared], density, f"{_name(result)}.cpu()"
    )


def _ancestors(roots: list[Node]) -> set[Node]:
    found, waiting = set(roots), list(roots)
    while waiting:
        new = set(waiting.pop().all_input_nodes) - found
        found |= new
        waiting.extend(new)
    return found


def _function(name: str, parameters: list[Node], lines: list[str], result: str) -> str:
    typed = ", ".join(f"{_name(node)}: {_type(node.meta.get('val'))}" for node in parameters)
    return "\n    ".join([f"def {name}(device: torch.device, {typed}):", *lines, f"return {result}\n"])


def _type(value: Any) -> str:
    if isinstance(value, int | torch.SymInt):
        return "int"
    return "float" if isinstance(value, float | torch.SymFloat) else "torch.Tensor"


def _name(node: Node) -> str:
    return f"v_{node.name}"


def _assignment(node: Node, traced: GraphModule) -> str:
    return f"{_name(node)} = {_expression(node, traced)}"


def _expression(node: Node, traced: GraphModule) -> str:
    args = [_spell(each) for each in node.args]
    if node.op == "get_attr":
        constant = getattr(traced, node.target)
        return f"torch.tensor({_spell(constant.tolist())}, dtype={constant.dtype}, device=device)"
    if node.target is operator.getitem:
        return f"{args[0]}[{args[1]}]"
    if node.target in _SIGNS:
        return f" {_SIGNS[node.target]} ".join(args)
    if (called := torch_operator(node.target)) is None:
        raise NotImplementedError(node.target)
    name = called.__name__
    if name in ("index", "index_put"):
        args[1] = f"torch.jit.annotate(List[Optional[torch.Tensor]], {args[1]})"
    options = {key: _spell(value) for key, value in node.kwargs.items() if key != "pin_memory"}
    if name == "full":
        options["device"] = "device"
    args += [f"{key}={value}" for key, value in options.items()]
    return f"torch.ops.aten.{_RENAMED.get(name, name)}({', '.join(args)})"


def _spell(value: Any) -> str:
    if isinstance(value, Node):
        return _name(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, torch.device):
        return "device"
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)
