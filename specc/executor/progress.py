"""How long work tells its caller what it is doing."""

from __future__ import annotations


class Progress:
    """Says nothing. The command line and notebooks override it."""

    def stage(self, name: str, total: int | None = None) -> None:
        """A new piece of work begins, of `total` steps where that is known."""

    def advance(self, done: int) -> None:
        """That many steps of the stage are done in all."""

    def say(self, message: str) -> None:
        """Something that the user should read."""

    def retry(self, message: str, seconds: float) -> None:
        """The fit starts again. The estimate differs from run to run, so only a display shows it."""
        self.say(message)


SILENT = Progress()
