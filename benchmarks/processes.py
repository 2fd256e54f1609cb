"""Timing other processes, within a limit."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]
LONGEST = 600  # seconds, for what has no time box
_EXIT_SECONDS = 10
_MOST_MEMORY = 0.8 * psutil.virtual_memory().total  # beyond this, the machine might stall


class Stopped(Exception):
    """The process outlasted its limit, which is the argument."""


class Failed(Exception):
    """The process ended with an error."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    output: str
    peak_gb: float | None
    status: int


class Process:
    def __init__(self, command: Sequence[object], environment: Mapping[str, str], output: Any) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.started, self.cause = time.perf_counter(), None
        self.child = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=self.errors,
            encoding="utf-8",
            cwd=ROOT,
            # Without bytecode, every process would compile its Python source anew.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | dict(environment),
        )

    def kill(self, cause: Exception | None = None) -> None:
        self.cause = self.cause or cause
        for each in self.family():
            with suppress(psutil.NoSuchProcess):
                each.kill()

    def family(self) -> list[psutil.Process]:
        """With its descendants, if it still runs."""
        with suppress(psutil.NoSuchProcess):
            if self.child.returncode is None:
                parent = psutil.Process(self.child.pid)
                return [*parent.children(recursive=True), parent]
        return []

    def within(self, limit: float, wait: Callable[[], Any]) -> Any:
        alarm = threading.Timer(limit, self.kill, [Stopped(limit)])
        alarm.start()
        try:
            return wait()
        except BaseException:
            self.kill()
            raise
        finally:
            alarm.cancel()

    def trouble(self) -> Exception:
        status = self.within(_EXIT_SECONDS, self.child.wait)
        with self.errors:
            self.errors.seek(0)
            last = self.errors.read().decode(errors="replace").strip().splitlines()[-6:]
        return self.cause or Failed(f"exit {status}: {' / '.join(map(str.strip, last))[-600:]}")

    def watch_memory(self, sizes: list[int]) -> None:
        """Of all its processes together. Listing them is slow, so it is done less often."""
        while family := self.family():
            for _ in range(25):
                with suppress(psutil.Error):
                    sizes.append(sum(each.memory_info().rss for each in family))
                time.sleep(0.01)
            if sizes and sizes[-1] > _MOST_MEMORY:
                self.kill(Failed(f"it took {sizes[-1] / 1e9:.0f} GB of memory"))


def timed(
    command: Sequence[object],
    environment: Mapping[str, str],
    limit: float,
    *,
    memory: bool = False,
    statuses: Sequence[int] = (0,),
) -> Timing:
    # A pipe would stay open for as long as any worker that the process left behind.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process, sizes = Process(command, environment, output), list[int]()
        if memory:
            threading.Thread(target=process.watch_memory, args=(sizes,), daemon=True).start()
        process.within(limit, process.child.communicate)
        seconds = time.perf_counter() - process.started
        if process.child.returncode not in statuses:
            raise process.trouble()
        process.errors.close()
        output.seek(0)
        return Timing(seconds, output.read(), max(sizes) / 1e9 if sizes else None, process.child.returncode)


class Peer(Process):
    """A peer that has read its data and compiled its model, and waits to be told what to sample."""

    def __init__(self, job: Mapping[str, Any], environment: Mapping[str, str], limit: float) -> None:
        super().__init__(
            [sys.executable, "-m", "benchmarks.peers", json.dumps(job)], environment, subprocess.PIPE
        )
        self._answer(limit)
        self.start_up = time.perf_counter() - self.started

    def ask(self, *request: object, limit: float) -> float:
        print(json.dumps(request), file=self.child.stdin, flush=True)
        return self._answer(limit)

    def _answer(self, limit: float) -> Any:
        assert self.child.stdout
        if line := self.within(limit, self.child.stdout.readline):
            return json.loads(line)
        raise self.trouble()

    def close(self) -> None:
        self.kill()
        self.child.wait()
        self.errors.close()

    def exit_seconds(self) -> float:
        started = time.perf_counter()
        self.within(_EXIT_SECONDS, self.child.communicate)
        return 0.0 if self.cause else time.perf_counter() - started
