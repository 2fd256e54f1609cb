"""`specc evidence`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from specc.cli import shared

if TYPE_CHECKING:
    from specc.api.fit import Fit


@click.command("evidence")
@shared.takes_run
@click.option(
    "--method",
    type=shared.Choices("auto", "exact", "bridge", "importance", "naive"),
    default="auto",
    help="Default: auto, the best that applies.",
)
@shared.run_seed_option
@shared.quiet_option
@shared.json_option
def command(fit: Fit, method: str, seed: str | None, quiet: bool | None, as_json: bool) -> None:
    """Compute the log marginal likelihood of a run, with its error.

    \b
    Examples:
      specc evidence runs/poly-001
      specc evidence runs/poly-001 --method bridge --json
    """
    from specc.analysis.evidence import evidence
    from specc.api.progress import note, shown_progress

    with shown_progress(bool(quiet)) as progress:
        found = evidence(fit.fitted, method, shared.read_seed(seed), progress)
    for text in found.notes:
        note(text)
    for text in found.warnings:
        if text != fit.fitted.warning:  # Opening the run has said so.
            shared.warn(text)
    if as_json:
        shared.print_json(
            {key: getattr(found, key) for key in ("log_evidence", "error", "method", "reliable")}
        )
    else:
        click.echo(found.headline)
