"""The fits of a sweep."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specc.api.fit import DiagnosticsWarning, Fit
from specc.api.model import Model
from specc.api.options import Options, check_size
from specc.errors import SpecError, counted, did_you_mean, listing
from specc.executor.progress import Progress
from specc.jobs.folder import SweepFolder
from specc.jobs.job import Job
from specc.jobs.sweep import Member, Swept, run_sweep
from specc.jobs.values import MOST_MEMBERS, Values, read_values
from specc.render.text import aligned, printable
from specc.runs import Destination

if TYPE_CHECKING:
    import pandas

_FIGURES = {
    "max_r_hat": ".3f",
    "min_ess_bulk": ".0f",
    "divergences": "d",
    "pareto_k": ".2f",
    "seconds": ".1f",
}


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Mapping[str, Fit]):
    """What `Model.fit(sweep=...)` gives: the fits by name, as in `sweep["degree=3"]`, or by value."""

    model: Model
    fits: Mapping[str, Fit]
    members: tuple[Member, ...]

    def __getitem__(self, key: str | float) -> Fit:
        names = (each.name for each in self.members if key in (each.name, float(each.value)))
        if (name := next(names, key)) not in self.fits:
            known = did_you_mean(str(key), self.fits) or f"it has {listing(self.fits)}"
            raise KeyError(f"the sweep has no fit `{key}`: {self.failures.get(str(name), known)}")
        return self.fits[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def ok(self) -> bool:
        """Whether every member was fitted and passed its diagnostics."""
        return all(member.ok for member in self.members)

    @property
    def failures(self) -> dict[str, str]:
        """Why each member that has no fit has none."""
        return failures_of(self.members)

    def summary(self) -> pandas.DataFrame:
        """A row of diagnostics for each member."""
        import pandas

        return pandas.DataFrame(map(member_row, self.members)).set_index("model")

    def report(
        self, path: str | os.PathLike[str] = "report.html", *, by: str | None = None, seed: int | None = None
    ) -> Path:
        """Writes one HTML file that ranks the members `by` a criterion, and shows the best in full."""
        from specc.api.entrants import Entrants
        from specc.api.report import report_sweep

        return report_sweep(Entrants.of(self), path, by, seed)[0]

    def save(
        self, folder: str | os.PathLike[str] | None = None, *, force: bool = False, plots: bool | None = None
    ) -> Path:
        """Writes each fit to a subfolder `NAME=VALUE`, and returns the folder, as `Fit.save` does."""
        target = SweepFolder(Destination.of(folder, self.model.name, force, self.model.inputs))
        target.check(self.fits, self.model.lowered.tables)
        members: dict[str, Any] = {name: partial(fit.save, plots=plots) for name, fit in self.fits.items()}
        return target.write(members, self.failures, self.model.lowered.tables)

    def __repr__(self) -> str:
        return sweep_text(self.model.name, self.members)


def fit_sweep(model: Model, options: Options, scheduler: str | None, progress: Progress) -> Sweep:
    values = read_values(options.sweep or "", model.lowered.spec)
    with sweeping(model, values, options, scheduler, progress, plots=False) as swept:
        members = [member for member in swept.members if member.record]
        fits = {member.name: Fit(swept.fitted(member), model.inputs, options.plots) for member in members}
    if problems := _problems(swept.members):
        warnings.warn("\n".join(problems), DiagnosticsWarning, stacklevel=3)
    return Sweep(model, fits, swept.members)


def sweeping(
    model: Model, values: Values, options: Options, scheduler: str | None, progress: Progress, *, plots: bool
) -> AbstractContextManager[Swept]:
    settings, check = options.settings, partial(check_size, options=options)
    job = Job(seed=settings.seed, cores=settings.cores, scheduler=scheduler, progress=progress)
    return run_sweep(model.lowered, values, settings, job, keep=options.keep, plots=plots, check=check)


def spell_sweep(sweep: Mapping[str, Any]) -> str:
    """`{"degree": range(1, 11)}` as the flag has it."""
    if len(sweep) != 1:
        raise SpecError("a sweep changes exactly one constant", help="write sweep={'degree': range(1, 11)}")
    ((name, values),) = sweep.items()
    if isinstance(values, Iterable) and not isinstance(values, str):
        values = ",".join(map(str, islice(values, MOST_MEMBERS + 1)))
    return f"{name}={values}"


def failures_of(members: Iterable[Member]) -> dict[str, str]:
    return {member.name: member.failure.message for member in members if member.failure}


def member_row(member: Member) -> dict[str, Any]:
    record = member.record
    figures = record["diagnostics"] | {"seconds": record["seconds"]["total"]} if record else {}
    return {"model": member.name, "ok": member.ok} | {key: figures.get(key) for key in _FIGURES}


def sweep_text(name: str, members: tuple[Member, ...], aside: str | None = None) -> str:
    """What `specc run --sweep` prints. `aside` stands between the table and the verdict."""
    record = next(member.record for member in members if member.record)
    how = f"method {record['method']}, backend {record['backend']}, seed {record['seed']}"
    rows = list(map(member_row, members))
    columns = [key for key in _FIGURES if any(row[key] is not None for row in rows)]
    table = [["", "diagnostics", *columns]]
    for member, row in zip(members, rows, strict=True):
        state = "passed" if member.ok else "FAILED" if member.record else "no fit"
        figures = ["" if row[key] is None else format(row[key], _FIGURES[key]) for key in columns]
        table.append([member.name, state, *figures])
    failed = sum(not member.ok for member in members)
    verdict = f"{failed:,} of {len(members):,} FAILED." if failed else "Every fit passed its diagnostics."
    ending = "\n".join(filter(None, [aside, *_problems(members), verdict]))
    heading = f"{printable(name)}: a sweep of {counted(len(members), 'fit')}, {how}"
    return "\n\n".join([heading, aligned(table, left=2), ending])


def _problems(members: Iterable[Member]) -> list[str]:
    lines = []
    for member in members:
        if member.failure:
            lines.append(f"{member.name} was not fitted: {member.failure.message}")
        elif member.record and not member.ok:
            lines.append(f"{member.name} failed: {' '.join(member.record['diagnostics']['failures'])}")
    return [printable(line, 2000) for line in lines]
