"""Pieces on this machine: in this process, joined by others where there is enough to share.

`multiprocessing` would run the user's script again in each new process, so these are plain subprocesses.
"""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread

from specc.cores import available_cores
from specc.jobs.work import Outcome, Work

# A new process spends a second or two on imports, which fewer pieces than this would not repay.
_PIECES_FOR_A_PROCESS = 3

Report = tuple[int, Outcome | None]  # None: the process died, and the piece is still to do


def on_this_machine(
    work: Work, numbers: list[int], seed: int, cores: int | None
) -> Generator[tuple[int, Outcome], None, None]:
    """Each piece as it is finished. The first is done alone, so that only one process compiles."""
    cores = min(cores or available_cores(), available_cores())
    processes = max(1, min(cores, len(numbers) // _PIECES_FOR_A_PROCESS))
    share, compiled = cores // processes, Event()
    waiting: SimpleQueue[int] = SimpleQueue()
    reports: SimpleQueue[Report] = SimpleQueue()
    with ExitStack() as stack:
        for _ in range(processes - 1):
            with suppress(OSError):  # Where no process can be started, this one does it all.
                worker = stack.enter_context(_worker_process())
                arguments = (worker, (work, seed, share), compiled, waiting, reports)
                Thread(target=_feed, args=arguments, daemon=True).start()
        stack.callback(compiled.set)
        for number in numbers[:1]:
            yield number, work.attempt(number, seed, cores)
        for number in numbers[1:]:
            waiting.put(number)
        compiled.set()
        for _ in numbers[1:]:
            number, outcome = _next(waiting, reports)
            yield number, work.attempt(number, seed, share) if outcome is None else outcome


def _next(waiting: SimpleQueue[int], reports: SimpleQueue[Report]) -> Report:
    """A finished piece, or else one to do."""
    while True:
        with suppress(Empty):
            return reports.get_nowait()
        with suppress(Empty):
            return waiting.get_nowait(), None
        with suppress(Empty):
            return reports.get(timeout=0.2)  # On Windows only a wait with an end can be interrupted.


@contextmanager
def _worker_process() -> Iterator[subprocess.Popen[bytes]]:
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "specc.jobs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield worker
    finally:
        worker.kill()
        worker.wait()


def _feed(
    worker: subprocess.Popen[bytes],
    job: tuple[Work, int, int],
    compiled: Event,
    waiting: SimpleQueue[int],
    reports: SimpleQueue[Report],
) -> None:
    """Keeps one worker busy until no piece waits, or it dies."""
    assert worker.stdin and worker.stdout

    def ask(request: object) -> Outcome:
        assert worker.stdin and worker.stdout
        pickle.dump(request, worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)

    with suppress(Empty, EOFError, OSError, pickle.UnpicklingError), worker.stdin, worker.stdout:
        ask(job)
        compiled.wait()
        while True:
            number, outcome = waiting.get_nowait(), None
            try:
                outcome = ask(number)
            finally:
                reports.put((number, outcome))
