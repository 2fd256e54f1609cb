"""`specc run --sweep`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from specc.api.model import Model
from specc.api.options import Options
from specc.api.progress import shown_progress
from specc.api.sweep import failures_of, member_row, sweep_text, sweeping
from specc.cli import shared
from specc.cli.failures import DONE, FAILED_DIAGNOSTICS, MISTAKE, OTHER
from specc.jobs.folder import SweepFolder
from specc.jobs.sweep import Member
from specc.jobs.values import read_values
from specc.render.text import printable
from specc.runs import Destination


def run_sweep(
    model: Model, options: Options, scheduler: str | None, destination: Destination, as_json: bool
) -> int:
    values, tables = read_values(options.sweep or "", model.lowered.spec), model.lowered.tables
    target = SweepFolder(destination)
    target.check(list(map(values.name, values.texts)), tables)
    with (
        shown_progress(options.quiet) as progress,
        sweeping(model, values, options, scheduler, progress, plots=options.plots) as swept,
    ):
        progress.stage("saving")
        members = swept.members
        writers = {each.name: partial(swept.write, each) for each in members if each.record}
        folder = target.write(writers, failures_of(members), tables)
    _explain(members)
    if as_json:
        runs = [_as_json(member, folder) for member in members]
        about = {"folder": folder, "constant": values.constant, "seed": swept.finished.seed}
        shared.print_json({"ok": all(member.ok for member in members), **about, "runs": runs})
    else:
        click.echo(sweep_text(model.name, members, f"Saved in {folder}"))
    return _status(members)


def _explain(members: tuple[Member, ...]) -> None:
    """The first failure in full, with its place; the table names them all."""
    for member in members:
        if member.failure:
            text = str(member.failure.within(f"at {member.name}").problems[0])
            click.echo(text if text.replace("\n", "").isprintable() else printable(text, 2000), err=True)
            return


def _as_json(member: Member, folder: Path) -> dict[str, Any]:
    return member_row(member) | {
        "value": float(member.value),
        "folder": member.record and folder / member.name,
        "failures": member.record["diagnostics"]["failures"] if member.record else [],
        "error": member.failure and member.failure.message,
    }


def _status(members: tuple[Member, ...]) -> int:
    if failures := [member.failure for member in members if member.failure]:
        return MISTAKE if all(failure.mistake for failure in failures) else OTHER
    return DONE if all(member.ok for member in members) else FAILED_DIAGNOSTICS
