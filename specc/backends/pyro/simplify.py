"""Fewer operators in a traced graph: on small tensors, each costs about the same whatever it does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from specc.private import (
    torch_factorisation_check,
    torch_mode_of,
    torch_operator,
    torch_shapes_agree,
    torch_unsafe_view,
)

aten = torch.ops.aten

_COPIES = {aten.alias, aten.clone, aten.detach, aten.lift_fresh_copy}
_RESHAPES = {aten.expand, aten.view, torch_unsafe_view()}
# These read the shape of their first operand, and none of its values.
_BY_SHAPE = {
    *(aten.empty_like, aten.full_like, aten.ones_like, aten.zeros_like, aten.fill),
    *(aten.new_empty, aten.new_full, aten.new_ones, aten.new_zeros),
}
_ARITHMETIC = (aten.add, aten.sub, aten.mul, aten.div)


def simplify(graph: Graph) -> None:
    """Rewrites in place. Afterwards `varies` tells which nodes depend on the first input's values."""
    for rules in ((_tensor_operands, _no_op, _signs, _regroup), (_signs, _regroup), (_fuse,)):
        _sweep(graph, rules)
    _prune(graph)


def varies(value: Any) -> bool:
    return isinstance(value, Node) and value.meta["varies"]


def is_check(node: Node) -> bool:
    """Whether it raises when a factorisation has failed."""
    return _operator(node) is torch_factorisation_check()


def _sweep(graph: Graph, rules: tuple[Callable[[Node], Node | None], ...]) -> None:
    _prune(graph)
    known: dict[str, Node] = {}
    settled: set[Node] = set()
    for position, node in enumerate(list(graph.nodes)):
        node.meta["varies"] = position == 0 or _reads_point(node)
        if node.op != "call_function":
            settled.add(node)
            continue
        best = node
        with graph.inserting_before(node):
            for rule in rules:
                if best not in settled and (better := rule(best)) is not None:
                    best = better
        if best not in settled:
            best = known.setdefault(repr((best.target, best.args, best.kwargs)), best)
        settled.add(best)
        if best is not node:
            node.replace_all_uses_with(best)


def _prune(graph: Graph) -> None:
    for node in reversed(graph.nodes):
        if node.op in ("call_function", "get_attr") and not node.users and not is_check(node):
            graph.erase_node(node)


def _reads_point(node: Node) -> bool:
    if isinstance(node.meta.get("val"), int | torch.SymInt):
        return False
    operands = node.args[1:] if _operator(node) in _BY_SHAPE else node.args
    found: list[Node] = []
    torch.fx.map_arg((operands, node.kwargs), found.append)
    return any(map(varies, found))


def _operator(node: Any) -> Any:
    return torch_operator(node.target) if isinstance(node, Node) else None


def _call(graph: Graph, target: Any, *args: Any, **kwargs: Any) -> Node:
    """A new node, of an elementwise operator."""
    node = graph.call_function(target, args, kwargs)
    shapes = [each.meta["val"].shape for each in node.all_input_nodes]
    with torch_mode_of(next(iter(graph.nodes)).meta["val"]):
        node.meta["val"] = torch.empty(torch.broadcast_shapes((), *shapes), dtype=torch.float64)
    node.meta["varies"] = _reads_point(node)
    return node


def _is_double(value: Any) -> bool:
    return isinstance(value, Node) and getattr(value.meta.get("val"), "dtype", None) == torch.float64


def _is_arithmetic(node: Any, *operators: Any) -> bool:
    """One of `operators`, on float64 tensors and without options."""
    return _operator(node) in operators and not node.kwargs and all(map(_is_double, node.args))


def _can_stand_for(operand: Any, node: Node) -> bool:
    if not (_is_double(operand) and _is_double(node)):
        return False
    return torch_shapes_agree(operand.meta["val"].shape, node.meta["val"].shape)


def _number(value: Any) -> float | None:
    """What every element is, where the graph itself says so."""
    while _operator(value) in _RESHAPES:
        value = value.args[0]
    if isinstance(value, int | float):
        return value
    if _operator(value) in (aten.full, aten.full_like):
        return _number(value.args[1])
    return {aten.ones_like: 1, aten.zeros_like: 0, aten.zeros: 0}.get(_operator(value))


def _tensor_operands(node: Node) -> Node | None:
    """A Python number would be made a tensor anew in every call."""
    if _operator(node) not in (*_ARITHMETIC, aten.rsub) or node.kwargs or len(node.args) != 2:
        return None
    tensor, number = node.args
    if not (varies(node) and _is_double(tensor) and isinstance(number, int | float)):
        return None
    constant = _call(node.graph, aten.full.default, [], float(number), dtype=torch.float64)
    if _operator(node) is aten.rsub:
        return _call(node.graph, aten.sub.Tensor, constant, tensor)
    return _call(node.graph, _operator(node).Tensor, tensor, constant)


def _no_op(node: Node) -> Node | None:
    """x * 1, x + 0, x ** 1, a copy, or a view in the same shape."""
    function = _operator(node)
    if function in _COPIES:
        return node.args[0]
    if function in _RESHAPES:
        return node.args[0] if _can_stand_for(node.args[0], node) else None
    neutral = {aten.add: 0, aten.sub: 0, aten.mul: 1, aten.div: 1, aten.pow: 1}.get(function)
    if neutral is None or node.kwargs or len(node.args) != 2:
        return None
    orders = [node.args, node.args[::-1]] if function in (aten.add, aten.mul) else [node.args]
    return next((x for x, other in orders if _number(other) == neutral and _can_stand_for(x, node)), None)


def _signs(node: Node) -> Node | None:
    """Absorbs a negation into a sum, or into a factor that is computed only once."""
    graph = node.graph
    if _is_arithmetic(node, aten.neg) and _operator(node.args[0]) is aten.neg:
        return node.args[0].args[0]
    if not (varies(node) and _is_arithmetic(node, *_ARITHMETIC)):
        return None
    function, (left, right) = _operator(node), node.args
    if function in (aten.add, aten.sub) and _operator(right) is aten.neg:
        return _call(graph, (aten.sub if function is aten.add else aten.add).Tensor, left, right.args[0])
    if function is aten.add and _operator(left) is aten.neg:
        return _call(graph, aten.sub.Tensor, right, left.args[0])
    if function in (aten.mul, aten.div) and _operator(left) is aten.neg and not varies(right):
        return _call(graph, function.Tensor, left.args[0], _call(graph, aten.neg.default, right))
    return None


def _regroup(node: Node) -> Node | None:
    """(x * a) * b as x * (a * b), where only x varies."""
    if not _is_arithmetic(node, aten.mul):
        return None
    inner, outer = sorted(node.args, key=varies, reverse=True)
    if varies(outer) or not varies(inner) or not _is_arithmetic(inner, aten.mul):
        return None
    x, factor = sorted(inner.args, key=varies, reverse=True)
    if varies(factor):
        return None
    return _call(node.graph, aten.mul.Tensor, x, _call(node.graph, aten.mul.Tensor, factor, outer))


def _fuse(node: Node) -> Node | None:
    """a + b * c and a + b / c as one operator."""
    if not (varies(node) and _is_arithmetic(node, aten.add, aten.sub)):
        return None
    is_sum = _operator(node) is aten.add
    for first, second in [node.args, node.args[::-1]] if is_sum else [node.args]:
        if varies(second) and len(second.users) == 1 and _is_arithmetic(second, aten.mul, aten.div):
            fused = aten.addcmul if _operator(second) is aten.mul else aten.addcdiv
            return _call(node.graph, fused.default, first, *second.args, value=1 if is_sum else -1)
    return None
