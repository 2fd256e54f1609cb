"""Progress as users see it: a bar on a terminal or in a notebook, and elsewhere only the messages."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

from specc.errors import DiagnosticsWarning
from specc.executor.progress import SILENT, Progress
from specc.render.text import printable


@contextmanager
def shown_progress(quiet: bool | None = False) -> Iterator[Progress]:
    """Everything goes to standard error, or to the notebook's cell; a bar is gone afterwards."""
    if quiet:
        yield SILENT
        return
    kind = _NotebookBar if _in_notebook() else _TerminalBar if sys.stderr.isatty() else _Messages
    progress = kind()
    try:
        yield progress
    finally:
        progress.close()


def note(message: str) -> None:
    print(f"note: {printable(message, 2000)}", file=sys.stderr)


def warn_of(texts: Iterable[str | None]) -> None:
    """Call it from a public function: the warnings are attributed to that function's caller."""
    for text in filter(None, texts):
        warnings.warn(text, DiagnosticsWarning, stacklevel=3)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    amount, unit = (seconds, "s") if seconds < 100 else (seconds / 60, "min")
    return f"about {float(f'{amount:.2g}'):,.0f} {unit}"


class _Messages(Progress):
    def say(self, message: str) -> None:
        note(message)

    def retry(self, message: str, seconds: float) -> None:
        note(f"{message} That should take {_duration(seconds)}.")

    def close(self) -> None:
        """Takes the bar away."""


class _TerminalBar(_Messages):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._bar.start()

    def stage(self, name: str, total: int | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(printable(name), total=total)

    def advance(self, done: int) -> None:
        self._bar.update(self._task, completed=done)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar(_Messages):
    _PAUSE = 0.1  # seconds between updates

    def __init__(self) -> None:
        from IPython import display

        self._html: Any = display.HTML
        self._handle: Any = display.DisplayHandle()
        self._handle.display(self._html(""))
        self._name, self._total, self._shown_at = "", 0, 0.0

    def stage(self, name: str, total: int | None = None) -> None:
        self._name, self._total, self._shown_at = name, total or 0, 0.0
        self.advance(0)

    def advance(self, done: int) -> None:
        if time.monotonic() - self._shown_at > self._PAUSE:
            self._shown_at = time.monotonic()
            amount = f' value="{done}" max="{self._total}"' if self._total else ""
            self._handle.update(self._html(f"<progress{amount}></progress> {escape(self._name)}"))

    def close(self) -> None:
        self._handle.update(self._html(""))
