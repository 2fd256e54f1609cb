"""`Fit.predict` and `specc.predict`, and the work that `specc predict` shares with them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from specc.analysis import predict as analysis
from specc.analysis.predict import Prediction, Request
from specc.analysis.predictive.figures import Figures, figures_of
from specc.analysis.predictive.grids import spell
from specc.analysis.predictive.listing import Listing
from specc.api.entrants import Entrant, Entrants
from specc.api.fit import warn_of
from specc.api.options import dict_given, names_given, seed_or_own
from specc.api.progress import shown_progress
from specc.errors import SpecError, did_you_mean, listing
from specc.executor.progress import Progress
from specc.lower import read_tables
from specc.runs import PICTURES, as_path, check_output, file_format, output_file, write_csv
from specc.runs.predictions import draws_file, layout_of

if TYPE_CHECKING:
    import pandas
    import xarray

Place = str | os.PathLike[str] | None
AVERAGES = ("evidence", "loo")


@dataclass(frozen=True)
class Outputs:
    table: Path | None = None
    draws: Path | None = None
    plot: Path | None = None
    force: bool = False

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.table, self.draws, self.plot) if path]

    def check(self, inputs: list[Path]) -> None:
        for path, endings in ((self.table, (".csv",)), (self.draws, (".nc",)), (self.plot, PICTURES)):
            if path:
                file_format(path, endings)
                check_output(path, force=self.force or path is self.plot, inputs=inputs)


@dataclass(frozen=True, eq=False)
class Order:
    """A prediction that is ready to be drawn, with the reasons to doubt it."""

    prediction: Prediction
    weights: Mapping[str, float]  # empty unless it is an average
    warnings: tuple[str, ...]
    inputs: list[Path]
    ok: bool  # whether every fit passed its diagnostics


def predict(
    fits: Entrant | Iterable[Entrant] | Mapping[str, Entrant],
    data: Any = None,
    *,
    out: Place = None,
    draws_out: Place = None,
    plot: Place = None,
    force: bool = False,
    **asked: Any,
) -> pandas.DataFrame:
    """Predicts from a fit or a run folder, or with `average` from several: see `Fit.predict`."""
    import pandas

    outputs = Outputs(_path(out), _path(draws_out), _path(plot), force)
    with shown_progress() as progress:
        order = prepare(Entrants.of(fits), outputs, progress, data, **asked)
        table = carry_out(order, outputs, progress)
    warn_of([*order.warnings, *lacking(table.figures)])
    parts = [pandas.DataFrame(table.columns(each, typed=True)) for each in table.figures]
    return pandas.concat(parts, ignore_index=True)[table.header]


def predict_draws(fits: Entrant, data: Any = None, **asked: Any) -> xarray.Dataset:
    import xarray

    with shown_progress() as progress:
        order = prepare(Entrants.of(fits), Outputs(), progress, data, **asked)
    warn_of(order.warnings)
    prediction, variables = order.prediction, {}
    layout = layout_of(prediction, spell=str)
    for target, (name, (dims, _)) in zip(prediction.targets, layout.variables.items(), strict=True):
        shape = [len(layout.coords[dim]) for dim in dims]
        variables[name] = dims, np.array(target.draws(target.rows)).reshape(shape)
    return xarray.Dataset(variables, layout.coords)


def prepare(
    entrants: Entrants,
    outputs: Outputs,
    progress: Progress,
    data: Any = None,
    *,
    grid: Mapping[str, Any] | None = None,
    expected: bool = False,
    var: str | Iterable[str] | None = None,
    set_column: Mapping[str, Any] | None = None,
    contrast: Mapping[str, Any] | None = None,
    average: str | None = None,
    seed: Any = None,
    **unknown: Any,
) -> Order:
    """Checks all that can be wrong before the long work."""
    for name in unknown:
        known = prepare.__kwdefaults__ or {}
        help = did_you_mean(name, known) or f"it takes {listing((f'`{key}`' for key in known), most=20)}"
        raise SpecError(f"`{name}` is not an option of a prediction", help=help)
    fits = entrants.fitted
    _check_average(list(fits), average)
    first = next(iter(fits.values()))
    data = _tables_given(data, list(first.spec.tables))
    inputs = [
        *entrants.inputs,
        *(Path(each) for each in data.values() if isinstance(each, str | os.PathLike)),
    ]
    outputs.check(inputs)
    seed = seed_or_own(seed, first)
    request = Request(
        read_tables(first.spec, data),
        dict_given("grid", grid, "column: values"),
        {name: spell(value) for name, value in dict_given("set_column", set_column, "column: value").items()},
        _contrast(dict_given("contrast", contrast, "column: (a, b)")),
        expected,
        () if var is None else names_given(var),
    )
    weights, warnings = dict.fromkeys(fits, 1.0), [first.warning] if first.warning else []
    if average:
        from specc.analysis.compare import model_weights

        progress.stage(f"weighing the runs by {average}")
        weights, warnings = model_weights(fits, average)
    prediction = analysis.predict([(fits[name], weights[name]) for name in fits], request, seed)
    for message in prediction.messages:
        progress.say(message)
    ok = all(fitted.ok for fitted in fits.values())
    return Order(prediction, weights if average else {}, (*entrants.missing, *warnings), inputs, ok)


def carry_out(order: Order, outputs: Outputs, progress: Progress) -> Listing:
    """The files appear together, once all of them are written."""
    prediction = order.prediction
    with ExitStack() as files:

        def begin(path: Path, force: bool = outputs.force) -> Path:
            return files.enter_context(output_file(path, force=force, inputs=order.inputs))

        with ExitStack() as open_file:
            sink = None
            if outputs.draws:
                sink = open_file.enter_context(draws_file(begin(outputs.draws), prediction))
            averaged = prediction.request.contrast is not None
            figures = [
                figures_of(each, prediction.count, averaged, sink, progress) for each in prediction.targets
            ]
        table = Listing(prediction.inputs, figures)
        if outputs.table:
            progress.stage(f"writing {outputs.table}")
            write_csv(begin(outputs.table), table.header, table.rows())
        if outputs.plot:
            from specc.render.prediction.plot import prediction_plot

            picture = prediction_plot(
                prediction, file_format(outputs.plot, PICTURES), doubted=bool(order.warnings)
            )
            begin(outputs.plot, True).write_bytes(picture)
    return table


def lacking(figures: Iterable[Figures]) -> list[str]:
    counts = {each.target.name: int((~np.isfinite(each.columns["mean"])).sum()) for each in figures}
    return [
        f"{count:,} of the means of `{name}` are not finite: some draws overflow or have no value"
        for name, count in counts.items()
        if count
    ]


def _path(place: Place) -> Path | None:
    return None if place is None else as_path(place)


def _check_average(names: list[str], average: str | None) -> None:
    if average is not None and str(average) not in AVERAGES:
        raise SpecError(f"runs cannot be averaged by `{average}`", help="use `evidence` or `loo`")
    if len(names) > 1 and not average:
        help = "choose one of them, or pass --average evidence or --average loo"
        raise SpecError(f"there are {len(names)} runs to predict from: {listing(names)}", help=help)
    if len(names) < 2 and (average or not names):
        raise SpecError("an average needs two or more runs", help="give the folder of a sweep")


def _tables_given(data: Any, tables: list[str]) -> Mapping[str, Any]:
    """A model of one table takes its frame or path alone."""
    if data is None or isinstance(data, Mapping):
        return dict_given("data", data, "table: frame")
    if len(tables) != 1:
        raise SpecError("`data` must be a dict", help="write data={table: frame}")
    return {tables[0]: data}


def _contrast(given: Mapping[str, Any]) -> tuple[str, str, str] | None:
    if not given:
        return None
    (column, pair), *others = given.items()
    values = pair.split(",") if isinstance(pair, str) else list(pair) if isinstance(pair, Iterable) else []
    cells = [spell(value).strip() for value in values]
    if others or len(cells) != 2 or not all(cells):
        help = f"write --contrast {column}=A,B for the change from A to B"
        raise SpecError("a contrast takes one column and two of its values", help=help)
    return column, cells[0], cells[1]
