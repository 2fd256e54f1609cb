"""Times specc beside its peers: `python -m benchmarks [SECTION ...]`, then `python -m benchmarks report`.

Each result is saved as it comes, and one that is there is not measured again. So a run can be interrupted
and resumed, and peers can be added later. benchmarks/README.md gives the method.
"""

from __future__ import annotations

import argparse
import compileall
import math
import signal
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import baseline, commands, compiling, fits
from benchmarks.bench import RESULTS, Bench, OutOfTime, machine, read_results
from benchmarks.every_command import every_command
from benchmarks.growth import growth
from benchmarks.processes import ROOT
from benchmarks.questions import questions
from benchmarks.race import VARIANTS
from benchmarks.report import report
from benchmarks.results import Results
from benchmarks.scale import scale

SECTIONS = {
    "start-up": commands.start_up,
    "compile": compiling.compiling,
    "edits": compiling.edits,
    "gradient": baseline.gradients,
    "attendance": fits.attendance,
    "cases": fits.cases,
    "scale": scale,
    "growth": growth,
    "pyro": fits.pyro,
    "large": fits.large,
    "predict": commands.predict,
    "questions": questions,
    "poly": commands.poly,
    "calibration": commands.calibration,
    "commands": every_command,
    "baseline": baseline.whole_commands,
}
REPORTS = ("report", "publish")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    option, families = parser.add_argument, ["specc", *VARIANTS]
    several = partial(option, action="extend", nargs="+", default=[])
    absolute = lambda text: Path(text).resolve()  # noqa: E731
    option(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"{', '.join(SECTIONS)} (default: all); report; publish",
    )
    option("--cases", type=absolute, metavar="DIR", help="real models, in place of those in specs/")
    option("--baseline", type=absolute, metavar="DIR", help="a checkout of an earlier release, to compare")
    option(
        "--out", type=absolute, default=ROOT / "runs" / "benchmark", metavar="DIR", help="for all its files"
    )
    several("--only", metavar="NAME", help="just these workloads, as printed; * matches anything")
    several("--programs", choices=families, help="just these programs")
    several("--redo", choices=[*families, "failed", "stopped"], help="measure these rows again")
    option("--seeds", type=int, default=Bench.seeds, metavar="N")
    option(
        "--slow-seeds", type=int, default=Bench.slow_seeds, metavar="N", help="for peers that are not quick"
    )
    option("--time-box", type=float, metavar="S", help="for one seed of a peer, or one fit or command")
    option("--minutes", type=float, default=math.inf, metavar="M", help="start nothing after this time")
    option(
        "--scale", type=float, default=1, metavar="X", help="shrink rows and draws, to try the benchmark out"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in (*SECTIONS, *REPORTS)]:
        parser.error(f"there is no section {', '.join(unknown)}")
    if options.cases and not any(options.cases.glob("*.yaml")):
        parser.error(f"there is no NAME.yaml in {options.cases}")
    if options.baseline and not (options.baseline / "specc" / "__init__.py").exists():
        parser.error(f"{options.baseline} is not a checkout of specc")
    return options


def measure(bench: Bench, sections: list[str]) -> None:
    for package in (bench.ours.root / "specc", ROOT / "benchmarks"):
        compileall.compile_dir(package, quiet=1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what is being timed ends too
    bench.section = "machine"
    bench.add("machine", "python", 0, machine())
    try:
        for bench.section in sections:
            started = time.monotonic()
            SECTIONS[bench.section](bench)
            print(f"{bench.section} took {time.monotonic() - started:.0f} s", flush=True)
    except OutOfTime:
        print("the time is spent; the same command goes on from here")


def write_report(out: Path, *, publish: bool) -> None:
    paths = sorted(out.glob(f"*/{RESULTS}"), reverse=True)
    found = {path.parent.name.removeprefix("python"): [*read_results(path).values()] for path in paths}
    if not (pythons := {name: Results(rows) for name, rows in found.items() if rows}):
        sys.exit(f"there are no results in {out}")
    if publish and any(row["scale"] != 1 for rows in found.values() for row in rows):
        sys.exit(f"some results in {out} were measured with --scale, and are not for the manual")
    print(report(pythons, ROOT / "docs" if publish else out))


def main() -> None:
    options = vars(parse())
    out, asked = options.pop("out"), options.pop("sections") or [*SECTIONS, "report"]
    if sections := [name for name in asked if name not in REPORTS]:
        deadline = time.monotonic() + 60 * options.pop("minutes")
        folder = out / f"python{sys.version_info.major}.{sys.version_info.minor}"
        measure(Bench(folder, deadline=deadline, **options), sections)
    if set(asked) & set(REPORTS):
        write_report(out, publish="publish" in asked)


if __name__ == "__main__":
    main()
