"""A benchmark in progress: its options, its folder and the rows measured so far."""

from __future__ import annotations

import json
import math
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

import specc
from benchmarks.checkout import ONE_BLAS_THREAD, Checkout, caches_in
from benchmarks.processes import LONGEST, Failed, Stopped, Timing, timed

Row = dict[str, Any]

RESULTS = "results.jsonl"
FORMAT = 3  # of a row. Raise it when a figure changes its meaning, so that older rows are not reused.
KEY = ("section", "workload", "program", "seed")
IMPORT_REPEATS = 5
CORES = os.cpu_count() or 1
_LIBRARIES = ("specc", "pymc", "nutpie", "arviz", "stanli", "numpyro", "jax", "bambi", "pyro-ppl", "torch")


class OutOfTime(Exception):
    """The minutes given to this run are spent."""


def read_results(path: Path) -> dict[tuple[Any, ...], Row]:
    """A later row replaces an earlier one with the same key."""
    rows = map(json.loads, path.read_bytes().splitlines() if path.exists() else [])
    return {tuple(row[part] for part in KEY): row for row in rows if row.get("format") == FORMAT}


def family_of(program: str) -> str:
    """For `--programs` and `--redo`. What specc is timed side by side with is always measured with it."""
    return "specc" if program in ("python", "baseline") else program.split()[0]


def machine() -> Row:
    versions = {"Python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    return {"versions": versions, "hardware": f"{processor}, {CORES} cores, {memory}, {platform.system()}"}


@dataclass
class Bench:
    folder: Path
    cases: Path | None = None
    baseline: Path | None = None  # a checkout of an earlier release
    only: Sequence[str] = ()
    programs: Sequence[str] = ()  # families, such as specc or stanli; none means all
    redo: Sequence[str] = ()
    seeds: int = 3
    slow_seeds: int = 1
    time_box: float | None = None  # in place of each section's own
    scale: float = 1  # of rows and draws
    deadline: float = math.inf
    section: str = ""
    rows: dict[tuple[Any, ...], Row] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        earlier = read_results(self.folder / RESULTS)
        self.rows = {key: row for key, row in earlier.items() if self._stands(row)}

    def _stands(self, row: Row) -> bool:
        again = family_of(row["program"]) in self.redo or row.get("status") in self.redo
        return not again and row["scale"] == self.scale

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def wants(self, workload: str) -> bool:
        return any(fnmatchcase(workload, pattern) for pattern in self.only or ["*"])

    def runs(self, family: str) -> bool:
        return family in (self.programs or [family])

    def has(self, *libraries: str, needed_for: str) -> bool:
        if missing := [library for library in libraries if find_spec(library) is None]:
            print(f"skipped {needed_for}: {', '.join(missing)} is not installed", flush=True)
        return not missing

    def of(self, workload: str) -> list[Row]:
        return [row for key, row in self.rows.items() if key[:2] == (self.section, workload)]

    def lacks(self, workload: str, program: str, seed: int) -> bool:
        return self.runs(family_of(program)) and (self.section, workload, program, seed) not in self.rows

    def check_clock(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def add(self, workload: str, program: str, seed: int, figures: Row) -> None:
        key = (self.section, workload, program, seed)
        self.rows[key] = dict(zip(KEY, key, strict=True))
        self.amend(self.rows[key], format=FORMAT, scale=self.scale, **figures)
        shown = [
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in figures.items()
            if value and isinstance(value, float | str)
        ]
        print(
            f"{workload}, {program}, seed {seed}:",
            *shown,
            *(figures.get("misses") or ([] if figures.get("ok", True) else ["fails its diagnostics"]))[:1],
            sep="  ",
            flush=True,
        )

    def amend(self, row: Row, **figures: Any) -> None:
        row |= figures
        with (self.folder / RESULTS).open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)

    def measure(self, workload: str, program: str, seed: int, figures: Callable[[], Row]) -> None:
        """Adds the row, unless it is there."""
        if not self.lacks(workload, program, seed):
            return
        self.check_clock()
        try:
            row = {"status": "done"} | figures()
        except Stopped as stopped:
            row = {"status": "stopped", "whole": float(stopped.args[0])}
        except Exception as error:  # one broken workload must not end the others
            row = {"status": "failed", "error": str(error) if isinstance(error, Failed) else repr(error)}
        self.add(workload, program, seed, row)

    def time_import(self, library: str, repeat: int) -> None:
        """`python -c "import LIBRARY"`, the unit of the targets that depend on that library's import."""
        run = partial(self.ours.python, "-c", f"import {library}")

        def figures() -> Row:
            if repeat == 1:
                run()  # writes the bytecode, and reads the files from the disk
            return whole(run())

        self.measure(f"import {library}", "python", repeat, figures)

    def warm(self, name: str, fill_caches: Callable[[], object]) -> None:
        """Does it once for this folder. What goes wrong will show again in the timed run."""
        mark = self.folder / "cache" / f"{name}-{self.scale:g}.warm"
        if not mark.exists():
            self.check_clock()
            with suppress(Stopped, Failed):
                fill_caches()
                mark.parent.mkdir(exist_ok=True)
                mark.touch()

    @property
    def ours(self) -> Checkout:
        return Checkout(Path(specc.__file__).parents[1], self.folder / "cache" / "specc")

    @property
    def checkouts(self) -> dict[str, Checkout]:
        """By the name of their program."""
        if not self.baseline:
            return {"specc": self.ours}
        return {"specc": self.ours, "baseline": Checkout(self.baseline, self.folder / "cache" / "baseline")}

    def peer_environment(self, cache: Path) -> dict[str, str]:
        # Where the chains fill the cores, threads within a chain only get in the way.
        return (ONE_BLAS_THREAD if CORES <= 4 else {}) | caches_in(cache)

    def task(self, *arguments: object, limit: float = LONGEST, memory: bool = False) -> Row:
        """One of `benchmarks.peers.tasks`."""
        command = [sys.executable, "-m", "benchmarks.peers.tasks", *arguments]
        timing = timed(command, caches_in(self.folder / "cache"), limit, memory=memory)
        return whole(timing) | json.loads(timing.output.splitlines()[-1])


def whole(timing: Timing) -> Row:
    return {"whole": timing.seconds, "peak_gb": timing.peak_gb}
