"""A model with its draws: what every analysis takes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from specc.catalog.discrete import labels_of_prior
from specc.errors import SpecError, did_you_mean, quoted
from specc.evaluate.angles import angle_periods
from specc.evaluate.density import evaluate_all
from specc.executor.result import Result
from specc.ir.dims import Dim, Dims, size_of
from specc.ir.model import Model
from specc.ir.nodes import Expr, Param
from specc.lower import Lowered
from specc.spec import Spec
from specc.stats.circular import unwrapped
from specc.storage import take

# A larger deterministic is computed on demand, unless it is kept.
MOST_STORED_ELEMENTS = 1_000


@dataclass(frozen=True, eq=False)
class Fitted:
    lowered: Lowered
    result: Result
    keep: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # of the libraries, once it has been saved
    inputs: tuple[Path, ...] = ()  # the files that it was read from, which no output may replace
    is_migrated: bool = False  # whether its spec is no longer the text in its run folder

    @property
    def spec(self) -> Spec:
        return self.lowered.spec

    @property
    def model(self) -> Model:
        """The model as written."""
        return self.lowered.model

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        return next((values.shape[:2] for values in self.result.draws.values()), (1, 1))

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def draws(self) -> dict[str, np.ndarray]:
        """Each prior as (all draws, *dims), chain after chain: what `evaluate` takes."""
        return {name: x.reshape(self.count, *x.shape[2:]) for name, x in self.result.draws.items()}

    @cached_property
    def stored(self) -> dict[str, Expr]:
        """The priors and the stored deterministics: any `Intercept` first, then in the spec's order."""
        return stored_variables(self.lowered, self.keep)

    @cached_property
    def posterior(self) -> dict[str, np.ndarray]:
        """Each stored variable as (chain, draw, *dims), in that order."""
        derived = {name: node for name, node in self.stored.items() if name not in self.result.draws}
        values = dict(zip(derived, self.evaluate(list(derived.values())), strict=True), **self.result.draws)
        return {name: values[name] for name in self.stored}

    @cached_property
    def periods(self) -> dict[str, float]:
        """Of each prior and deterministic that is an angle."""
        return angle_periods(self.model, self.draws)

    def unwrapped(self, name: str, elements: np.ndarray | int) -> np.ndarray:
        """Some elements as (chain, draw, ...), for plots. An angle lies within half a turn of its mean."""
        draws = self.reported(name, elements)
        return unwrapped(draws, self.periods[name]) if name in self.periods else draws

    def dims(self, name: str) -> Dims:
        return (self.stored[name] if name in self.stored else variable(self.model, name)).dims

    def values(self, name: str) -> np.ndarray:
        """Any prior or deterministic as (chain, draw, *dims). One that is not stored is computed anew."""
        if name in self.stored:
            return self.posterior[name]
        return self.evaluate([variable(self.model, name)])[0]

    def labels(self, name: str) -> Dim | None:
        """Of a prior of text labels, whose draws are positions along this dim."""
        return labels_of_prior(self.model, name)

    def reported_dims(self, name: str) -> Dims:
        return (*self.dims(name), *filter(None, [self.labels(name)]))

    def reported(self, name: str, elements: int | slice | np.ndarray) -> np.ndarray:
        """The draws of some rows of a summary, (chain, draw, ...). Each text label has a row, of 0 and 1."""
        draws, labels = self.values(name).reshape(self.count, -1), self.labels(name)
        places = np.arange(size_of(self.reported_dims(name)))[elements]
        element, label = np.divmod(places, labels.size if labels else 1)
        found = take(draws, np.ravel(element), 1).reshape(*self.shape, *places.shape)
        return np.asarray(found if labels is None else found == label, dtype=np.float64)

    def evaluate(self, roots: list[Expr]) -> list[np.ndarray]:
        """Expressions of the model as (chain, draw, *dims)."""
        return [values.reshape(*self.shape, *values.shape[1:]) for values in evaluate_all(roots, self.draws)]

    @property
    def ok(self) -> bool:
        return self.result.diagnostics.ok

    @property
    def verdict(self) -> str:
        """One sentence on the diagnostics, with the statistics behind it."""
        found = self.result.diagnostics
        if found.exact and self.ok:
            caveat = ", except as noted" if found.remarks else ""
            return f"The fit passed its diagnostics: the draws are exact and independent{caveat}."
        statistics = [
            words.format(value)
            for words, value in (
                ("largest R-hat {:.3f}", found.max_r_hat),
                ("smallest bulk ESS {:,.0f}", found.min_ess_bulk),
                ("divergences {:,}", found.divergences),
                ("Pareto k {:.2f}", found.pareto_k),
            )
            if value is not None
        ]
        details = f" ({', '.join(statistics)})" if statistics else ""
        if names := self.result.settings.diagnose:
            details = f" for {quoted(names)} alone{details}"
        if self.ok:
            return f"The fit passed its diagnostics{details}."
        return f"The fit FAILED its diagnostics{details}: do not rely on it."

    @property
    def warning(self) -> str | None:
        """The warning for any result that comes from a failed fit."""
        if self.ok:
            return None
        return f"the fit of `{self.spec.name}` failed its diagnostics: " + " ".join(
            failure.rstrip(".") + "." for failure in self.result.diagnostics.failures
        )


@dataclass(frozen=True)
class NamedFits:
    """Fits to compare or average, and a warning for each member of a sweep that has no fit."""

    fits: Mapping[str, Fitted]
    missing: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[Path]:
        return [path for fitted in self.fits.values() for path in fitted.inputs]


def variable(model: Model, name: str) -> Expr:
    """The prior or deterministic that a user asks for."""
    nodes = model.variables()
    if name not in nodes:
        help = did_you_mean(name, nodes) or f"it has {quoted(nodes, most=12)}"
        raise SpecError(f"the model has no prior or deterministic `{name}`", help=help)
    return nodes[name]


def stored_variables(lowered: Lowered, keep: Collection[str] = ()) -> dict[str, Expr]:
    nodes, kept = lowered.model.variables(), {variable(lowered.model, name) for name in keep}
    return {
        name: node
        for name in sorted(
            lowered.order, key=lambda name: (name != "Intercept", not name.endswith("Intercept"))
        )
        if isinstance(node := nodes[name], Param)
        or size_of(node.dims) <= MOST_STORED_ELEMENTS
        or node in kept
    }
