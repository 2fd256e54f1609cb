"""`specc schema`."""

from __future__ import annotations

import json

import click


@click.command("schema")
@click.option("--json", is_flag=True, expose_value=False, help="The schema is JSON in any case.")
def command() -> None:
    """Print the JSON Schema of a spec, for editors.

    \b
    Example:
      specc schema > specc.schema.json
    and, as the first line of a spec:
      # yaml-language-server: $schema=specc.schema.json
    """
    from specc.spec import json_schema

    click.echo(json.dumps(json_schema(), indent=2))
