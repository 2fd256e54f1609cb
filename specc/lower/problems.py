"""Collecting mistakes, so that independent ones are reported together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from specc.errors import (
    MOST_PROBLEMS,
    DataError,
    Problem,
    Span,
    SpeccError,
    SpecError,
    did_you_mean,
    quoted,
)
from specc.ir.dims import Dims

Item = TypeVar("Item")
Result = TypeVar("Result")


class Skipped(Exception):
    """Work that cannot go on because of a mistake that is already on record."""


class Problems:
    def __init__(self) -> None:
        self._errors: list[SpeccError] = []

    def add(self, error: SpeccError) -> None:
        self._errors.append(error)

    @property
    def is_full(self) -> bool:
        return len(self._errors) >= MOST_PROBLEMS

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Records a mistake made inside the block, and carries on after it."""
        try:
            yield
        except SpeccError as error:
            self.add(error)
        except Skipped:
            pass

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`work` on every item, even after one has failed."""
        todo, results = list(items), []
        for item in todo:
            if self.is_full:
                break
            with self.collect():
                results.append(work(item))
        if len(results) < len(todo):
            raise Skipped
        return results

    def stop(self) -> None:
        """Raises all that is on record: those in the spec by line, then those in tables."""
        if self._errors:
            kind = DataError if all(isinstance(error, DataError) for error in self._errors) else SpecError
            problems = [problem for error in self._errors for problem in error.problems]
            raise kind.of(sorted(problems, key=_position))


def _position(problem: Problem) -> tuple[int, ...]:
    return (0, problem.place.line, problem.place.column) if isinstance(problem.place, Span) else (1,)


def unknown(
    opening: str, name: str, place: Span | str | None, known: Iterable[str], otherwise: str | None = None
) -> SpecError:
    """ "There is no such name", with the closest of `known`, or else `otherwise` or a list of them."""
    names = list(known)
    choices = f"there {'is' if len(names) == 1 else 'are'} {quoted(names)}" if names else None
    return SpecError(f"{opening} `{name}`", place, did_you_mean(name, names) or otherwise or choices)


def dim_names(dims: Dims) -> str:
    return quoted(dim.name for dim in dims) or "no dim"


def shown(text: str) -> str:
    """An expression for a message: on one line, in backticks, and cut short if it is long."""
    words = " ".join(text.replace("`", "").split())
    return f"`{words if len(words) <= 60 else words[:57] + '...'}`"
