"""`specc compare`."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from specc.cli import shared

if TYPE_CHECKING:
    from specc.analysis.compare import Comparison


@click.command("compare")
@click.argument("runs", metavar="RUN...", type=shared.PATH, nargs=-1, required=True)
@click.option(
    "--by",
    type=shared.Choices("loo", "waic", "kfold", "evidence", "aic", "bic"),
    default="loo",
    help="Default: loo.",
)
@click.option("--folds", metavar="K", help="kfold: the number of folds. Default: 10.")
@click.option("--group", metavar="COL", help="kfold: leave out whole groups of this column.")
@shared.scheduler_option
@click.option("-o", "--out", type=shared.PATH, metavar="FILE.csv", help="Write the table.")
@click.option("--plot", type=shared.PATH, metavar="FILE", help="Draw a bar plot, as .png, .svg or .pdf.")
@click.option("--seed", metavar="N", help="The seed of all random numbers. Default: each run's.")
@shared.force_option
@shared.quiet_option
@shared.json_option
def command(
    runs: tuple[Path, ...],
    by: str,
    folds: str | None,
    group: str | None,
    scheduler: str | None,
    out: Path | None,
    plot: Path | None,
    seed: str | None,
    force: bool,
    quiet: bool | None,
    as_json: bool,
) -> None:
    """Rank runs that were fitted to the same data.

    The folder of a sweep stands for its runs.

    \b
    Examples:
      specc compare runs/linear-001 runs/spline-001
      specc compare runs/poly --by evidence --plot evidence.png
      specc compare runs/pooled runs/by_school --by kfold --group school
    """
    from specc.api.criterion import Criterion
    from specc.api.entrants import Entrants
    from specc.api.options import as_flag
    from specc.api.progress import shown_progress

    criterion = Criterion(by, folds, group, scheduler).checked(as_flag)
    chosen_seed = shared.read_seed(seed)
    entrants = Entrants.of(runs)
    _check_outputs(out, plot, force, entrants.inputs)
    with shown_progress(bool(quiet)) as progress:
        comparison = criterion.rank(entrants.fitted, chosen_seed, progress).warning_of(*entrants.missing)
    _write(comparison, out, plot, force, entrants.inputs)
    _print(comparison, as_json)


def _check_outputs(out: Path | None, plot: Path | None, force: bool, inputs: Collection[Path]) -> None:
    from specc.runs import PICTURES, check_output, file_format

    if out:
        file_format(out, [".csv"])
        check_output(out, force=force, inputs=inputs)
    if plot:
        file_format(plot, PICTURES)
        check_output(plot, force=True, inputs=inputs)


def _write(
    comparison: Comparison, out: Path | None, plot: Path | None, force: bool, inputs: Collection[Path]
) -> None:
    from specc.analysis.compare import HEADER
    from specc.render.comparison import comparison_plot
    from specc.runs import PICTURES, file_format, output_file, write_csv

    if out:
        with output_file(out, force=force, inputs=inputs) as path:
            write_csv(path, HEADER, comparison.rows())
    if plot:
        with output_file(plot, force=True, inputs=inputs) as path:
            path.write_bytes(comparison_plot(comparison, file_format(plot, PICTURES)))
    if out or plot:
        shared.say_written(*filter(None, [out, plot]))


def _print(comparison: Comparison, as_json: bool) -> None:
    from specc.render.comparison import comparison_text

    if as_json:
        said = {"reliable": comparison.reliable, "warnings": comparison.warnings, "notes": comparison.notes}
        shared.print_json({"by": comparison.by, "models": comparison.records()} | said)
    else:
        click.echo(comparison_text(comparison))
    shared.warn(*comparison.warnings)
