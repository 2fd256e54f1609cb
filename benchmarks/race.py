"""One workload, fitted in turns by specc and by each peer that has a program for it."""

from __future__ import annotations

import ast
import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import xarray

from benchmarks.bench import CORES, Bench, Row, whole
from benchmarks.checkout import Checkout
from benchmarks.peers.engines import STAN, Job
from benchmarks.processes import LONGEST, Peer, Stopped, timed
from benchmarks.standings import (
    CLOCKS,
    FIRST_RUN,
    fastest,
    most_ess,
    our_standing,
    overhead,
    peer_standings,
    start_of,
)
from benchmarks.workloads import CHAINS, Workload

VARIANTS = {
    "stanli": ("dense", "diagonal"),
    "pymc": ("low-rank", "diagonal"),
    "numpyro": ("nuts",),
    "bambi": ("low-rank", "diagonal"),
    "pyro": ("jit",),
}
PEERS = ("stanli", "pymc", "numpyro", "bambi")
SAMPLING_BOX, WHOLE_BOX = 20, 90  # seconds: for one seed of a peer; for its start-up, or a run of specc
QUICK = 1  # second; what takes less is repeated for every seed
CLOSE = 1.5  # another seed could reverse the order of two rates that are within this factor
MOST_FOR_DENSE = 500  # elements; 1,000 tuning draws cannot estimate a larger matrix
_FEW = 100  # elements; with more, the diagonal metric tends to win, so it goes first and limits the other
SHORT_FIT = ("--draws", 20, "--tune", 50)  # for a run whose purpose is to compile
_SHORTEST_TUNING = 400  # nutpie's
# On a standard normal of 30 dimensions NUTS takes seven gradients a draw, and no posterior is easier.
_FEWEST_GRADIENTS = 6


@cache
def has_program(family: str, name: str | None) -> bool:
    """Found without importing the peer."""
    if family == "stanli":
        return (STAN / f"{name}.stan").exists()
    body = ast.parse((STAN.parent / f"{family}_models.py").read_bytes()).body
    functions = [node.name for node in body if isinstance(node, ast.FunctionDef)]
    aliases = [ast.unparse(node.targets[0]) for node in body if isinstance(node, ast.Assign)]
    return name in functions + aliases


@cache
def import_seconds(library: str) -> float:
    """The first of these imports also writes the bytecode, and reads the files from the disk."""
    return min(timed([sys.executable, "-c", f"import {library}"], {}, WHOLE_BOX).seconds for _ in range(2))


def run_arguments(bench: Bench, workload: Workload, seed: int, *flags: object) -> list[object]:
    fixed = ["--no-plots", "--force", "--method", "nuts", "--draws", workload.draws]
    return ["run", workload.spec, *fixed, "--seed", seed, "--out", bench.folder / "run", *flags]


def run_record(bench: Bench) -> Row:
    """Of the run that specc has just saved."""
    return json.loads((bench.folder / "run" / "run.json").read_bytes())


def run_figures(bench: Bench, workload: Workload) -> Row:
    record = run_record(bench)
    with xarray.open_dataset(bench.folder / "run" / "posterior.nc", group="posterior") as posterior:
        judged = workload.judge(posterior)
    seconds = {part: record["seconds"][part] for part in ("sample", "compile")}
    return seconds | judged | {"ok": judged["ok"] and record["diagnostics"]["ok"]}


def first_run(bench: Bench, workload: Workload, seed: int, *flags: object) -> Row:
    checkout = _own_cache(bench, workload).emptied()
    return whole(checkout.specc(*run_arguments(bench, workload, seed, *flags))) | run_figures(bench, workload)


def warm_run(bench: Bench, workload: Workload, seed: int, *flags: object, memory: bool = False) -> Row:
    timing = _own_cache(bench, workload).warm_specc(
        *run_arguments(bench, workload, seed, *flags), memory=memory
    )
    return whole(timing) | run_figures(bench, workload)


def _own_cache(bench: Bench, workload: Workload) -> Checkout:
    return bench.ours.with_cache(f"specc-{workload.name}").within(max(WHOLE_BOX, bench.time_box or 0))


@dataclass
class Race:
    """Every program runs one seed. Those that could win, and are quick or close, then run more in turns."""

    bench: Bench
    workload: Workload
    families: Sequence[str] = PEERS
    flags: Sequence[object] = ()  # specc's
    is_large: bool = False  # then specc's memory and the peers' gradients are measured too
    time_box: float = SAMPLING_BOX
    peer_settings: dict[str, int] = field(default_factory=dict)  # in place of those of its `Job`
    peers: dict[str, Peer] = field(default_factory=dict)
    starts: dict[str, Row] = field(default_factory=dict)  # the row of each process in `peers`

    @property
    def rows(self) -> list[Row]:
        return self.bench.of(self.workload.name)

    @property
    def size(self) -> int:
        return sum(map(len, self.workload.elements.values()))

    def run(self) -> None:
        bench, workload, name = self.bench, self.workload, self.workload.name
        families = [
            each
            for each in self.families
            if has_program(each, workload.program)
            and bench.runs(each)
            and bench.has(each, needed_for=f"{name} on {each}")
        ]
        bench.measure(name, FIRST_RUN, 1, partial(first_run, bench, workload, 1, *self.flags))
        try:
            for seed in range(1, bench.seeds + 1):
                if all(row["status"] == "done" for row in self.rows if row["program"] == "specc"):
                    ours = partial(warm_run, bench, workload, seed, *self.flags, memory=self.is_large)
                    bench.measure(name, "specc", seed, ours)
                for family in families:
                    for variant in VARIANTS[family][:: 1 if self.size <= _FEW else -1]:
                        self.run_variant(family, variant, seed)
            for family in families:
                self.finish(family)
            for family in families:
                self.time_warm_starts(family)
        finally:
            for peer in self.peers.values():
                peer.close()

    def run_variant(self, family: str, variant: str, seed: int) -> None:
        bench, name, program = self.bench, self.workload.name, f"{family} {variant}"
        if bench.lacks(name, program, seed) and self.deserves(program, seed) and self.is_started(family):
            bench.measure(name, program, seed, partial(self.sample, family, variant, seed))

    def best_rate(self, program: str, clock: str) -> float:
        """Of the peers that it must beat to matter. One target for first runs is set against PyMC itself."""
        family = "pymc" if clock == "first" and program.startswith("pymc") else ""
        best = fastest(each for each in peer_standings(self.rows, clock, family) if not each.doubt)
        return best.rate if best else 0

    def deserves(self, program: str, seed: int) -> bool:
        if seed == 1:
            return self.size <= MOST_FOR_DENSE or not program.endswith("dense")
        own = [row for row in self.rows if row["program"] == program]
        if not own or any(row["status"] != "done" for row in own):
            return False
        is_affordable = own[0]["sample"] < QUICK or seed <= self.bench.slow_seeds
        for clock in CLOCKS:
            (theirs,), ours = peer_standings(self.rows, clock, program), our_standing(self.rows, clock)
            is_close = ours and ours.rate / CLOSE < theirs.rate < ours.rate * CLOSE
            if CLOSE * theirs.rate >= self.best_rate(program, clock) and (is_affordable or is_close):
                return True
        return False

    def limit(self, program: str, draws: int) -> float:
        """The time box, or sooner the time at which not even an ESS of all its draws could come close."""
        box, ess = self.bench.time_box or self.time_box, CLOSE * most_ess(self.rows, draws)
        rates = {clock: self.best_rate(program, clock) for clock in CLOCKS}
        if not all(rates.values()):
            return box
        hopeless = (ess / rate - overhead(self.rows, program, clock)[0] for clock, rate in rates.items())
        return min(box, max(2 * QUICK, *hopeless))

    def job(self, family: str) -> Job:
        workload, tune = self.workload, None if self.bench.scale == 1 else self.bench.scaled(1_000)
        assert workload.program
        settings = {"chains": CHAINS, "draws": workload.draws, "tune": tune} | self.peer_settings
        return Job(family, workload.program, workload.tables, [*workload.elements], **settings)

    def is_started(self, family: str) -> bool:
        """Starts its process if need be: from empty caches the first time, and warm after that."""
        bench, name = self.bench, self.workload.name
        earlier = [
            row for row in self.rows if row["program"].startswith(family) and "start" in row["program"]
        ]
        if family not in self.peers and all(row["status"] == "done" for row in earlier):
            is_first = bench.lacks(name, start_of(family, "first"), 1)
            program = start_of(family, "first" if is_first else "warm")
            number = 1 + sum(row["program"] == program for row in earlier)
            bench.measure(name, program, number, partial(self.start, family, is_first))
            self.starts[family] = bench.rows[bench.section, name, program, number]
        return family in self.peers

    def start(self, family: str, is_first: bool) -> Row:
        folder = self.bench.folder / "cache" / f"{family}-{self.workload.name}"
        if is_first:
            shutil.rmtree(folder, ignore_errors=True)
        floor = {"import": import_seconds(family)} if is_first else {}
        limit = max(WHOLE_BOX, self.bench.time_box or self.time_box)
        self.peers[family] = Peer(asdict(self.job(family)), self.bench.peer_environment(folder), limit)
        return floor | {"start": self.peers[family].start_up}

    def sample(self, family: str, variant: str, seed: int) -> Row:
        path: Path = self.bench.folder / "draws.npz"
        job, peer = self.job(family), self.peers.pop(family)
        draws, least = job.chains * job.draws, 0.0
        limit = self.limit(f"{family} {variant}", draws)
        try:
            if self.is_large:
                iterations = draws + job.chains * self.bench.scaled(_SHORTEST_TUNING)
                least = peer.ask("gradient", limit=LONGEST) * _FEWEST_GRADIENTS * iterations / CORES
            seconds = peer.ask("sample", variant, seed, str(path), limit=limit)
        except Stopped:
            return {"status": "stopped", "draws": draws, "sample": float(max(limit, least))}
        self.peers[family] = peer
        with np.load(path) as found:
            return {"sample": seconds} | self.workload.judge(found)

    def finish(self, family: str) -> None:
        """A peer that was stopped, or whose run was interrupted, is charged nothing for its exit."""
        if peer := self.peers.pop(family, None):
            self.bench.amend(self.starts[family], exit=peer.exit_seconds())
            peer.close()

    def time_warm_starts(self, family: str) -> None:
        """Only where the peer's warm run could be the fastest."""
        for _ in range(self.bench.seeds):
            best = fastest(peer_standings(self.rows, "warm", family))
            if not best or best.rate < self.best_rate(family, "warm"):
                return
            seconds, is_timed = overhead(self.rows, family, "warm")
            count = sum(row["program"] == start_of(family, "warm") for row in self.rows)
            if is_timed and (seconds > QUICK or count >= self.bench.seeds):
                return
            self.is_started(family)
            self.finish(family)
