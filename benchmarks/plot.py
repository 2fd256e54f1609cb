"""Each case's ratio to its fastest peer, on the three clocks."""

from __future__ import annotations

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.results import Ratio, Results
from benchmarks.standings import CLOCKS

STYLES = {
    "faster": {"marker": "o", "color": "#0072b2"},
    "slower": {"marker": "o", "color": "#d55e00"},
    "lower bound: the peer was stopped or did not converge": {
        "marker": ">",
        "color": "white",
        "edgecolor": "0.3",
    },
    "specc fails": {"marker": "x", "color": "black"},
}


def _kind(ratio: Ratio) -> str:
    faster, slower, bound, fault = STYLES
    return fault if ratio.fault else bound if ratio.bound else faster if ratio.value >= 1 else slower


def plot_cases(results: Results, path: Path) -> bool:
    """Whether there was anything to draw."""
    leads = {clock: results.leads("cases", clock) for clock in CLOCKS}
    if not (values := [each.value for ratios in leads.values() for each in ratios.values() if each.value]):
        return False
    names = sorted(leads["sample"], key=lambda name: leads["sample"][name].value)
    low, high = min(0.5, *values) / 1.5, max(10, *values) * 1.5
    figure = Figure(figsize=(8.5, 1.1 + 0.135 * len(names)), layout="constrained")
    legend = {}
    for axes, (clock, ratios) in zip(
        figure.subplots(1, 3, sharex=True, sharey=True), leads.items(), strict=True
    ):
        for row, name in enumerate(names):
            if ratio := ratios.get(name):
                at = ratio.value or 1.2 * low
                legend[_kind(ratio)] = axes.scatter(at, row, s=20, zorder=3, **STYLES[_kind(ratio)])
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", xlim=(low, high), ylim=(-1, len(names)))
        axes.set_title(CLOCKS[clock], fontsize=10)
        axes.set_yticks(range(len(names)), names)
        axes.xaxis.set_major_formatter("{x:,g}×")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.tick_params(labelsize=8, length=0)
        axes.grid(color="0.92")
        axes.spines[:].set_visible(False)
    figure.suptitle("specc's ESS per second against the fastest peer's", fontsize=11)
    kinds = [kind for kind in STYLES if kind in legend]
    figure.legend(
        [legend[kind] for kind in kinds],
        kinds,
        loc="outside lower center",
        ncols=4,
        frameon=False,
        fontsize=8,
    )
    figure.savefig(path, dpi=100)
    return True
