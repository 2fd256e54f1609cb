"""Writing a run folder."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.summary import Summary, summarise
from specc.data import save_table
from specc.executor.progress import SILENT, Progress
from specc.executor.result import Result
from specc.runs import layout
from specc.runs.destination import Destination
from specc.runs.files import to_json, write_csv
from specc.runs.groups import groups_of
from specc.runs.netcdf import write_groups
from specc.runs.record import checksum, describe, model_fields
from specc.storage import check_room, is_mapped


def save_run(
    fitted: Fitted,
    destination: Destination,
    *,
    summary: Summary | None = None,
    plots: bool = True,
    started: float | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Returns the folder. With `started`, a `time.perf_counter()`, the total time runs from then."""
    destination.check(fitted.lowered.tables)
    progress.stage("saving")
    table = summary or summarise(fitted)

    def fill(folder: Path) -> None:
        if on_disk := sum(each.nbytes for each in fitted.posterior.values() if is_mapped(each)):
            check_room(folder, on_disk, "free some, or save the run on another disk")
        checksums = _write_model(fitted, folder) | _write_draws(fitted, folder)
        write_csv(folder / layout.SUMMARY, table.header, table.rows())
        if plots:
            _draw_pictures(fitted, table, folder, progress)
        fields: dict[str, Any] = describe(fitted) | {
            "tables": list(fitted.lowered.tables),
            "tuning": list(fitted.result.tuning),
            "checksums": checksums,
            "frozen": fitted.lowered.frozen.to_json(),
        }
        checksums[layout.RECORD] = checksum(model_fields(fields["constants"], fields["frozen"]))
        if started is not None:
            fields["seconds"]["total"] = time.perf_counter() - started
        (folder / layout.RECORD).write_text(to_json(fields) + "\n", encoding="utf-8")

    return destination.write(fill)


def _write_model(fitted: Fitted, folder: Path) -> dict[str, str]:
    lowered, text = fitted.lowered, fitted.spec.source.text
    (folder / layout.SPEC).write_text(text, encoding="utf-8")
    (folder / layout.MODULE).write_text(fitted.result.source, encoding="utf-8")
    (folder / layout.DATA).mkdir()
    checksums = {layout.SPEC: checksum([text.encode()])}
    for name, file in layout.table_files(lowered.tables).items():
        save_table(lowered.tables[name], folder / file, lowered.used.get(name, ()))
        checksums[file] = checksum([(folder / file).read_bytes()])
    return checksums


def _write_draws(fitted: Fitted, folder: Path) -> dict[str, str]:
    write_groups(folder / layout.POSTERIOR, groups_of(fitted))
    np.savez(folder / layout.SAMPLER, **_sampler_arrays(fitted.result))
    draws = fitted.result.draws
    return {layout.POSTERIOR: checksum(draws[name] for name in sorted(draws))}


def _sampler_arrays(result: Result) -> dict[str, Any]:
    """The points serve only the evidence, whose proposal needs more draws than parameters."""
    points = result.points
    is_spare = points is not None and is_mapped(points) and points.shape[2] > points[..., 0].size
    arrays = {"points": None if is_spare else points, "loss": result.loss}
    arrays |= {f"tuning_{index}": values for index, values in enumerate(result.tuning.values())}
    return {name: values for name, values in arrays.items() if values is not None}


def _draw_pictures(fitted: Fitted, summary: Summary, folder: Path, progress: Progress) -> None:
    from specc.render.forest import forest_plot
    from specc.render.graph import plate_graph
    from specc.render.loss import loss_plot

    progress.stage("drawing")
    pictures: dict[str, Callable[[], bytes]] = {
        layout.GRAPH: lambda: plate_graph(fitted.lowered).picture("png"),
        layout.FOREST: lambda: forest_plot(fitted, summary),
    }
    if (loss := fitted.result.loss) is not None:
        pictures[layout.LOSS] = lambda: loss_plot(loss)
    for name, draw in pictures.items():
        try:
            picture = draw()
        except Exception as error:  # A picture that fails must not lose the fit.
            progress.say(f"{name} was not drawn: {error.args[0] if error.args else type(error).__name__}")
        else:
            (folder / name).write_bytes(picture)
