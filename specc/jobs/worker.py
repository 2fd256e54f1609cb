"""A process that does pieces for `local`: it is sent the job, and then one number at a time."""

from __future__ import annotations

import gc
import os
import pickle
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO


def main() -> None:
    gc.set_threshold(200_000, 20, 20)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows a library that looks at standard input as it loads would wait for the read in `_listen`.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a library prints must not be taken for an answer.
    work, seed, cores = pickle.load(requests)
    for name in work.modules():
        with suppress(ImportError):  # The fit says what to install.
            import_module(name)
    numbers: SimpleQueue[int] = SimpleQueue()
    Thread(target=_listen, args=(requests, numbers), daemon=True).start()
    answer: Any = None
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        answer = work.attempt(numbers.get(), seed, cores)


def _listen(requests: BinaryIO, numbers: SimpleQueue[int]) -> None:
    """Ends the process, even in the middle of a fit, as soon as its parent is gone."""
    try:
        while True:
            numbers.put(pickle.load(requests))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
