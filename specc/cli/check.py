"""`specc check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from specc.cli.shared import json_option, print_json, quiet_option, read_seed, takes_spec

if TYPE_CHECKING:
    from specc.analysis.agreement import Agreement
    from specc.api.model import Model


@click.command("check")
@takes_spec
@click.option("--backends", is_flag=True, help="Also check that PyMC, Pyro and NumPy agree on this model.")
@click.option("--seed", metavar="N", help="With --backends: the seed of the points. Default: 0.")
@quiet_option
@json_option
def command(model: Model, backends: bool, seed: str | None, quiet: bool | None, as_json: bool) -> int:
    """Check a spec and its data, and list the variables.

    \b
    Examples:
      specc check model.yaml
      specc check model.yaml --data records=march.csv --set degree=3
      specc check model.yaml --backends
    """
    from specc.analysis.fitted import stored_variables
    from specc.api.options import as_flag, resolve
    from specc.render.text import model_text

    # The `inference` section can be wrong too.
    stored_variables(model.lowered, resolve(model.lowered.spec.inference, {}, as_flag).keep)
    if seed is not None and not backends:
        raise click.UsageError("`--seed` applies only with `--backends`")
    agreement = _agreement(model, seed, bool(quiet)) if backends else None
    if as_json:
        print_json(_findings(model) | (_agreement_fields(agreement) if agreement else {}))
    else:
        click.echo(f"{model_text(model.lowered)}\n\nThe spec and its data are in order.")
        if agreement:
            click.echo(f"\n{_agreement_text(agreement)}")
    return int(agreement is not None and not agreement.ok)


def _agreement(model: Model, seed: str | None, quiet: bool) -> Agreement:
    from specc.analysis.agreement import check_backends
    from specc.api.progress import shown_progress

    with shown_progress(quiet) as progress:
        return check_backends(model.lowered.model, read_seed(seed) or 0, progress)


def _agreement_fields(agreement: Agreement) -> dict[str, Any]:
    return {"ok": agreement.ok, "backends": [vars(each) | {"ok": each.ok} for each in agreement.differences]}


def _agreement_text(agreement: Agreement) -> str:
    from specc.render.text import aligned

    rows = [
        [
            each.quantity,
            " and ".join(each.between),
            f"{each.largest:.1e}",
            f"{each.limit:.0e}",
            "" if each.ok else "FAILS",
        ]
        for each in agreement.differences
    ]
    table = aligned([["quantity", "between", "largest difference", "limit", ""], *rows], left=2)
    return f"{table}\n\n{agreement.verdict}"


def _findings(model: Model) -> dict[str, Any]:
    from specc.render.text import model_variables

    variables = [
        {"name": name, "kind": kind, "dims": [dim.name for dim in dims], "shape": [dim.size for dim in dims]}
        for name, kind, dims in model_variables(model.lowered)
    ]
    return {"ok": True, "name": model.name, "variables": variables, "messages": model.lowered.messages}
