"""What a compiled kernel needs of its caller, as plain data that the cache can hold."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A polynomial in the sizes: each coefficient, with the numbers of the sizes in its product.
Polynomial = list[tuple[int, list[int]]]
_LINE = 8  # float64s in a cache line


@dataclass(frozen=True)
class Layout:
    entries: list[str | int]  # the end of the table: the addresses of routines, and the offsets of slots
    slots: list[Polynomial]  # the length of each part of the scratch memory
    conditions: list[tuple[Polynomial, list[Polynomial]]]  # not negative, unless one of the others is 0
    limits: list[tuple[int, Polynomial]]  # an input of indices, and the size of an axis that it indexes
    work: Polynomial  # of one call, in the units of `work.py`

    def offsets(self, sizes: Sequence[int]) -> list[int]:
        """Where each slot starts, at a cache line, and then where the last one ends."""
        lines = [max(evaluate(each, sizes), 0) // _LINE + 1 for each in self.slots]
        return (_LINE * np.cumsum([0, *lines])).tolist()

    def check_sizes(self, sizes: Sequence[int]) -> None:
        for margin, loops in self.conditions:
            if evaluate(margin, sizes) < 0 and all(evaluate(each, sizes) > 0 for each in loops):
                raise IndexError("the sizes of the dims do not fit the compiled model")

    def check_indices(self, number: int, values: np.ndarray, sizes: Sequence[int]) -> None:
        for size in (evaluate(limit, sizes) for each, limit in self.limits if each == number):
            if values.size and not 0 <= values.min() <= values.max() < size:
                raise IndexError(f"a look-up lies outside its dim of {size} labels")


def evaluate(polynomial: Polynomial, sizes: Sequence[int]) -> int:
    return sum(
        coefficient * math.prod(sizes[each] for each in factors) for coefficient, factors in polynomial
    )
