"""The command line. Each command is a module of this folder that defines `command`.

Those modules import only Click and `shared` at the top, so that `specc --help` and completion stay quick.
"""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from specc.cli.bytecode import kept_bytecode
from specc.cli.failures import run_reporting

# In the order of `--help`.
COMMANDS = (
    "init",
    "check",
    "run",
    "compile",
    "graph",
    "explain",
    "simulate",
    "summary",
    "predict",
    "score",
    "evidence",
    "compare",
    "report",
    "calibrate",
    "schema",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"specc.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            from specc.errors import SpecError, did_you_mean

            is_spec = args[0].endswith((".yaml", ".yml"))
            help = f"to fit it: specc run {args[0]}" if is_spec else did_you_mean(args[0], COMMANDS)
            raise SpecError(f"there is no command `{args[0]}`", help=help or "`specc --help` lists them")
        return super().resolve_command(ctx, args)


@click.group(
    "specc", _Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="specc", message="specc %(version)s")
def cli() -> None:
    """Fit a Bayesian model that is written in YAML, with PyMC or Pyro.

    \b
    Examples:
      specc check model.yaml
      specc run model.yaml --data records=march.csv --seed 1

    \b
    Exit status: 0 done; 2 the spec, data or command is wrong;
    3 the fit is saved but failed its diagnostics; 1 anything else.

    \b
    Completion in bash (likewise zsh and fish):
      eval "$(_SPECC_COMPLETE=bash_source specc)"
    """
    click.get_current_context().obj = time.perf_counter()  # when the command began


def main() -> NoReturn:
    """The `specc` program. It owns the process; to run a command within another, call `invoke`."""
    # Imports make many objects and little garbage, and the default collections take a tenth of a small fit.
    gc.set_threshold(200_000, 20, 20)
    # Otherwise pydantic reads the metadata of every installed package, looking for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Otherwise OpenBLAS's idle threads spin for 0.1 s after it loads, on cores that the chains need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Otherwise a file in the working folder could shadow a library in the helper processes of a job.
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    status = 1
    # Registered first, so that it runs after every library's own handler.
    atexit.register(lambda: _leave(status))
    with kept_bytecode():
        status = invoke(sys.argv[1:])
    sys.exit(status)


def invoke(arguments: list[str]) -> int:
    """Runs a command line, and returns its exit status."""
    return run_reporting(cli, arguments)


def _leave(status: int) -> NoReturn:
    """Ends the process without the interpreter's teardown, which is slow once PyMC or torch is loaded."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(status)
