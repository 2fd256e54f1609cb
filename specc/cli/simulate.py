"""`specc simulate`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from specc.cli import shared

if TYPE_CHECKING:
    from specc.api.model import Model


@click.command("simulate")
@shared.takes_spec
@shared.pairs_option("--at", "at", "NAME=VALUE", "Fix a prior: sigma=2, b=1,0.5 or b[slope]=0.5.")
@click.option("--draws", metavar="N", help="Draws from the prior. Default: 1000.")
@click.option(
    "-o", "--out", type=shared.PATH, metavar="DIR", help="Write fake tables, true values and plots."
)
@shared.seed_option
@shared.force_option
@shared.json_option
def command(
    model: Model,
    at: dict[str, str],
    draws: str | None,
    out: Path | None,
    seed: str | None,
    force: bool,
    as_json: bool,
) -> None:
    """Check the priors by drawing data from them, and make fake tables.

    \b
    Examples:
      specc simulate model.yaml
      specc simulate model.yaml --at slope=0.5 --at sigma=2 -o fake
      specc run model.yaml --data records=fake/records.csv
    """
    from specc.api.options import as_flag
    from specc.api.simulation import simulate

    simulation = simulate(model.lowered, model.inputs, at, draws, seed, as_flag)
    files = simulation.save(out, force=force) if out else {}
    warnings = simulation.warnings()
    if as_json:
        settings = {"ok": True, "seed": simulation.seed, "draws": simulation.many.count, "warnings": warnings}
        written = {"tables": files, "true_values": simulation.truth} if out else {}
        shared.print_json(settings | simulation.records | written)
    else:
        click.echo(repr(simulation))
    if out:
        flags = "".join(f" --data {shlex.quote(f'{table}={path}')}" for table, path in files.items())
        click.echo(f"wrote fake data, its true values and plots in {out}; fit it with{flags}", err=True)
    shared.warn(*warnings)
