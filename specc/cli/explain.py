"""`specc explain`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from specc.cli.shared import json_option, print_json, takes_spec

if TYPE_CHECKING:
    from specc.api.model import Model


@click.command("explain")
@takes_spec
@click.option("--latex", is_flag=True, help="Print the equations as LaTeX, and the rest as its comments.")
@json_option
def command(model: Model, latex: bool, as_json: bool) -> None:
    """Show the model as equations, and how specc rewrites it.

    \b
    Examples:
      specc explain model.yaml
      specc explain model.yaml --latex > model.tex
    """
    explanation = model.explain()
    if as_json:
        equations = {"text": explanation.text, "latex": explanation.latex, "html": explanation.html}
        print_json({"name": model.name, "equations": equations, "passes": [*map(asdict, explanation.passes)]})
    elif latex:
        comments = [f"% {line}" for line in explanation.passes_text().splitlines()]
        click.echo("\n".join([explanation.latex, *comments]))
    else:
        click.echo(explanation)
