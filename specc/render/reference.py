"""The reference page of distributions and functions. `python -m specc.render.reference FILE` writes it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import jinja2

from specc import catalog
from specc.catalog.derived import DERIVED
from specc.catalog.entry import Entry, Parameter
from specc.catalog.functions import FUNCTIONS, Function
from specc.catalog.scalar import Scalar
from specc.lower import BUILTINS, EXPANDED, KERNELS, signature
from specc.resources import TEMPLATES


def reference() -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(call=_call, function_call=_function_call, support=_support, optional=_optional)
    return environment.get_template("reference.md.j2").render(
        subjects=catalog.subjects(),
        expanded=EXPANDED,
        kernels=KERNELS,
        functions=[function for function in FUNCTIONS.values() if function.meaning],
        derived=DERIVED,
        builtins={name: each for name, each in BUILTINS.items() if name not in DERIVED},
    )


def _call(name: str, parameters: Sequence[Parameter]) -> str:
    return signature(name, [each for each in parameters if not each.internal])


def _function_call(function: Function) -> str:
    operands = {1: "x", 2: "a, b", 3: "condition, a, b"}[function.arity]
    return f"{function.name}({operands if function.kind == 'elementwise' else 'x, dim'})"


def _optional(parameters: Sequence[Parameter]) -> str:
    names = [f"`{each.name}`" for each in parameters if each.optional and not each.internal]
    return f" Optional: {', '.join(names)}." if names else ""


def _support(entry: Entry) -> str:
    """The bounds on a draw, where it has any."""
    if not isinstance(entry, Scalar) or entry.lower is None:
        return ""
    lower, upper = (
        end if end is None or isinstance(end, str) else f"{end:g}" for end in (entry.lower, entry.upper)
    )
    sign = "<" if entry.open else "≤"
    return f" Support: {lower} {sign} x" + (f" {sign} {upper}." if upper else ".")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8", newline="\n")
