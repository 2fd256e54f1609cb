"""From the rows of one workload to each program's ESS per second."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.bench import Row
from benchmarks.reference import Estimate, posterior_misses

CLOCKS = {"sample": "sampling alone", "first": "whole first run", "warm": "whole warm run"}
FIRST_RUN = "specc first"  # the program of specc's run from empty caches
FIT_TO_JUDGE = 400  # the ESS that a run needs to serve as another's reference


@dataclass(frozen=True)
class Standing:
    program: str
    rate: float  # ESS per second
    seconds: float
    doubt: str = ""  # why a peer's rate is only an upper bound, or what is wrong with specc's fit


def is_specc(program: str) -> bool:
    return program.split()[0] == "specc"


def start_of(program: str, clock: str) -> str:
    """The program of the rows that time a peer's start-up and exit, which all its variants share."""
    return f"{program.split()[0]} {clock} start"


def misses(row: Row, rows: Sequence[Row]) -> list[str]:
    """Where there is no reference, the run of another tool that has the largest ESS stands in for it."""
    family = row["program"].split()[0]
    others = [each for each in rows if "estimates" in each and not each["program"].startswith(family)]
    judge = max(others, key=lambda each: each["ess"], default=None)
    if "estimates" not in row or judge is None or judge["ess"] < FIT_TO_JUDGE:
        return row["misses"]
    ours, theirs = ({name: Estimate(*e) for name, e in each["estimates"].items()} for each in (row, judge))
    return row["misses"] + posterior_misses(ours, theirs)


def fastest(among: Iterable[Standing]) -> Standing | None:
    """A bound that is above every measured rate comes first, since that peer may be the fastest."""
    return max(among, key=lambda each: each.rate, default=None)


def our_standing(rows: Sequence[Row], clock: str, program: str = "specc") -> Standing | None:
    """specc must finish, pass its diagnostics and match the reference on every seed."""
    own = [row for row in rows if row["program"] == (FIRST_RUN if clock == "first" else program)]
    if not own:
        return None
    if any(row["status"] != "done" for row in own):
        return Standing(program, 0, 0, "did not finish")
    times = [row["sample" if clock == "sample" else "whole"] for row in own]
    doubt = "" if all(_is_good(row, rows) for row in own) else "fails its check"
    return _median_standing(program, own, times, doubt)


def peer_standings(rows: Sequence[Row], clock: str, family: str = "") -> list[Standing]:
    sampled = (row["program"] for row in rows if "sample" in row and not is_specc(row["program"]))
    return [_peer_standing(each, rows, clock) for each in dict.fromkeys(sampled) if each.startswith(family)]


def overhead(rows: Sequence[Row], program: str, clock: str) -> tuple[float, bool]:
    """A peer's seconds outside sampling, and whether they were timed. If not, its import is their floor."""
    if clock == "sample":
        return 0, True
    if starts := [row for row in rows if row["program"] == start_of(program, clock) and "start" in row]:
        return median(row["start"] + row.get("exit", 0) for row in starts), True
    return max(row.get("import", 0) for row in rows if row["program"] == start_of(program, "first")), False


def most_ess(rows: Sequence[Row], draws: int) -> float:
    """What a stopped run is granted: the ESS of independent draws, or the best that a peer got."""
    return max([draws, *(row.get("ess", 0) for row in rows if not is_specc(row["program"]))])


def _peer_standing(program: str, rows: Sequence[Row], clock: str) -> Standing:
    """A peer is judged by those of its runs that converged."""
    own = [row for row in rows if row["program"] == program and "sample" in row]
    done = [row for row in own if row["status"] == "done"]
    good = [row for row in done if _is_good(row, rows)]
    extra, is_timed = overhead(rows, program, clock)
    if not done:
        seconds = extra + own[0]["sample"]
        return Standing(program, most_ess(rows, own[0]["draws"]) / seconds, seconds, "was stopped")
    doubt = "did not converge" if not good else "" if is_timed else "had no warm run"
    return _median_standing(program, good or done, [extra + row["sample"] for row in good or done], doubt)


def _is_good(row: Row, rows: Sequence[Row]) -> bool:
    return row["ok"] and not misses(row, rows)


def _median_standing(program: str, runs: Sequence[Row], times: Sequence[float], doubt: str) -> Standing:
    rates = [row["ess"] / seconds for row, seconds in zip(runs, times, strict=True)]
    return Standing(program, median(rates), median(times), doubt)
