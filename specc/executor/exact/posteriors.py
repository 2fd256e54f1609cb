"""The posteriors that can be drawn from directly."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from specc import catalog
from specc.errors import listing
from specc.evaluate.density import log_density
from specc.evaluate.expressions import Evaluator, constant
from specc.evaluate.space import FlatSpace
from specc.executor.settings import Settings
from specc.executor.target.features import features_of
from specc.ir import build
from specc.ir.dims import shape_of
from specc.ir.model import Factor, Model, Prior
from specc.passes.coefficients import total_size
from specc.passes.conjugate import update_conjugates
from specc.passes.defer import defer
from specc.passes.detach import attach, detach
from specc.passes.guard import guard
from specc.passes.name_literals import name_literals
from specc.passes.regression import Regression
from specc.stats.grid import TOLERANCE, Grid
from specc.stats.importance import Estimate
from specc.storage import allocate, release, runs

_PEAKED_AT_MU = ("Normal", "StudentT", "Cauchy", "Laplace", "Logistic")
_MOST_REJECTED = 50  # elements; more priors than that together reject nearly every proposal
_LEAST_ACCEPTED = 0.05  # of the proposals; below it NUTS is faster
_TRIAL_DRAWS = 200  # to measure that share, and as hints for the grid
_BATCH = 8_000_000  # elements of the proposals at a time
_NOTE = "The draws are exact and independent, so NUTS does not run."

Values = dict[str, np.ndarray]


def exact_posterior(model: Model, settings: Settings) -> Conjugate | Linear | None:
    """None where there is none, or where the settings are for NUTS alone. No seed bears on the answer."""
    asks_for_nuts = settings.tune is not None or settings.target_accept is not None or not settings.optimize
    if settings.method != "nuts" or asks_for_nuts:
        return None
    if updated := update_conjugates(model):
        return Conjugate(defer(updated).noting("exact", _NOTE))
    return Linear.of(model)


@dataclass(frozen=True)
class Conjugate:
    """The priors of `model` are the posterior."""

    model: Model

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Values, Estimate]:
        """Draws, and the log evidence."""
        draws = {prior.name: _draw(prior, count, rng) for prior in self.model.priors}
        return draws, Estimate(float(constant(self.model.factors[0].value)), 0.0)


@dataclass(frozen=True)
class Linear:
    """A regression that leaves at most one parameter, which is drawn from `grid`.

    The priors `rejected` were taken as flat, to integrate them out. A proposal is accepted with the ratio
    of their density to its maximum, which is exact (von Neumann's rejection sampling).
    """

    written: Model
    space: FlatSpace
    grid: Grid | None
    rejected: tuple[Prior, ...]

    @classmethod
    def of(cls, written: Model) -> Linear | None:
        if written.factors or len(written.likelihoods) != 1:
            return None
        model = name_literals(guard(defer(written)))
        if (regression := Regression.of(model, model.likelihoods[0])) is None:
            return None
        rejected = [prior for prior in regression.kept if prior in regression.free and _has_known_peak(prior)]
        regression = regression.ignoring(rejected)
        left = [prior for prior in model.priors if prior not in regression.coefficients]
        if len(left) > 1 or any(prior.dims for prior in left) or total_size(rejected) > _MOST_REJECTED:
            return None
        if (integrated := regression.integrated()) is None:
            return None
        space, grid = FlatSpace(detach(integrated)), None
        if left and (grid := Grid.of(lambda x: space.log_density(x[:, None]), _hints(left[0]))) is None:
            return None
        found = cls(written, space, grid, tuple(rejected))
        return found if found.acceptance >= _LEAST_ACCEPTED else None

    @property
    def model(self) -> Model:
        """One with the posterior that is drawn from."""
        model, nodes = self.space.model, self.space.model.variables()
        for prior in model.priors:
            model = model.noting("exact", f"`{prior.name}`: drawn by inverting its marginal on a fine grid.")
        if self.rejected:
            names = listing(f"`{prior.name}`" for prior in self.rejected)
            model = model.noting(
                "exact", f"{names}: weighed by rejection, which keeps {self.acceptance:.0%}."
            )
        factors = (
            Factor(f"{prior.name}_prior", catalog.log_density(prior.dist, nodes[prior.name]))
            for prior in self.rejected
        )
        return replace(attach(model), factors=(*model.factors, *factors)).noting("exact", _NOTE)

    @cached_property
    def acceptance(self) -> float:
        if not self.rejected:
            return 1.0
        return float(self._chances(self._propose(_TRIAL_DRAWS, np.random.default_rng(0))).mean())

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Values, Estimate]:
        """Draws, and the log evidence."""
        total = self.grid.log_mass if self.grid else float(self.space.log_density(np.empty((1, 0)))[0])
        error = TOLERANCE if self.grid else 0.0
        if not self.rejected:
            return self._propose(count, rng), Estimate(total, error)
        batch = max(_BATCH // total_size(self.written.priors), 1)
        found = {prior.name: allocate((count, *shape_of(prior.dims))) for prior in self.written.priors}
        tried, lacking = np.empty(0), count
        while lacking:
            draws = self._propose(min(math.ceil(lacking / self.acceptance), batch), rng)
            chances = self._chances(draws)
            accepted = np.flatnonzero(rng.random(len(chances)) < chances)[:lacking]
            for name, values in found.items():
                values[count - lacking :][: len(accepted)] = draws[name][accepted]
                release(values)
            tried, lacking = np.append(tried, chances), lacking - len(accepted)
        error += tried.std() / tried.mean() / math.sqrt(len(tried))
        evidence = Estimate(total + self._peak + math.log(tried.mean()), float(error))
        return found, evidence

    def _propose(self, count: int, rng: np.random.Generator) -> Values:
        points = self.grid.quantiles(rng.random((count, 1))) if self.grid else np.empty((count, 0))
        return self.space.variables([prior.name for prior in self.written.priors], points, rng=rng)

    def _chances(self, draws: Values) -> np.ndarray:
        return np.exp(log_density(Model("", self.rejected), draws) - self._peak)

    @cached_property
    def _peak(self) -> float:
        modes = {
            each.name: Evaluator()(build.spread(each.dist.args["mu"], each.dims)) for each in self.rejected
        }
        return float(log_density(Model("", self.rejected), modes)[0])


def _has_known_peak(prior: Prior) -> bool:
    return prior.dist.family in _PEAKED_AT_MU and not prior.parents


def _hints(prior: Prior) -> np.ndarray:
    """Draws from the prior, on the unbounded scale."""
    if not catalog.entry_of(prior.dist).can_draw(prior.dist):
        return np.empty(0)
    return features_of([prior], {prior.name: _draw(prior, _TRIAL_DRAWS, np.random.default_rng(0))}).ravel()


def _draw(prior: Prior, count: int, rng: np.random.Generator) -> np.ndarray:
    entry, draws = catalog.entry_of(prior.dist), allocate((count, *shape_of(prior.dims)))
    for run in runs(draws):
        run[:] = entry.draw(prior.dist, prior.dims, Evaluator().sampler(rng, len(run)))
    return draws
