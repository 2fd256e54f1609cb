"""A fitted model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from specc.analysis.fitted import Fitted
from specc.analysis.summary import Summary, summarise
from specc.api.model import Model
from specc.api.options import checked_seed, names_given
from specc.api.progress import shown_progress
from specc.executor.result import Diagnostics
from specc.executor.settings import Settings
from specc.render.text import fit_text
from specc.runs import Destination, load_run, run_inputs, save_run
from specc.runs.groups import Group, group, groups_of
from specc.runs.netcdf import ATTRIBUTES

if TYPE_CHECKING:
    import pandas
    import xarray

    from specc.analysis.evidence import Evidence
    from specc.analysis.loo import Elpd


class DiagnosticsWarning(UserWarning):
    """A fit failed its diagnostics, or a score of it cannot be relied on."""


def warn_of(texts: Iterable[str]) -> None:
    """At the line of the user's that called a function of the API."""
    for text in texts:
        warnings.warn(text, DiagnosticsWarning, stacklevel=3)


def load_fit(folder: str | os.PathLike[str]) -> Fit:
    """Opens a run folder. It needs neither the original spec nor the data, and executes nothing."""
    return Fit(load_run(folder), run_inputs(folder))


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `Model.fit` and `specc.load_fit` give."""

    fitted: Fitted
    inputs: tuple[Path, ...] = ()  # the files that it was read from, which no output may replace
    plots: bool = True  # whether `save` draws pictures by default

    @property
    def model(self) -> Model:
        return Model(self.fitted.lowered, self.inputs)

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

    def summary(self, variables: str | Iterable[str] | None = None) -> pandas.DataFrame:
        """`summary.csv` as a frame indexed by `variable`. Any deterministic may be named, stored or not."""
        import pandas

        table = self.table if variables is None else summarise(self.fitted, names_given(variables))
        return pandas.DataFrame(dict(table.columns), pandas.Index(table.names, name="variable"))

    @cached_property
    def posterior(self) -> xarray.Dataset:
        """The priors and stored deterministics, over `chain`, `draw` and their own dims."""
        return self._dataset(self.fitted.stored)

    def draws(self, name: str) -> xarray.DataArray:
        """One prior or deterministic. One that is not stored is computed now."""
        (array,) = self._dataset([str(name)]).data_vars.values()
        return array

    def to_arviz(self, *, log_likelihood: bool = False) -> Any:
        """What `arviz.from_netcdf` makes of `posterior.nc`: a DataTree, or in ArviZ 0 an InferenceData.

        `log_likelihood` adds that group, which holds a value for each row at each draw.
        """
        import arviz
        import xarray

        groups = {name: _as_xarray(each) for name, each in groups_of(self.fitted).items()}
        if log_likelihood:
            from specc.analysis.pointwise import log_likelihoods

            groups["log_likelihood"] = _as_xarray(group(log_likelihoods(self.fitted), self.fitted.shape))
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(**groups)
        return xarray.DataTree.from_dict(groups)

    def predict(self, data: Any = None, **flags: Any) -> pandas.DataFrame:
        """The table of `specc predict -o`, for the tables in `data`, a `grid`, or the fitted rows.

        Keywords are the command's flags, as in `grid={"x": "0:1:50"}`, `contrast={"arm": ("a", "b")}`,
        `set_column={"age": 40}`, `expected=True`, `var="mu"` and `plot="curves.png"`.
        """
        from specc.api.prediction import predict

        return predict(self, data, **flags)

    def predict_draws(self, data: Any = None, **flags: Any) -> xarray.Dataset:
        """The draws that `predict` sums up, all in memory."""
        from specc.api.prediction import predict_draws

        return predict_draws(self, data, **flags)

    def loo(self) -> Elpd:
        """PSIS-LOO: `.elpd`, `.se` and `.p`, and for each row `.pointwise` and `.pareto_k`."""
        from specc.analysis.loo import loo

        found = loo(self.fitted)
        warn_of(found.warnings)
        return found

    def evidence(self, method: str = "auto", *, seed: int | None = None) -> Evidence:
        """The marginal likelihood: `.log_evidence`, `.error`, `.method` and `.reliable`."""
        from specc.analysis.evidence import evidence

        with shown_progress() as progress:
            found = evidence(self.fitted, method, checked_seed(seed), progress)
        warn_of(found.warnings)
        return found

    def report(self, path: str | os.PathLike[str] = "report.html", *, seed: int | None = None) -> Path:
        """Writes the fit and its checks as one HTML file that needs no network, and returns its path."""
        from specc.api.report import report_fit

        return report_fit(self, path, seed)[0]

    def save(
        self, folder: str | os.PathLike[str] | None = None, *, force: bool = False, plots: bool | None = None
    ) -> Path:
        """Writes a run folder, by default `runs/NAME-001`, and returns it. `force` replaces a run."""
        destination = Destination.of(folder, self.fitted.spec.name, force, self.inputs)
        plots = self.plots if plots is None else plots
        with shown_progress() as progress:
            return save_run(self.fitted, destination, summary=self.table, plots=plots, progress=progress)

    def _dataset(self, names: Iterable[str]) -> xarray.Dataset:
        fitted = self.fitted
        arrays = {name: (fitted.dims(name), fitted.values(name)) for name in names}
        return _as_xarray(group(arrays, fitted.shape, spell=str))

    def __repr__(self) -> str:
        return fit_text(self.fitted, self.table)

    def _repr_html_(self) -> str:
        from specc.render.notebook import fit_html

        return fit_html(self.fitted, self.table)


def _as_xarray(arrays: Group) -> xarray.Dataset:
    """Copies, so that what a user does to them never reaches the fit."""
    import xarray

    return xarray.Dataset(arrays.variables, arrays.coords, ATTRIBUTES).copy(deep=True)
