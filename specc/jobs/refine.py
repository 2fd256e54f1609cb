"""Fits a spec, and fits it again for as long as a basis needs more functions or a solver more steps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from specc.analysis import solver_error
from specc.analysis.bases import AIM, LEAST, Demand, demand, omitted_functions
from specc.analysis.fitted import Fitted
from specc.errors import Problem, SpecError, quoted
from specc.evaluate.expressions import Draws
from specc.executor.fit import fit
from specc.executor.progress import SILENT, Progress
from specc.executor.settings import Settings
from specc.ir.model import Model
from specc.lower import Approximation, Lowered, lower
from specc.lower.expressions.signatures import HSGP_FUNCTIONS

_MOST_FITS = 8
_MOST_AT_FIRST = 300  # functions of an `HSGP`, above which its first fit has half the default `m`
_HEADROOM = 1.25  # so that the next posterior, which differs a little, is resolved too
_MOST_GROWTH = 3  # of `m` in one step: a basis cannot tell apart the lengthscales that are too short for it
_PAST_A_WAVE = 2  # times its order: a kernel that gives one wave also gives shorter ones
_LEAP = 4  # in a solver's steps, where the draws cannot tell how many are needed

Size = tuple[int, float | None]  # `m` and `c`


@dataclass(frozen=True, eq=False)
class _Check:
    """A basis against a posterior. It is enlarged if it falls short of `aim`, and fails short of `least`."""

    basis: Approximation
    aim: Demand
    least: Demand
    wave: int = 0  # the order of one that was left in the residuals

    @classmethod
    def of(cls, basis: Approximation, model: Model, draws: Draws, is_mode: bool) -> _Check:
        omitted = omitted_functions(basis, model, draws)
        aim, least = (demand(basis, draws, each, omitted) for each in (AIM, LEAST))
        if basis.is_spline:
            return cls(basis, aim, least, omitted.detail())
        if is_mode and not all(node.is_data for _, node in basis.lengthscales):
            # A joint mode shortens the lengthscale until every function is in use, however many there are.
            # So only the residuals can tell whether there are enough.
            aim, least = (replace(each, waves=0.0, harmonics=0.0) for each in (aim, least))
        return cls(basis, aim, least, omitted.wave())

    def size(self, most_growth: int = _MOST_GROWTH) -> Size:
        """The next one to fit. Where `m` has no waves to spare, `c` grows only as far as it must."""
        basis, (m, c) = self.basis, (self.basis.m, self.basis.c)
        if self.wave and self.can_grow:  # The lengthscale of a fit that has lost the signal says nothing.
            return min(self.past_wave, basis.most_m), c
        if c and "c" not in basis.given:
            affordable = (m if "m" in basis.given else basis.most_m) / max(self.aim.waves, 1)
            wanted = max(self.least.c, min(self.aim.c, affordable / _HEADROOM))
            c = _rounded_up(_HEADROOM * wanted) if wanted > c else c
        if "m" not in basis.given and self.aim.m(c) > m:
            m = max(m, min(math.ceil(_HEADROOM * self.aim.m(c)), most_growth * m, basis.most_m))
        return m, c

    @property
    def past_wave(self) -> int:
        """A spline has three functions more than it has pieces. A surface is too costly to overshoot."""
        if self.basis.is_surface:
            return self.wave
        return _PAST_A_WAVE * self.wave - 3 * self.basis.is_spline

    @property
    def can_grow(self) -> bool:
        return "m" not in self.basis.given and self.basis.m < self.basis.most_m


def fit_lowered(
    lowered: Lowered,
    settings: Settings,
    progress: Progress = SILENT,
    rewrite: Callable[[Model], Model] = lambda model: model,
    fixed: Mapping[str, np.ndarray] = {},
) -> Fitted:
    """`rewrite` gives the model to fit, in which the priors in `fixed` have those values."""

    def fit_once(lowered: Lowered, repairs: bool = True) -> tuple[Fitted, Draws]:
        own = settings if repairs else replace(settings, retries=0)
        result = fit(rewrite(lowered.model), own, progress)
        fitted = Fitted(lowered, replace(result, settings=replace(result.settings, retries=settings.retries)))
        seconds.update(fitted.result.seconds)
        latest.update(fitted.result.seconds)
        known = {name: np.broadcast_to(value, (fitted.count, *value.shape)) for name, value in fixed.items()}
        return fitted, fitted.draws | known

    def announce(text: str, growth: float) -> None:
        """`growth` is that of a gradient's cost. Other sizes compile nothing."""
        progress.retry(text, growth * (latest["sample"] + latest["check"]))

    def note(text: str, growth: float) -> None:
        notes.append(text)
        announce(text, growth)

    def attempt(lowered: Lowered, repairs: bool = False) -> tuple[Fitted, list[_Check]]:
        """An `HSGP` that must grow often mixes badly too, so repairs wait until it is large enough."""
        may_repair = settings.method == "nuts" and settings.retries != 0
        is_stepped = solver_error.stepped(lowered)
        may_grow = any(each.is_open and not each.is_spline for each in lowered.approximations)
        waits = may_repair and may_grow and not (repairs or is_stepped)
        fitted, draws = (
            _with_enough_steps(lowered, fit_once, rewrite, note, may_repair)
            if is_stepped
            else fit_once(lowered, not waits)
        )
        model, is_mode = rewrite(fitted.model), settings.method == "map"
        checks = [_Check.of(each, model, draws, is_mode) for each in fitted.lowered.approximations]
        if waits and not fitted.result.diagnostics.ok and not _next_sizes(checks):
            return attempt(lowered, repairs=True)
        return fitted, checks

    seconds: Counter[str] = Counter()
    latest = {"sample": 0.0, "check": 0.0}  # the seconds of the last fit
    notes: list[str] = []
    fitted, checks = attempt(_with_small_start(lowered))
    while (sizes := _next_sizes(checks)) and len(notes) < _MOST_FITS - 1:
        changes = " and ".join(
            f"`{basis.name}` with {_spelled(size, basis)}" for basis, size in sizes.items()
        )
        kinds = " and ".join(
            sorted({f"{'a' if each.is_spline else 'an'} `{each.function}`" for each in sizes})
        )
        note(
            f"The basis of {kinds} does not resolve the posterior. Fitting again: {changes}.", _growth(sizes)
        )
        fitted, checks = attempt(resized(fitted.lowered, sizes))
    failures, remarks = list[str](), list[str]()
    for place, check in enumerate(checks):
        basis = check.basis
        if basis.is_spline:
            remarks += [_stiffness(check)] if check.wave else []
            continue
        size = replace(check, basis=replace(basis, given=frozenset())).size()
        if basis.given and size != (basis.m, basis.c) and not _failure(replace(check, wave=0)):
            # Only a larger basis shows whether the one that the spec sets has distorted the posterior.
            announce(f"Checking `{basis.name}` against a fit with {_spelled(size)}.", _growth({basis: size}))
            larger = attempt(resized(fitted.lowered, {basis: size}))[1][place]
            check = replace(larger, basis=basis, wave=larger.wave if basis.m == basis.most_m else 0)
        failures += filter(None, [_failure(check)])
    result = _failing(fitted, failures, remarks).result
    return replace(fitted, result=replace(result, retries=(*notes, *result.retries), seconds=dict(seconds)))


def _with_enough_steps(
    lowered: Lowered,
    fit_once: Callable[[Lowered, bool], tuple[Fitted, Draws]],
    rewrite: Callable[[Model], Model],
    note: Callable[[str, float], None],
    may_repair: bool,
) -> tuple[Fitted, Draws]:
    """Draws that lie against the limit of the solver's stability ask for too few steps, hence the leaps.

    No repair of the sampler can make up for too few steps, so repairs wait until there are enough.
    """
    systems, least, repairs = quoted(solver_error.stepped(lowered)), 1, False
    while True:
        room = solver_error.room(lowered)
        try:
            fitted, draws = fit_once(lowered, repairs)
        except SpecError as error:
            if not error.problems[0].message.startswith("no starting point"):
                raise
            if room == 1:
                cause = Problem(
                    f"{systems} may blow up, or be too stiff for the solver", help=solver_error.ADVICE.lower()
                )
                raise SpecError.of([*error.problems, cause]) from None
            lowered = solver_error.refined(lowered, min(_LEAP, room))
            continue
        found = solver_error.of_posterior(lowered, draws, rewrite)
        is_enough = found.is_met and found.factor == found.after_jumps == 1
        has_diverged = is_enough and fitted.result.diagnostics.divergences
        if has_diverged and solver_error.is_near_instability(lowered, draws, rewrite):
            if room == 1:
                cause_words = (
                    f"{solver_error.too_stiff(lowered)}: the draws diverge near its limit of stability"
                )
                return _failing(fitted, [f"{cause_words}. {solver_error.ADVICE}."]), draws
            is_enough, found = False, replace(found, factor=_LEAP)
        if is_enough and may_repair and not (repairs or fitted.result.diagnostics.ok):
            repairs = True
            continue
        if is_enough or not found.is_met:
            return _failing(fitted, list(filter(None, [solver_error.failure(lowered, found)]))), draws
        factor = min(max(found.factor, least), room) if found.factor > 1 else 1
        # Steps after jumps are few, so it is cheap to take some to spare.
        local, least = found.after_jumps * (2 if found.after_jumps > 1 else 1), _LEAP
        lowered = solver_error.refined(lowered, factor, local)
        steps = sum(each.steps for each in lowered.solutions if each.refinement)
        note(
            f"The steps of {systems} are too long for the posterior. Fitting again with {steps:,} of them.",
            factor,
        )


def _next_sizes(checks: Sequence[_Check]) -> dict[Approximation, Size]:
    return {each.basis: each.size() for each in checks if each.size() != (each.basis.m, each.basis.c)}


def _with_small_start(lowered: Lowered) -> Lowered:
    """The default `m` suits one column. Its square is seldom needed, and a basis that is too small grows."""
    sizes: dict[Approximation, Size] = {}
    for basis in lowered.approximations:
        is_default = not basis.is_spline and "m" not in basis.given and basis.m == HSGP_FUNCTIONS
        if is_default and basis.size(basis.m) > _MOST_AT_FIRST:
            sizes[basis] = basis.m // 2, basis.c
    return resized(lowered, sizes) if sizes else lowered


def _growth(sizes: Mapping[Approximation, Size]) -> float:
    """Of the number of functions, in the basis that grows most."""
    return max(m / basis.m for basis, (m, _) in sizes.items())


def _failing(fitted: Fitted, failures: list[str], remarks: Sequence[str] = ()) -> Fitted:
    found = fitted.result.diagnostics
    diagnostics = replace(found, failures=(*failures, *found.failures), remarks=(*remarks, *found.remarks))
    return replace(fitted, result=replace(fitted.result, diagnostics=diagnostics))


def resolving(lowered: Lowered, draws: Draws) -> Lowered:
    """With bases that resolve the lengthscales in `draws`, as far as the spec leaves them open."""
    demands = {basis: demand(basis, draws, AIM) for basis in lowered.approximations}
    return resized(
        lowered, {basis: _Check(basis, each, each).size(basis.most_m) for basis, each in demands.items()}
    )


def resized(lowered: Lowered, sizes: Mapping[Approximation, Size]) -> Lowered:
    values = dict(lowered.frozen.values)
    for basis, (m, c) in sizes.items():
        names = basis.frozen_names
        if m != basis.m:
            values[names["m"]] = np.array(float(m))
            if basis.is_spline:
                for part in names.keys() - {"m"}:
                    values.pop(names[part], None)
        if c != basis.c:
            values[names["c"]] = np.array(c)
            del values[names["boundary"]]
    again = lower(lowered.spec, lowered.tables, replace(lowered.frozen, values=values))
    return replace(again, messages=lowered.messages)


def _failure(check: _Check) -> str | None:
    basis, least = check.basis, check.least
    is_narrow = basis.c is not None and least.c > basis.c
    is_coarse = least.m(basis.c) > basis.m or check.wave > 0
    if not (is_narrow or is_coarse):
        return None
    c = _rounded_up(_HEADROOM * least.c) if is_narrow else basis.c
    m = max(basis.m, math.ceil(_HEADROOM * least.m(c)), check.past_wave)
    causes = ["its boundary is too near for so long a lengthscale"] * is_narrow
    causes += ["it has too few waves for so short a lengthscale"] * is_coarse
    advice = f"Give it {_spelled((m, c))} or more"
    if m > basis.most_m:
        advice = f"It needs about {_spelled((m, c))}, but m can be at most {basis.most_m}: use `GP`"
    elif basis.given:
        advice += f", or leave {' and '.join(f'`{name}`' for name in sorted(basis.given, reverse=True))} out"
    found = f"With {_spelled((basis.m, basis.c))}, the `HSGP` `{basis.name}` does not approximate its process"
    return f"{found}: {', and '.join(causes)}. {advice}."


def _stiffness(check: _Check) -> str:
    """No failure, since a stiff curve may be what was meant."""
    basis = check.basis
    found = f"With k={basis.m}, the `{basis.function}` `{basis.name}` leaves a pattern in the residuals"
    if basis.given and basis.m < basis.most_m:
        return f"{found}. Unless that is meant, give it k={check.past_wave} or leave `k` out."
    return f"{found}. Transform its `x` to spread the points evenly, or set a larger `k`."


def _spelled(size: Size, basis: Approximation | None = None) -> str:
    name = "k" if basis and basis.is_spline else "m"
    return f"{name}={size[0]}" + ("" if size[1] is None else f", c={size[1]:g}")


def _rounded_up(c: float) -> float:
    return math.ceil(10 * c) / 10
