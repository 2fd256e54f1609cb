"""The one place that chooses names in generated code."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable

# What the templates themselves import or define.
_TEMPLATE_NAMES = "F Path constraints coords data dist guide math model np pm pt pyro pytensor self torch"
_BUILTINS_IN_USE = ("float", "int", "len", "super")
RESERVED = frozenset({*keyword.kwlist, *_TEMPLATE_NAMES.split(), *_BUILTINS_IN_USE})
# The dims of a trace, and the arguments of PyTensor's functions, which PyMC calls with variables by name.
RESERVED_SITES = ("chain", "draw", "__sample__", "self", "output_subset")


class Names:
    """Hands out each name once."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def claim(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}_" if keyword.iskeyword(wanted) and number == 2 else f"{wanted}_{number}"
        self._taken.add(name)
        return name


def identifier(text: str) -> str:
    """`text` as a Python name. Python itself folds names by NFKC, and mangles those that start with `__`."""
    folded = unicodedata.normalize("NFKC", text)
    name = "".join(character if f"_{character}".isidentifier() else "_" for character in folded)
    name = re.sub("_+", "_", name).strip("_")
    return name if name.isidentifier() else f"v_{name}"


def site_name(text: str) -> str:
    """`text` as the name of a variable or dim. PyMC gives `::` and a closing `__` meanings of its own."""
    return text if text.isprintable() and not re.search("::|/|:$|^:|__$", text) else identifier(text)


def class_name(text: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in identifier(text).split("_")) + "Model"
