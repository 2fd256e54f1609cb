"""The targets of a question under one scenario, from one fit or a weighted set of them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from specc.analysis import solver_error
from specc.analysis.fitted import Fitted, variable
from specc.analysis.predictive.moments import warnings_on_mean
from specc.analysis.predictive.realisation import REPEATS, Realisation
from specc.analysis.predictive.reference import dependence_of
from specc.analysis.predictive.request import Request
from specc.analysis.predictive.rows import Rows
from specc.analysis.predictive.scenarios import Cells
from specc.analysis.predictive.streams import Stratum
from specc.analysis.predictive.targets import (
    Predictand,
    above_target,
    chance_above,
    exceeding,
    mean_over,
    outcome_target,
    pooled,
    variable_target,
)
from specc.errors import SpecError
from specc.evaluate.expressions import Draws
from specc.ir.traverse import params_in
from specc.lower import Extended, Key, Lowered, Query, extend, target_groups
from specc.lower.new_rows.groups import Grouping, centred, groupings
from specc.lower.new_rows.labels import announce_new_labels
from specc.lower.new_rows.targets import mean_of
from specc.storage import pick

# Outcomes and new groups are drawn this often around the one point of a `map` fit.
_DRAWS_AT_A_MODE = 4_000


@dataclass(eq=False)
class Evaluation:
    """All scenarios meet the same new groups and noise, whatever they set in the `varied` columns."""

    fits: list[tuple[Fitted, float]]
    rows: Rows
    request: Request
    dropped: Sequence[Grouping]
    varied: Collection[Key]
    seed: int
    messages: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    answers: list[Extended] = field(default_factory=list)  # the lowerings of the first scenario
    priors: set[str] = field(default_factory=set)  # that the targets read, before any is left out
    simulated: set[str] = field(default_factory=set)  # the targets that have no formula
    mediated: set[str] = field(default_factory=set)  # those whose average integrates out a drawn outcome

    @cached_property
    def count(self) -> int:
        most = max(fitted.count for fitted, _ in self.fits)
        return _DRAWS_AT_A_MODE if most == 1 else most

    @cached_property
    def reads(self) -> frozenset[Key]:
        return frozenset().union(*(each.reads.columns for each in self.answers))

    def targets(
        self, what_ifs: Mapping[str, Cells], most: int | None = None, repeats: Mapping[str, int] = {}
    ) -> list[Predictand]:
        """With `most`, from just so many draws of each fit. A target in `repeats` is the mean of so many."""
        is_first, members = not self.answers, []
        for place, (fit, draws) in enumerate(self._members):
            draws = {name: values[:most] for name, values in draws.items()}
            members.append(self._of_fit(fit, draws, what_ifs, self.seed + place, is_first, repeats))
        return [pooled(each) for each in zip(*members, strict=False)]

    @cached_property
    def _members(self) -> list[tuple[Lowered, Draws]]:
        return [
            (
                fitted.lowered,
                fitted.draws if picks is None else {name: pick(x, picks) for name, x in fitted.draws.items()},
            )
            for fitted, picks in self._picks()
        ]

    def _picks(self) -> Iterator[tuple[Fitted, np.ndarray | None]]:
        weights = np.array([weight for _, weight in self.fits])
        counts = np.diff(np.rint(np.cumsum(weights) / weights.sum() * self.count).astype(int), prepend=0)
        rng = np.random.default_rng(self.seed)
        for (fitted, _), count in zip(self.fits, counts.tolist(), strict=True):
            if count == fitted.count:
                yield fitted, None
            elif count:
                yield fitted, np.resize(rng.permutation(fitted.count), count)

    def _of_fit(
        self,
        fit: Lowered,
        draws: Draws,
        what_ifs: Mapping[str, Cells],
        seed: int,
        is_first: bool,
        repeats: Mapping[str, int],
    ) -> list[Predictand]:
        request, rows, targets = self.request, self.rows, dict[str, Predictand]()
        names, dims = target_names(fit, request, rows.tables), {each.dim.name for each in self.dropped}
        own = self.dropped if fit is rows.fit or not dims else groupings(fit)
        effects = {name for each in own if each.dim.name in dims for name in each.effects}
        for group in target_groups(fit, names):
            query = Query(group, request.wants_means, rows.grid, request.hold, request.new_labels)
            if self._averages_fitted_outcomes(fit, group):
                query = replace(query, is_marginal=True)
                self.warnings += _shared_residuals(fit, group, effects)
            extending = partial(extend, tables=rows.tables, what_ifs=what_ifs, query=query)
            lowered = solver_error.extension(fit, extending, draws, seed)
            self.priors |= params_in(*lowered.roots) if effects else set()
            lowered = centred(lowered, effects)
            self.answers += [lowered] * is_first
            self.messages += [*lowered.messages, *announce_new_labels(lowered, lowered.roots)]
            self.warnings += lowered.warnings
            source = Realisation.continuing(lowered, draws, seed, self.varied)
            if is_first and request.is_averaged and source.has_mediators(lowered.roots):
                self.mediated |= set(group) if request.typical else _not_of_outcomes(fit, group)
            for name in group:
                if (size := repeats.get(name, 1)) > 1:
                    others = (source.repeated(Stratum(place, size)) for place in range(size))
                    targets[name] = mean_over([self._target(each, name) for each in others])
                else:
                    targets[name] = self._target(source, name)
        return [targets[name] for name in names]

    def _averages_fitted_outcomes(self, fit: Lowered, names: Sequence[str]) -> bool:
        """New rows are forecasts, and so stay conditional on the history."""
        request, outcomes = self.request, {each.name for each in fit.model.likelihoods}
        is_plain = not (request.tables or request.typical or request.hold)
        return is_plain and request.is_averaged and request.wants_means and outcomes.issuperset(names)

    def _target(self, source: Realisation, name: str) -> Predictand:
        likelihood = next((each for each in source.model.likelihoods if each.name == name), None)
        above, expected = self.request.above, self.request.wants_means
        if likelihood is None:
            target = variable_target(source, name, variable(source.model, name))
            return exceeding(target, above) if above else target
        if above:
            target, what = above_target(source, likelihood, above), "distribution function"
            has_formula = chance_above(likelihood, target.elements[0]) is not None
        else:
            target, what = outcome_target(source, likelihood, expected), "expected value"
            has_formula = not expected or mean_of(likelihood) is not None
            self.warnings += warnings_on_mean(likelihood) if expected else []
        if not has_formula:
            self.simulated.add(name)
            self.messages.append(
                f"the {what} of `{name}` has no formula, so each draw of it is the mean of {REPEATS} "
                "outcomes, which widens its interval a little"
            )
        return target


def _shared_residuals(fit: Lowered, names: Sequence[str], dropped: Collection[str]) -> list[str]:
    """Warnings for the effects that split one variance with the residuals, as in compound symmetry."""
    found = []
    for likelihood in (each for each in fit.model.likelihoods if each.name in names):
        if likelihood.dist.family != "Normal" or not {"mu", "sigma"} <= likelihood.dist.args.keys():
            continue
        mean, scale = (params_in(likelihood.dist.args[key]) for key in ("mu", "sigma"))
        found += [
            f"the averages of `{likelihood.name}` include a residual for each `{prior.dims[0].name}`, "
            f"so dropout can bias them; --without-groups {prior.dims[0].name} gives marginal means"
            for prior in fit.model.priors
            if prior.name in mean and prior.name not in dropped and len(prior.dims) == 1
            if any(
                each.dist.family == "Beta" for each in fit.model.priors if each.name in scale & prior.parents
            )
        ]
    return found


def _not_of_outcomes(fit: Lowered, names: Sequence[str]) -> set[str]:
    """The mean of a function of outcomes, such as `home > away`, is a statistic of their draws."""
    dependence = dependence_of(fit)
    return {
        name
        for name in names
        if dependence.direct(dependence.keys([name])[0]).isdisjoint(dependence.outcomes)
    }


def target_names(fit: Lowered, request: Request, tables: Collection[str]) -> Sequence[str]:
    """The outcomes to predict, and then the variables. Of several tables, the new ones are preferred."""
    likelihoods = fit.model.likelihoods
    outcomes = [each.name for each in likelihoods if each.name in request.variables]
    variables = [name for name in dict.fromkeys(request.variables) if name not in outcomes]
    for name in variables:
        variable(fit.model, name)
    if not outcomes and (request.expected or not variables):
        if not likelihoods:
            raise SpecError("the model has no outcome to predict", help="name a variable with --var")
        on_given = [each for each in likelihoods if fit.table_of(each.dims[0]) in tables]
        outcomes = [each.name for each in on_given or likelihoods]
    return [*outcomes, *variables]
