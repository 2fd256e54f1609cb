"""`specc run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from specc.cli import shared
from specc.cli.failures import DONE, FAILED_DIAGNOSTICS
from specc.cli.formula import takes_spec_or_formula

if TYPE_CHECKING:
    from specc.api.model import Model


@click.command("run")
@takes_spec_or_formula
@shared.backend_option
@click.option("--method", type=shared.Choices("nuts", "svi", "laplace", "map"), help="Default: nuts.")
@click.option("--chains", metavar="N", help="The number of chains. Default: 4.")
@click.option("--draws", metavar="N", help="Draws kept from each chain. Default: 1000.")
@click.option("--tune", metavar="N", help="NUTS: tuning steps of each chain. Default: chosen.")
@click.option("--target-accept", metavar="P", help="NUTS: the acceptance rate to aim for. Default: chosen.")
@click.option("--retries", metavar="N", help="NUTS: the most retries after a failure. Default: chosen.")
@click.option("--diagnose", metavar="NAME", multiple=True, help="NUTS: judge only this variable. Repeatable.")
@click.option("--cores", metavar="N", help="Default: all. The draws do not depend on it.")
@click.option(
    "--guide",
    type=shared.Choices("meanfield", "fullrank", "lowrank"),
    help="SVI: the variational family. Default: fullrank, unless the model is large.",
)
@click.option("--steps", metavar="N", help="SVI: optimisation steps. Default: until converged.")
@click.option("--learning-rate", metavar="X", help="SVI: the step size. Default: chosen.")
@shared.seed_option
@click.option(
    "--sweep", metavar="NAME=VALUES", help="One run for each value of a constant: 1..10 or 0.1,1,10."
)
@shared.scheduler_option
@click.option("--device", type=shared.Choices("cpu", "cuda"), help="Where Pyro runs. Default: cpu.")
@click.option("-o", "--out", type=shared.PATH, metavar="DIR", help="Default: runs/NAME-001, the next free.")
@shared.force_option
@click.option("--keep", metavar="NAME", multiple=True, help="Store this large deterministic. Repeatable.")
@click.option("--no-optimize", is_flag=True, default=None, help="Fit the model as written, without rewrites.")
@click.option("--no-plots", is_flag=True, default=None, help="Draw no pictures.")
@shared.quiet_option
@shared.json_option
def command(model: Model, out: Path | None, force: bool, as_json: bool, **flags: Any) -> int:
    """Fit a model, print its summary and save the run.

    A flag overrides the spec's `inference` section. With --formula, SPEC is a table, and the run folder holds
    the spec that `specc init` would write.

    \b
    Examples:
      specc run model.yaml
      specc run sleep.csv --formula "Reaction ~ Days + (Days | Subject)"
      specc run model.yaml --draws 2000 --seed 1 --out runs/final
      specc run model.yaml --backend pyro --method svi
      specc run model.yaml --sweep degree=1..10 --out runs/degrees
    """
    from specc.api.model import fit_model
    from specc.api.options import as_flag, check_size, resolve
    from specc.api.progress import shown_progress
    from specc.render.text import fit_text
    from specc.runs import Destination, save_run
    from specc.runs.files import nearest_folder
    from specc.runs.record import describe

    started = click.get_current_context().obj
    scheduler = flags.pop("scheduler")
    flags |= {name: flags[name] or None for name in ("keep", "diagnose")}
    options = resolve(model.lowered.spec.inference, flags, as_flag)
    destination = Destination.of(out, model.name, force, model.inputs)
    if _sweeps(options.sweep, flags["sweep"], scheduler):
        from specc.cli.sweep import run_sweep

        return run_sweep(model, options, scheduler, destination, as_json)
    destination.check(model.lowered.tables)
    check_size(model.lowered, options, nearest_folder(destination.path))
    with shown_progress(options.quiet) as progress:
        fit = fit_model(model, options, progress)
        folder = save_run(
            fit.fitted,
            destination,
            summary=fit.table,
            plots=options.plots,
            started=started,
            progress=progress,
        )
    if as_json:
        results = describe(fit.fitted) | {"summary": fit.table.records()}
        shared.print_json({"ok": fit.fitted.ok, "folder": folder} | results)
    else:
        click.echo(fit_text(fit.fitted, fit.table, f"Saved in {folder}"))
    return DONE if fit.fitted.ok else FAILED_DIAGNOSTICS


def _sweeps(sweep: str | None, flag: str | None, scheduler: str | None) -> bool:
    """`--set` picks one member from the sweep of the spec's `inference`."""
    from specc.jobs.values import swept_constant

    ctx = click.get_current_context()
    if sweep and (name := swept_constant(sweep)) in ctx.params["constants"]:
        if flag:
            raise click.UsageError(f"`--set` and `--sweep` both give `{name}`", ctx)
        sweep = None
    if scheduler is not None and not sweep:
        raise click.UsageError("`--scheduler` distributes many fits, so it needs `--sweep`", ctx)
    return bool(sweep)
