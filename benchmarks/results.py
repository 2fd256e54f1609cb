"""The rows of one Python's results, and the figures that are derived from them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import NamedTuple

from benchmarks.bench import Row
from benchmarks.standings import Standing, fastest, is_specc, our_standing, peer_standings

NOT_SHOWN = "not shown"
_MOST_NAMED = 3


class Figure(NamedTuple):
    """A line of the CSV. A value of None is a run that gave none, and the note says why."""

    work: str
    measure: str
    value: float | str | None
    program: str = "specc"
    bound: str = ""  # `lower` or `upper`
    target: str = ""
    met: str = ""
    note: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}" if abs(value) >= 10 else f"{value:#.2g}"


@dataclass(frozen=True)
class Ratio:
    """How many times faster specc is."""

    value: float
    note: str = ""
    bound: bool = False  # the peer was stopped or did not converge, so the true ratio is larger
    fault: str = ""  # of specc's run

    def meets(self, target: float) -> str:
        if self.fault:
            return "no"
        return "yes" if self.value >= target else NOT_SHOWN if self.bound else "no"

    def figure(self, work: str, measure: str, target: float | None = None) -> Figure:
        judged = {"target": f"≥ {target:g}", "met": self.meets(target)} if target else {}
        bound = "lower" if self.bound else ""
        return Figure(work, measure, self.value or None, bound=bound, note=self.fault or self.note, **judged)


FAILED = Ratio(0, fault="did not finish")


def at_least(work: str, target: float, against: str, ratio: Ratio | None) -> Iterator[Figure]:
    if ratio:
        yield ratio.figure(work, f"× {against}", target)


def at_most(work: str, target: float, measure: str, value: float | None, note: str = "") -> Iterator[Figure]:
    """An infinite value is that of a run that did not finish."""
    if value is not None:
        shown, note = (None, FAILED.fault) if math.isinf(value) else (value, note)
        yield Figure(
            work, measure, shown, target=f"≤ {target:g}", met="yes" if value <= target else "no", note=note
        )


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _measured(ratios: Mapping[str, Ratio]) -> tuple[dict[str, float], list[str]]:
    """The ratios that are neither bounds nor those of a wrong fit, and a count of each kind."""
    kept = {name: each.value for name, each in ratios.items() if not each.bound and not each.fault}
    faulty = [name for name, each in ratios.items() if each.fault]
    notes = [f"{len(kept)} case{'s' * (len(kept) != 1)}"]
    if bounds := len(ratios) - len(kept) - len(faulty):
        notes.append(f"{bounds} bound{'s' * (bounds > 1)} left out")
    return kept, notes + ([f"specc fails {named(faulty)}"] if faulty else [])


def mean_ratio(work: str, against: str, ratios: Mapping[str, Ratio], target: float = 0) -> Iterator[Figure]:
    """The geometric mean. It cannot meet its target by leaving out a case that specc gets wrong."""
    if ratios:
        kept, notes = _measured(ratios)
        value, has_fault = kept and geometric_mean(kept.values()), any(each.fault for each in ratios.values())
        met = "no" if has_fault else Ratio(value).meets(target) if value else NOT_SHOWN
        judged = {"target": f"≥ {target:g}", "met": met} if target else {}
        yield Figure(f"{work}, mean", f"× {against}", value or None, note="; ".join(notes), **judged)


def worst_ratio(work: str, against: str, ratios: Mapping[str, Ratio], target: float) -> Iterator[Figure]:
    """A bound is never the figure, but one under the target leaves it not shown."""
    if ratios:
        kept, notes = _measured(ratios)
        short = sorted((name for name in kept if kept[name] < target), key=kept.__getitem__)
        notes += [f"{len(short)} under target: {named(short)}"] if short else []
        verdicts = {each.meets(target) for each in ratios.values()}
        met = next(each for each in ("no", NOT_SHOWN, "yes") if each in verdicts)
        value, judged = min(kept.values(), default=None), {"target": f"≥ {target:g}", "met": met}
        yield Figure(f"{work}, worst", f"× {against}", value, note="; ".join(notes), **judged)


@dataclass(frozen=True)
class Results:
    rows: Sequence[Row]

    def of(self, section: str, workload: str) -> list[Row]:
        return [row for row in self.rows if (row["section"], row["workload"]) == (section, workload)]

    def workloads(self, section: str) -> list[str]:
        """Without the imports that serve as units."""
        rows = [row for row in self.rows if row["section"] == section and row["program"] != "python"]
        return sorted({row["workload"] for row in rows})

    def figure(self, section: str, workload: str, name: str, *, ours: bool = True) -> float | None:
        """The median over specc's runs, or over the peer's. Infinite if one of specc's did not finish."""
        rows = [row for row in self.of(section, workload) if is_specc(row["program"]) == ours]
        if ours and any(row["status"] != "done" for row in rows):
            return math.inf
        values = [row[name] for row in rows if row.get(name) is not None]
        return median(values) if values else None

    def unit(self, section: str) -> float | None:
        return self.figure(section, "import pymc", "whole", ours=False)

    def speed(self, section: str, workload: str, name: str = "whole") -> Ratio | None:
        """In seconds."""
        ours, theirs = (self.figure(section, workload, name, ours=side) for side in (True, False))
        if ours == math.inf:
            return FAILED
        if not ours or not theirs:
            return None
        return Ratio(
            theirs / ours, bound=any(row["status"] == "stopped" for row in self.of(section, workload))
        )

    def best_peer(self, section: str, workload: str, clock: str, family: str = "") -> Standing | None:
        return fastest(peer_standings(self.of(section, workload), clock, family))

    def lead(self, section: str, workload: str, clock: str, family: str = "") -> Ratio | None:
        """In ESS per second, against the fastest peer."""
        ours = our_standing(self.of(section, workload), clock)
        peer = self.best_peer(section, workload, clock, family)
        if not ours or not peer:
            return None
        value = ours.rate / peer.rate if peer.rate else 0
        return Ratio(value, f"{peer.program} {peer.doubt}".strip(), bool(peer.doubt), ours.doubt)

    def leads(self, section: str, clock: str, family: str = "") -> dict[str, Ratio]:
        found = {name: self.lead(section, name, clock, family) for name in self.workloads(section)}
        return {name: ratio for name, ratio in found.items() if ratio}
