"""The objects that users hold: `Model`, `Fit` and `Sweep`.

They share a module because they refer to each other. The modules that do their work do not import it.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specc import lower
from specc.analysis.fitted import Fitted, NamedFits
from specc.analysis.summary import Summary, summarise
from specc.api.intervals import checked_intervals
from specc.api.options import (
    Options,
    check_size,
    checked_seed,
    dict_given,
    names_given,
    resolve,
    seed_or_default,
    spell_sweep,
)
from specc.api.point import in_support, read_point
from specc.api.progress import note, shown_progress, warn_of
from specc.api.questions import Questions
from specc.errors import SpecError, did_you_mean, listing
from specc.executor.progress import Progress
from specc.executor.result import Diagnostics
from specc.executor.settings import Settings
from specc.render.text import fit_text, model_text, printable
from specc.spec import Spec, read_spec

if TYPE_CHECKING:
    import graphviz
    import pandas
    import xarray

    from specc.analysis.agreement import Agreement
    from specc.analysis.evidence import Evidence
    from specc.analysis.loo import Elpd
    from specc.api.calibration import Calibration
    from specc.api.simulation import Simulation
    from specc.jobs.sweep import Member
    from specc.render.equations.explained import Explanation


def load(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    data: Mapping[str, Any] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> Model:
    """Reads and checks a spec, given as the path of a YAML file, as YAML text or as a dict.

    `data` gives tables by name, each as a path or a pandas or polars frame. `constants` changes the spec's.
    """
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise SpecError(
            f"a spec cannot be a `{type(spec).__name__}`", help="give a path, YAML text or a dict"
        )
    data, constants = dict_given("data", data, "table: frame"), dict_given("constants", constants, "name: 3")
    parsed = read_spec(spec).with_constants(constants)
    lowered = lower.load(parsed, data)
    for message in lowered.messages:
        note(message)
    return Model(lowered, _files(parsed, spec, *data.values()))


def load_fit(folder: str | os.PathLike[str]) -> Fit:
    """Opens a run folder. It needs neither the original spec nor the data, and executes nothing."""
    from specc.runs import load_run

    return Fit(load_run(folder))


def _files(spec: Spec, *given: object) -> tuple[Path, ...]:
    named = [spec.folder / table.file for table in spec.tables.values() if table.file]
    return tuple(Path(each).absolute() for each in (*given, *named) if isinstance(each, str | os.PathLike))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `specc.load` gives. Where `backend` is left out, it is the spec's, or else PyMC."""

    lowered: lower.Lowered
    inputs: tuple[Path, ...] = ()  # the files that it was read from, which no output may replace

    @property
    def name(self) -> str:
        return self.lowered.spec.name

    def source(self, backend: str | None = None, *, optimize: bool = False) -> str:
        """The text of the generated module: the model as written, or with `optimize` as specc fits it."""
        return generate(self, self._settings(backend), optimize).source

    def to_pymc(self) -> Any:
        """An instance of the generated `pm.Model` subclass."""
        return _backend("pymc").instantiate(_exported(self))

    def to_pyro(self) -> Any:
        """The generated program: `.model`, `.guide` and `.args`, for Pyro's own MCMC, SVI and Predictive."""
        return _backend("pyro").instantiate(_exported(self))

    def graph(self) -> graphviz.Digraph:
        """The plate graph. Notebooks and its `.pipe("png")` draw it with no Graphviz installed."""
        from specc.render.graph import plate_graph

        return plate_graph(self.lowered)

    def explain(self) -> Explanation:
        """The model as equations (`.text`, `.latex`, `.html`), and what each pass does to it (`.passes`)."""
        from specc.render.equations.explained import explain

        return explain(self.lowered)

    def logp(self, values: Mapping[str, Any], backend: str | None = None) -> float:
        """The joint log density at a value for every prior: constants included, no Jacobian.

        It sums over each discrete prior that has no value.
        """
        from specc.analysis.solver_error import at_point
        from specc.passes.sum_out import conditioned, sum_out

        chosen, given = self._settings(backend).backend, read_point(self.lowered.model, values)
        if not in_support(self.lowered.model, given):
            return -math.inf
        model = sum_out(conditioned(self.lowered.model, given))
        point = {prior.name: given[prior.name] for prior in model.priors}
        solved = at_point(self.lowered, model, point, lambda each: sum_out(conditioned(each, given)))
        if solved is None:
            return -math.inf
        density = float(_backend(chosen).log_density(solved, point))
        return -math.inf if math.isnan(density) else density

    def check_backends(self, *, seed: int | None = None) -> Agreement:
        """Whether PyMC, Pyro and NumPy agree on this model: `.ok`, `.verdict` and the `.differences`."""
        from specc.analysis.agreement import check_backends

        with shown_progress() as progress:
            return check_backends(self.lowered.model, checked_seed(seed) or 0, progress)

    def fit(self, *, sweep: Any = None, scheduler: str | None = None, **flags: Any) -> Any:
        """Fits the model. Keywords are the flags of `specc run`, as in `target_accept=0.9`, `keep=["mu"]`.

        A fit that fails its diagnostics is returned all the same, with a `DiagnosticsWarning`.
        With `sweep="degree=1..10"` or `{"degree": range(1, 11)}` it gives a `Sweep` in place of a `Fit`;
        `sweep=False` makes one fit of a spec that asks for a sweep.
        """
        given = {"sweep": None if sweep is False else spell_sweep(sweep)}
        options = resolve(self.lowered.spec.inference, flags | given)
        is_sweep = options.sweep and sweep is not False
        if scheduler is not None and not is_sweep:
            raise SpecError("`scheduler` distributes many fits", help="leave it out, or pass `sweep`")
        with shown_progress(options.quiet) as progress:
            if is_sweep:
                from specc.api.sweep import fit_members, problem_lines

                members, fits = fit_members(self.lowered, self.inputs, options, scheduler, progress)
                warn_of(["\n".join(problem_lines(members))])
                return Sweep(self, {name: Fit(each, options.plots) for name, each in fits.items()}, members)
            fit = fit_model(self, options, progress)
        warn_of([fit.fitted.warning])
        return fit

    def simulate(
        self, at: Mapping[str, Any] | None = None, *, draws: int | None = None, seed: int | None = None
    ) -> Simulation:
        """Draws from the priors and outcomes, with fake `.data` and their `.truth`. `at` fixes priors."""
        from specc.api.simulation import simulate

        return simulate(self.lowered, self.inputs, at, draws, seed)

    def calibrate(
        self,
        *,
        simulations: int | None = None,
        at: Mapping[str, Any] | None = None,
        scheduler: str | None = None,
        **flags: Any,
    ) -> Calibration:
        """Simulation-based calibration, of 200 simulations by default. Other keywords are those of `fit`."""
        from specc.api.calibration import calibrate_model

        options = resolve(self.lowered.spec.inference, flags)
        with shown_progress(options.quiet) as progress:
            calibration = calibrate_model(
                self.lowered, self.inputs, options, simulations, at, scheduler, progress
            )
        if not calibration.ok:
            warn_of([calibration.result.verdict])
        return calibration

    def _settings(self, backend: str | None) -> Settings:
        return resolve(self.lowered.spec.inference, {"backend": backend}).settings

    def __repr__(self) -> str:
        return model_text(self.lowered)

    def _repr_html_(self) -> str:
        from specc.render.notebook import model_html

        return model_html(self.lowered)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Questions):
    """What `Model.fit` and `specc.load_fit` give."""

    fitted: Fitted
    plots: bool = True  # whether `save` draws pictures by default

    @property
    def model(self) -> Model:
        return Model(self.fitted.lowered, self.fitted.inputs)

    @property
    def diagnostics(self) -> Diagnostics:
        """`.ok`, `.failures`, `.max_r_hat`, `.min_ess_bulk`, `.divergences` and more."""
        return self.fitted.result.diagnostics

    @property
    def settings(self) -> Settings:
        """As used, with the seed and all that specc chose."""
        return self.fitted.result.settings

    @cached_property
    def table(self) -> Summary:
        """The summary of the stored variables, without pandas."""
        return summarise(self.fitted)

    def summary(
        self,
        variables: str | Iterable[str] | None = None,
        *,
        interval: float | None = None,
        central: bool = False,
        quantiles: float | Iterable[float] | None = None,
        out: str | os.PathLike[str] | None = None,
        plot: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> pandas.DataFrame:
        """`summary.csv` as a frame indexed by `variable`, or the rows of each `NAME`, `EXPR` or `NAME=EXPR`.

        `out` writes the table as `.csv`, `.md` or `.tex`, and `plot` draws a forest plot.
        """
        from specc.api.summary import describe_fit

        names, chosen = (
            None if variables is None else names_given(variables),
            checked_intervals(interval, central, quantiles),
        )
        return describe_fit(
            self.fitted, names, chosen, out=out, plot=plot, force=force, default=lambda: self.table
        ).frame()

    @cached_property
    def posterior(self) -> xarray.Dataset:
        """The priors and stored deterministics, over `chain`, `draw` and their own dims."""
        return self._dataset(self.fitted.stored)

    def draws(self, name: str) -> xarray.DataArray:
        """One prior or deterministic. One that is not stored is computed now."""
        (array,) = self._dataset([str(name)]).data_vars.values()
        return array

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        prior: bool = False,
        log_prior: bool = False,
        posterior_predictive: bool = False,
        seed: int | None = None,
    ) -> Any:
        """What `arviz.from_netcdf` makes of `posterior.nc`: a DataTree, or in ArviZ 0 an InferenceData.

        Each keyword adds the group of its name. `log_likelihood` and `posterior_predictive` hold a value for
        each row at each draw.
        """
        from specc.api.inference_data import inference_data

        return inference_data(
            self.fitted,
            seed_or_default(seed, self.fitted),
            log_likelihood=log_likelihood,
            prior=prior,
            log_prior=log_prior,
            posterior_predictive=posterior_predictive,
        )

    def loo(
        self, *, outcome: str | None = None, no_refit: bool = False, scheduler: str | None = None
    ) -> Elpd:
        """PSIS-LOO: `.elpd`, `.se` and `.p`, and for each row `.pointwise` and `.pareto_k`.

        Up to 20 rows that Pareto k flags are scored by fitting again without each, unless `no_refit`.
        """
        from specc.api.scoring import loo_of_fit
        from specc.jobs.job import Job

        with shown_progress() as progress:
            job = None if no_refit else Job(scheduler=scheduler, progress=progress)
            found = loo_of_fit(self.fitted, outcome, job)
        warn_of(found.warnings)
        return found

    def score(
        self,
        data: Any = None,
        *,
        by: str | Iterable[str] | None = None,
        outcome: str | None = None,
        new_labels: str | None = None,
        no_refit: bool = False,
        scheduler: str | None = None,
        seed: int | None = None,
        out: str | os.PathLike[str] | None = None,
        plot: str | os.PathLike[str] | None = None,
        force: bool = False,
    ) -> pandas.DataFrame:
        """The table of `specc score`: how well the fit predicts the rows in `data`, or else by LOO."""
        import pandas

        from specc.api.scoring import score_fit

        with shown_progress() as progress:
            card = score_fit(
                self.fitted,
                data,
                progress,
                by=by,
                outcome=outcome,
                new_labels=new_labels,
                no_refit=no_refit,
                scheduler=scheduler,
                seed=seed,
                out=out,
                plot=plot,
                force=force,
            )
        for text in card.notes:
            note(text)
        warn_of(card.warnings)
        return pandas.DataFrame(card.records)

    def evidence(self, method: str = "auto", *, seed: int | None = None) -> Evidence:
        """The marginal likelihood: `.log_evidence`, `.error`, `.method` and `.reliable`."""
        from specc.analysis.evidence import evidence

        with shown_progress() as progress:
            found = evidence(self.fitted, method, checked_seed(seed), progress)
        warn_of(found.warnings)
        return found

    def report(
        self,
        path: str | os.PathLike[str] = "report.html",
        *,
        interval: float | None = None,
        central: bool = False,
        quantiles: float | Iterable[float] | None = None,
        seed: int | None = None,
    ) -> Path:
        """Writes the fit and its checks as one HTML file that needs no network, and returns its path."""
        from specc.api.report import report_fit

        intervals = checked_intervals(interval, central, quantiles)
        return report_fit(self.fitted, path, seed, intervals=intervals)[0]

    def save(
        self, folder: str | os.PathLike[str] | None = None, *, force: bool = False, plots: bool | None = None
    ) -> Path:
        """Writes a run folder, by default `runs/NAME-001`, and returns it. `force` replaces a run."""
        from specc.runs import Destination, save_run

        destination = Destination.of(folder, self.fitted.spec.name, force, self.fitted.inputs)
        plots = self.plots if plots is None else plots
        with shown_progress() as progress:
            return save_run(self.fitted, destination, summary=self.table, plots=plots, progress=progress)

    def _dataset(self, names: Iterable[str]) -> xarray.Dataset:
        from specc.runs.groups import group

        fitted = self.fitted
        arrays = {name: (fitted.dims(name), fitted.values(name)) for name in names}
        return group(arrays, fitted.shape, spell=str).to_xarray()

    def __repr__(self) -> str:
        return fit_text(self.fitted, self.table)

    def _repr_html_(self) -> str:
        from specc.render.notebook import fit_html

        return fit_html(self.fitted, self.table)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Mapping[str, Fit]):
    """What `Model.fit(sweep=...)` gives: the fits by name, as in `sweep["degree=3"]`, or by value."""

    model: Model
    fits: Mapping[str, Fit]
    members: tuple[Member, ...]

    def __getitem__(self, key: str | float) -> Fit:
        names = (each.name for each in self.members if key in (each.name, float(each.value)))
        if (name := next(names, key)) not in self.fits:
            known = did_you_mean(str(key), self.fits) or f"it has {listing(self.fits)}"
            raise KeyError(f"the sweep has no fit `{key}`: {self.failures.get(str(name), known)}")
        return self.fits[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def ok(self) -> bool:
        """Whether every member was fitted and passed its diagnostics."""
        return all(member.ok for member in self.members)

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each member that has no fit."""
        return {each.name: each.failure.message for each in self.members if each.failure}

    def summary(self) -> pandas.DataFrame:
        """A row of diagnostics for each member."""
        import pandas

        return pandas.DataFrame(each.row() for each in self.members).set_index("model")

    def report(
        self,
        path: str | os.PathLike[str] = "report.html",
        *,
        by: str | None = None,
        interval: float | None = None,
        central: bool = False,
        quantiles: float | Iterable[float] | None = None,
        seed: int | None = None,
    ) -> Path:
        """Writes one HTML file that ranks the members `by` a criterion, and shows the best in full."""
        from specc.api.report import report_sweep

        fits = {name: fit.fitted for name, fit in self.fits.items()}
        intervals = checked_intervals(interval, central, quantiles)
        return report_sweep(NamedFits(fits, left_out(self.failures)), path, by, seed, intervals=intervals)[0]

    def save(
        self, folder: str | os.PathLike[str] | None = None, *, force: bool = False, plots: bool | None = None
    ) -> Path:
        """Writes each fit to a subfolder `NAME=VALUE`, and returns the folder, as `Fit.save` does."""
        from specc.runs import Destination
        from specc.runs.sweep_folder import SweepFolder

        target = SweepFolder(Destination.of(folder, self.model.name, force, self.model.inputs))
        target.check(self.fits, self.model.lowered.tables)
        members: dict[str, Any] = {name: partial(fit.save, plots=plots) for name, fit in self.fits.items()}
        return target.write(members, self.failures, self.model.lowered.tables)

    def __repr__(self) -> str:
        from specc.api.sweep import sweep_text

        return sweep_text(self.model.name, self.members)


def _exported(model: Model) -> Any:
    from specc.analysis.solver_error import exported

    return exported(model.lowered)


def generate(model: Model, settings: Settings, optimize: bool) -> Any:
    """The backend's `Module` for the model as written, or as the passes leave it."""
    chosen = _exported(model)
    if optimize:
        from specc.executor.target.prepare import prepare
        from specc.passes.detach import attach

        chosen = attach(prepare(chosen, replace(settings, optimize=True, seed=settings.seed or 0)).model)
    return _backend(settings.backend).generate(chosen)


def fit_model(model: Model, options: Options, progress: Progress) -> Fit:
    started = time.perf_counter()
    check_size(model.lowered, options)

    from specc.jobs.refine import fit_lowered

    fitted = fit_lowered(model.lowered, options.settings, progress)
    result = replace(fitted.result, seconds={**fitted.result.seconds, "total": time.perf_counter() - started})
    return Fit(Fitted(fitted.lowered, result, options.keep, inputs=model.inputs), options.plots)


def left_out(failures: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(printable(f"`{name}` is left out: {why}", 2000) for name, why in failures.items())


def _backend(name: Any) -> Any:
    from specc import backends

    return backends.get(name)
