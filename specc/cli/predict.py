"""`specc predict`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from specc.cli import shared

if TYPE_CHECKING:
    from specc.analysis.predictive.listing import Listing
    from specc.api.prediction import Order


@click.command("predict")
@click.argument("run", type=shared.PATH)
@shared.pairs_option("--data", "data", "TABLE=FILE", "Predict the rows of this file.")
@shared.pairs_option("--grid", "grid", "COL=FROM:TO:N", "Even steps, or COL=1..9, or COL=A,B,C; crossed.")
@click.option("--expected", is_flag=True, help="The outcome's mean, without its noise.")
@click.option("--var", metavar="NAME", multiple=True, help="A deterministic, prior or outcome. Repeatable.")
@shared.pairs_option("--set-column", "set_column", "COL=VALUE", "Give a column one value in every row.")
@shared.pairs_option("--contrast", "contrast", "COL=A,B", "The expected value at B less that at A.")
@click.option("--average", type=shared.Choices("evidence", "loo"), help="Weigh the runs of a sweep.")
@click.option("-o", "--out", type=shared.PATH, metavar="FILE.csv", help="Write every row.")
@click.option("--draws-out", type=shared.PATH, metavar="FILE.nc", help="Write every draw.")
@click.option("--plot", type=shared.PATH, metavar="FILE", help="Draw it as a .png, .svg or .pdf file.")
@shared.run_seed_option
@shared.force_option
@shared.quiet_option
@shared.json_option
def command(
    run: Path,
    out: Path | None,
    draws_out: Path | None,
    plot: Path | None,
    force: bool,
    quiet: bool | None,
    as_json: bool,
    **asked: Any,
) -> None:
    """Predict from a saved run: new rows, a grid, or the fitted rows.

    Values are in the file's own units.

    \b
    Examples:
      specc predict runs/sales-001 --data weeks=next.csv -o forecast.csv
      specc predict runs/trial-001 --contrast arm=placebo,drug
      specc predict runs/poly --grid x=-5:5:100 --average evidence --plot curves.png
    """
    from specc.api.entrants import Entrants
    from specc.api.prediction import Outputs, carry_out, lacking, prepare
    from specc.api.progress import shown_progress
    from specc.render.prediction import prediction_text

    shared.read_seed(asked["seed"])
    outputs = Outputs(out, draws_out, plot, force)
    with shown_progress(bool(quiet)) as progress:
        order = prepare(Entrants.of(run), outputs, progress, **asked)
        table = carry_out(order, outputs, progress)
    warnings = [*order.warnings, *lacking(table.figures)]
    if as_json:
        shared.print_json(_described(order, table, warnings))
    else:
        click.echo(prediction_text(order.prediction, table, order.weights))
    if outputs.paths:
        shared.say_written(*outputs.paths)
    shared.warn(*warnings)


def _described(order: Order, table: Listing, warnings: list[str]) -> dict[str, Any]:
    prediction = order.prediction
    described = {"ok": order.ok, "seed": prediction.seed, "draws": prediction.count}
    extras = {"weights": dict(order.weights), "averages": table.averages()}
    return (
        described
        | {"notes": prediction.messages, "warnings": warnings}
        | {key: value for key, value in extras.items() if value}
        | {"predictions": table.records()}
    )
