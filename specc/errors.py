"""Mistakes in a spec, its data or a command, each with its location."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WIDEST = 80


@dataclass(frozen=True)
class Source:
    """The text of a spec, and the path to show for it."""

    path: str
    text: str = field(repr=False)


@dataclass(frozen=True)
class Span:
    """A part of one line of a spec. Lines and columns count from 1."""

    source: Source
    line: int
    column: int
    length: int = 1
    related: tuple[tuple[str, Span], ...] = ()  # other places to show, each with words that introduce it

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"

    def excerpt(self) -> list[str]:
        """The line, and carets under the span."""
        lines = self.source.text.split("\n")
        text = lines[self.line - 1].rstrip() if self.line <= len(lines) else ""
        # A very long line is shown only around the span.
        skipped = max(0, self.column - 1 - _WIDEST) // _WIDEST * _WIDEST
        text, start = text[skipped : skipped + 3 * _WIDEST], self.column - 1 - skipped
        before, marked = text[:start], text[start:][: self.length]
        gutter = str(self.line)
        carets = " " * display_width(before) + "^" * max(1, display_width(marked))
        notes = (line for words, span in self.related for line in (f"  {words}, {span}", *span.excerpt()))
        return [f"{gutter} | {text}", f"{' ' * len(gutter)} | {carets}", *notes]


@dataclass(frozen=True)
class Problem:
    """One mistake. `place` is a span of the spec, or words such as `people.csv, line 4`."""

    message: str
    place: Span | str | None = None
    help: str | None = None

    def __str__(self) -> str:
        lines = [f"error: {self.message}"]
        if self.place is not None:
            lines.append(f"  {self.place}")
        if isinstance(self.place, Span):
            lines.extend(self.place.excerpt())
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n".join(lines)


MOST_PROBLEMS = 100  # in one error


class SpeccError(Exception):
    """One or more problems; its text is what the command line prints."""

    def __init__(self, message: str, place: Span | str | None = None, help: str | None = None) -> None:
        super().__init__(message, place, help)
        self.problems: tuple[Problem, ...] = (Problem(message, place, help),)

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        """One error that reports all of `problems`, each once."""
        first, *others = dict.fromkeys(problems)
        error = cls(first.message, first.place, first.help)
        error.problems += tuple(others)
        return error

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


class SpecError(SpeccError):
    """The spec or the command is wrong."""


class DataError(SpeccError):
    """A table or a run folder is wrong."""


class DiagnosticsWarning(UserWarning):
    """A fit failed its diagnostics, or a score of it cannot be relied on."""


class Skipped(Exception):
    """Work that cannot go on because of a mistake that is already recorded."""


class Problems:
    """The mistakes found so far. Work goes on after each, so that independent ones are reported together."""

    def __init__(self, problems: Iterable[Problem] = ()) -> None:
        self.problems = list(problems)
        self._in_data = 0

    def add(self, error: SpeccError) -> None:
        self.problems += error.problems
        self._in_data += len(error.problems) * isinstance(error, DataError)

    @property
    def is_full(self) -> bool:
        return len(self.problems) >= MOST_PROBLEMS

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Records a mistake made inside the block, and carries on after it."""
        try:
            yield
        except SpeccError as error:
            self.add(error)
        except Skipped:
            pass

    def attempt(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results of `work` on those items on which it does not fail."""
        results = []
        for item in items:
            if self.is_full:
                break
            with self.collect():
                results.append(work(item))
        return results

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """A result for every item; or `Skipped`, once all have been tried."""
        todo = list(items)
        if len(results := self.attempt(work, todo)) < len(todo):
            raise Skipped
        return results

    def stop(self) -> None:
        """Raises the recorded problems: those in the spec by line, then those in tables."""
        if self.problems:
            kind = DataError if self._in_data == len(self.problems) else SpecError
            distinct: dict[Problem, Problem] = {}
            for problem in sorted(self.problems, key=_position):
                distinct.setdefault(_without_reader(problem), problem)
            raise kind.of(list(distinct.values())[:MOST_PROBLEMS])


def did_you_mean(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """A help line that names the closest of `known`, if any is close."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=likeness)
    return f"did you mean `{spellings[close[0]]}`?" if close else None


def listing(items: Iterable[object], most: int = 6) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[object], most: int = 6) -> str:
    """A `listing` of names, each in backticks."""
    return listing((f"`{name}`" for name in names), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shorten(text: str, most: int = 60) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 3] + "..."


def _without_reader(problem: Problem) -> Problem:
    """Bad cells are one mistake, however many places in the spec read them."""
    place = problem.place.partition(" (from ")[0] if isinstance(problem.place, str) else problem.place
    return Problem(problem.message, place, problem.help)


def _position(problem: Problem) -> tuple[int, ...]:
    return (0, problem.place.line, problem.place.column) if isinstance(problem.place, Span) else (1,)


def display_width(text: str) -> int:
    """In columns of a terminal: two for an East Asian character, and none for a combining mark."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(bool(unicodedata.combining(character)) for character in text)
