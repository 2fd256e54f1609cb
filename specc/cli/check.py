"""`specc check`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from specc.cli.shared import json_option, print_json, takes_spec

if TYPE_CHECKING:
    from specc.api.model import Model


@click.command("check")
@takes_spec
@json_option
def command(model: Model, as_json: bool) -> None:
    """Check a spec and its data, and list the variables.

    \b
    Examples:
      specc check model.yaml
      specc check model.yaml --data records=march.csv --set degree=3
    """
    from specc.analysis.fitted import stored_variables
    from specc.api.options import as_flag, resolve
    from specc.render.text import model_text

    # The `inference` section can be wrong too.
    stored_variables(model.lowered, resolve(model.lowered.spec.inference, {}, as_flag).keep)
    if as_json:
        print_json(_findings(model))
    else:
        click.echo(f"{model_text(model.lowered)}\n\nThe spec and its data are in order.")


def _findings(model: Model) -> dict[str, Any]:
    from specc.render.text import model_variables

    variables = [
        {"name": name, "kind": kind, "dims": [dim.name for dim in dims], "shape": [dim.size for dim in dims]}
        for name, kind, dims in model_variables(model.lowered)
    ]
    return {"ok": True, "name": model.name, "variables": variables, "messages": model.lowered.messages}
