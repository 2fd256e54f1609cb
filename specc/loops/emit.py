"""Prints a kernel as an LLVM module, with the function `density(table, scratch, point, outputs)`.

The table holds the sizes, the addresses of the inputs, and what `Layout.entries` names. Nothing here depends
on the processor or the system.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from specc.loops.bounds import as_data
from specc.loops.layout import Layout
from specc.loops.memory import BLOCK, Memory
from specc.loops.printer import ACCESS, Printer
from specc.loops.scalars import REAL, ZERO, Scalar, extent_of, minimum, variable
from specc.loops.schedule import Item, Nest, Steps, Tile, schedule, statements_in
from specc.loops.statements import NEUTRAL, Buffer, Call, Store
from specc.loops.work import work_of
from specc.resources import TEMPLATES

# Reductions may be reordered, or they could not be vectorised.
_COMBINE = {
    "add": "fadd reassoc contract nsz double {}, {}",
    "multiply": "fmul reassoc nsz double {}, {}",
    "maximum": "call double @maximum(double {}, double {})",
    "minimum": "call double @minimum(double {}, double {})",
}


def emit(
    point: Buffer, outputs: Sequence[Buffer], inputs: Sequence[Buffer], sizes: int
) -> tuple[str, Layout]:
    """The module, and what a caller must give it. The `outputs` are all views of one argument."""
    items = schedule(outputs)
    memory = Memory(items, {point, *outputs, *inputs})
    printer = Printer(memory, {point: "%point"} | dict.fromkeys(outputs, "%outputs"), inputs, sizes)
    _Emitter(printer).items(items)
    frame = (TEMPLATES / "kernel.ll").read_text(encoding="utf-8")
    layout = Layout(
        entries=list(printer.entries),
        slots=list(map(as_data, memory.slot_sizes)),
        conditions=[
            (as_data(margin), list(map(as_data, loops))) for margin, loops in printer.bounds.conditions
        ],
        limits=[(inputs.index(buffer), as_data(size)) for buffer, size in printer.bounds.limits],
        work=as_data(work_of(items)),
    )
    return "\n".join([frame.replace("  ; BODY", printer.body), *printer.declarations]), layout


class _Emitter:
    def __init__(self, printer: Printer) -> None:
        self._out, self._memory = printer, printer.memory
        self._filled = set(self._memory.in_registers)

    def items(self, items: Sequence[Item]) -> None:
        for item in items:
            self._fill(item)
            match item:
                case Nest():
                    self._nest(item)
                case Tile():
                    self._tile(item)
                case Call():
                    self._call(item)
                case Steps():
                    with self._out.loop(item.loop.variable, ZERO, extent_of(item.loop.variable)):
                        self.items(item.body)

    def _fill(self, item: Item) -> None:
        """Initialises the buffers that `item` writes. Those that hold one block are left to each block."""
        out, stores = self._out, (each for each in statements_in(item) if isinstance(each, Store))
        for buffer in item.loop.buffers if isinstance(item, Steps) else [each.buffer for each in stores]:
            is_later = isinstance(item, Tile) and buffer in self._memory.in_tile
            if buffer.fill is None or buffer in self._filled or is_later:
                continue
            self._filled.add(buffer)
            size = self._memory.size(buffer)
            if buffer.fill == 0:
                length = out.operand(8 * size)
                out.line(
                    f"call void @llvm.memset.p0.i64(ptr {out.address(buffer)}, i8 0, i64 {length}, i1 false)"
                )
                continue
            with out.loop(at := variable(size, "fill"), ZERO, size, "vector"):
                out.line(f"store double {out.operand(buffer.fill)}, ptr {out.offset(buffer, at)}{ACCESS}")

    def _tile(self, tile: Tile) -> None:
        extent = extent_of(tile.rows)
        self._out.block_start = start = variable(extent, "block")
        with self._out.loop(start, ZERO, extent, step=BLOCK):
            for nest in tile.nests:
                self._fill(nest)
                self._nest(nest, (start, minimum(start + BLOCK, extent)))

    def _nest(self, nest: Nest, block: tuple[Scalar, Scalar] | None = None) -> None:
        out, first = self._out, nest.stores[0]
        if not first.loops:
            for store in nest.stores:
                self._store(store, out.operand(store.value))
            return
        *outer, inner = first.loops
        kind = "serial" if first.is_serial else "rows" if block else "matrix" if outer else "vector"
        with ExitStack() as stack:
            for each in outer:
                stack.enter_context(out.loop(each, ZERO, extent_of(each), "outer"))
            # A reduction over the inner loop accumulates in a register.
            totals = {store: out.stack_slot(REAL) for store in nest.stores if store.reduces_inner_loop}
            for store, total in totals.items():
                out.line(f"store double {out.operand(NEUTRAL[store.combine])}, ptr {total}")
            with out.loop(inner, *(block or (ZERO, extent_of(inner))), kind):
                for store in nest.stores:
                    value = out.operand(store.value)
                    if store.buffer not in self._memory.in_registers:
                        self._store(store, value, totals.get(store))
                    if store.combine == "set" and store.buffer.writes == [store]:
                        out.remember(store.buffer.load(store.index), value)
            for store, total in totals.items():
                self._store(store, out.assign(f"load double, ptr {total}"))

    def _store(self, store: Store, value: str, pointer: str | None = None) -> None:
        out = self._out
        pointer = pointer or out.pointer(store.buffer, store.index)
        if store.combine != "set":
            value = out.assign(
                _COMBINE[store.combine].format(out.assign(f"load double, ptr {pointer}{ACCESS}"), value)
            )
        out.line(f"store double {value}, ptr {pointer}{ACCESS}")

    def _call(self, call: Call) -> None:
        out, pointers = self._out, list(map(self._by_reference, call.arguments))
        pointers += [out.stack_slot("i32")] if call.status else []
        out.line(
            f"call void {out.entry(call.routine, 'ptr')}({', '.join(f'ptr {each}' for each in pointers)})"
        )
        if call.status:
            info = out.assign(f"sitofp i32 {out.assign(f'load i32, ptr {pointers[-1]}')} to double")
            out.line(f"store double {info}, ptr {out.address(call.status)}")

    def _by_reference(self, argument: str | float | Scalar | Buffer) -> str:
        out = self._out
        if isinstance(argument, Buffer):
            return out.address(argument)
        if isinstance(argument, Scalar):
            type, value = "i32", out.assign(f"trunc i64 {out.operand(argument)} to i32")
        elif isinstance(argument, str):
            type, value = "i8", str(ord(argument))
        else:
            type, value = REAL, out.operand(argument)
        out.line(f"store {type} {value}, ptr {(pointer := out.stack_slot(type))}")
        return pointer
