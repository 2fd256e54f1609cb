"""Fits in memory, run folders and sweeps, as one set of named fits."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from specc.analysis.fitted import Fitted
from specc.api.fit import Fit, load_fit
from specc.errors import SpecError
from specc.render.text import printable
from specc.runs.members import failed_members, members

Entrant = Fit | str | os.PathLike[str]


@dataclass(frozen=True)
class Entrants:
    """Fits under distinct names, and a sentence on each member of a sweep that gave none."""

    fits: dict[str, Fit] = field(default_factory=dict)
    missing: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Entrant | Iterable[Entrant] | Mapping[str, Entrant]) -> Entrants:
        if isinstance(given, Mapping):
            failures = getattr(given, "failures", {})  # of a sweep
            return cls({str(name): _opened(each) for name, each in given.items()}, _left_out(failures))
        entrants = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        found: list[tuple[str, str, Fit]] = []
        missing: list[str] = []
        for place, each in enumerate(entrants, 1):
            if isinstance(each, str | os.PathLike):
                found += [(name, path.as_posix(), load_fit(path)) for name, path in members(each).items()]
                missing += _left_out(failed_members(each))
            else:
                name = _opened(each).fitted.spec.name
                found.append((name, f"{name}-{place}", each))
        uses = Counter(short for short, _, _ in found)
        return cls({short if uses[short] == 1 else long: fit for short, long, fit in found}, tuple(missing))

    @property
    def fitted(self) -> dict[str, Fitted]:
        return {name: fit.fitted for name, fit in self.fits.items()}

    @property
    def inputs(self) -> list[Path]:
        return [path for fit in self.fits.values() for path in fit.inputs]


def _left_out(failures: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(printable(f"`{name}` is left out: {why}", 2000) for name, why in failures.items())


def _opened(entrant: object) -> Fit:
    if isinstance(entrant, str | os.PathLike):
        return load_fit(entrant)
    if not isinstance(entrant, Fit):
        help = "give what `Model.fit` returns, or the folder of a run"
        raise SpecError(f"a `{type(entrant).__name__}` is not a fit", help=help)
    return entrant
