"""`specc compile`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from specc.cli import shared

if TYPE_CHECKING:
    from specc.api.model import Model

_FILES = ("model.py", "data.npz")


@click.command("compile")
@shared.takes_spec
@shared.backend_option
@click.option("--optimize", is_flag=True, help="The model as specc rewrites it, not as written.")
@click.option("-o", "--out", type=shared.PATH, metavar="DIR", help="Write model.py and its data there.")
@shared.force_option
@shared.json_option
def command(
    model: Model, backend: str | None, optimize: bool, out: Path | None, force: bool, as_json: bool
) -> None:
    """Print the model as a PyMC or Pyro module.

    \b
    Examples:
      specc compile model.yaml --backend pyro
      specc compile model.yaml --optimize -o standalone && python standalone/model.py
    """
    from specc.api.model import generate
    from specc.api.options import as_flag, resolve
    from specc.runs.files import output_files

    settings = resolve(model.lowered.spec.inference, {"backend": backend}, as_flag).settings
    module = generate(model, settings, optimize)
    written = [] if out is None else [out / name for name in _FILES]
    if out is not None:
        with output_files(out, _FILES, force=force, inputs=model.inputs) as folder:
            module.write(folder)
        shared.say_written(*written)
    if as_json:
        shared.print_json({"backend": settings.backend, "source": module.source, "files": written})
    elif out is None:
        click.echo(module.source, nl=False)
