"""The results as one CSV, one plot and one table of headline figures."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from benchmarks.bench import Row
from benchmarks.headlines import each_workload, headlines
from benchmarks.plot import plot_cases
from benchmarks.results import Figure, Results, number
from benchmarks.standings import CLOCKS, our_standing, peer_standings
from benchmarks.targets import TARGETS

PAGE, TABLE, PLOT = "performance.md", "performance.csv", "performance.png"
HEADING = "## Results"  # the page is rewritten from here on
RACES = ("cases", "attendance", "large")
PEERS = {"stanli": "stanli", "pymc": "PyMC", "numpyro": "NumPyro", "bambi": "Bambi"}
_MEASURES = {
    "whole": "whole, s",
    "sample": "sampling, s",
    "compile": "compiling, s",
    "check": "diagnostics, s",
    "start": "start-up, s",
    "exit": "exit, s",
    "import": "import, s",
    "gradient": "gradient, s",
    "pandas_reading": "pandas's reading, s",
    "pyarrow_reading": "PyArrow's reading, s",
    "ess": "ESS",
    "r_hat": "R-hat",
    "peak_gb": "peak memory, GB",
    "retries": "retries",
    "elbo": "ELBO",
    "elpd": "ELPD",
    "effect": "effect",
}


def _machine(results: Results) -> Iterator[tuple[str, Figure]]:
    for row in results.of("machine", "machine"):
        yield "machine", Figure("machine", "hardware", row["hardware"], "")
        for library, version in row["versions"].items():
            yield "machine", Figure("machine", "version", version, library)


def _measurements(results: Results) -> Iterator[tuple[str, Figure]]:
    """Medians over the seeds that finished, or else what is known of the first."""
    runs = defaultdict[tuple[str, str, str], list[Row]](list)
    for row in results.rows:
        if "status" in row:
            runs[row["section"], row["workload"], row["program"]].append(row)
    for (section, work, program), rows in runs.items():
        done = [row for row in rows if row["status"] == "done"]
        faults = [each for row in rows if (each := _fault(row))]
        yield section, Figure(work, "runs", len(rows), program, note=faults[0] if faults else "")
        for name, measure in _MEASURES.items():
            if values := [row[name] for row in done or rows[:1] if row.get(name) is not None]:
                yield section, Figure(work, measure, median(values), program, "" if done else "lower")


def _fault(row: Row) -> str:
    if row["status"] != "done":
        return f"{row['status']} {row.get('error', '')}".strip()
    return row["misses"][0] if row.get("misses") else "" if row.get("ok", True) else "fails its diagnostics"


def _rates(results: Results) -> Iterator[tuple[str, Figure]]:
    for section, name in [(race, name) for race in RACES for name in results.workloads(race)]:
        rows = results.of(section, name)
        for clock, title in CLOCKS.items():
            for each in filter(None, [our_standing(rows, clock), *peer_standings(rows, clock)]):
                bound = "upper" if each.doubt and each.program != "specc" else ""
                yield (
                    section,
                    Figure(name, f"{title}, ESS/s", each.rate, each.program, bound, note=each.doubt),
                )


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each with its section."""
    yield from _machine(results)
    yield from (("headline", figure) for figure in headlines(results))
    yield from each_workload(results)
    yield from ((section, figure) for section, targets in TARGETS.items() for figure in targets(results))
    yield from _rates(results)
    yield from _measurements(results)


def _write_table(path: Path, pythons: dict[str, Results]) -> None:
    columns = ["python", "section", "work", "program", "measure", "value", "bound", "target", "met", "note"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        for python, results in pythons.items():
            for section, figure in figures(results):
                value = f"{figure.value:.5g}" if isinstance(figure.value, float) else figure.value
                writer.writerow(figure._asdict() | {"python": python, "section": section, "value": value})


def _cells(figure: Figure) -> Sequence[str]:
    measure = figure.measure if figure.measure.startswith("×") else f" {figure.measure}"
    value = f"{number(figure.value)}{measure}" if isinstance(figure.value, float) else "none"
    met = "**no**" if figure.met == "no" else figure.met
    return (
        figure.work,
        value + (f" ({figure.note})" if figure.note else ""),
        figure.target.replace(" ", ""),
        met,
    )


def _setting(results: Results) -> str:
    """The machine, and who raced how many cases."""
    (machine,) = results.of("machine", "machine")
    raced = {
        (row["program"].split()[0], row["workload"])
        for row in results.rows
        if row["section"] == "cases" and "sample" in row
    }
    counts = {title: sum(each == family for each, _ in raced) for family, title in PEERS.items()}
    sentences = [f"{machine['hardware']}, Python {machine['versions']['Python']}."]
    if any(counts.values()):
        sentences.append(f"Cases raced: {', '.join(f'{title} {count}' for title, count in counts.items())}.")
    if unit := results.unit("scale"):
        sentences.append(f"A unit is {number(unit)} s.")
    return " ".join([*sentences, f"[All results and versions]({TABLE})."])


def report(pythons: dict[str, Results], folder: Path) -> str:
    """Writes the three files, and gives the page's results: those of the first Python that has any."""
    _write_table(folder / TABLE, pythons)
    results = next((each for each in pythons.values() if any(headlines(each))), next(iter(pythons.values())))
    blocks = [HEADING, _setting(results)]
    if any(row["scale"] != 1 for row in results.rows):
        blocks.append(
            "**Rows and draws were scaled down, so these figures only show that the benchmark runs.**"
        )
    if plot_cases(results, folder / PLOT):
        blocks.append(f"![Each case against its fastest peer]({PLOT})")
    if lines := [_cells(figure) for figure in headlines(results)]:
        rows = (f"| {' | '.join(line)} |" for line in lines)
        blocks.append("\n".join(["| work | specc | target | met |", "|---|---|---|---|", *rows]))
    page, text = folder / PAGE, "\n\n".join(blocks) + "\n"
    method = page.read_text(encoding="utf-8").partition(HEADING)[0].rstrip() if page.exists() else ""
    page.write_text(f"{method}\n\n{text}".lstrip(), encoding="utf-8")
    return text
