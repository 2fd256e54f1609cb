"""The marginal likelihood of a fitted model, by the best method that applies."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from specc import catalog
from specc.analysis.fitted import Fitted
from specc.analysis.mass import TotalMass, total_mass
from specc.analysis.pointwise import likelihood_alone
from specc.cores import one_blas_thread
from specc.errors import SpecError, did_you_mean, listing, quoted
from specc.evaluate.density import log_density
from specc.evaluate.expressions import Evaluator
from specc.evaluate.space import FlatSpace
from specc.executor.fit import fit
from specc.executor.progress import SILENT, Progress
from specc.executor.settings import TARGET_ACCEPT
from specc.executor.target.density import with_tuning
from specc.ir.model import Model
from specc.ir.wrappers import families
from specc.passes.integrate import NoClosedForm, integrate
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from specc.passes.sum_out import sum_out
from specc.stats.bridge import bridge
from specc.stats.convergence import FEWEST_DRAWS
from specc.stats.importance import Estimate, importance, mean_weight
from specc.threads import in_runs

METHODS = ("auto", "exact", "bridge", "importance", "naive")
_WORDS = {
    "exact": "the closed form",
    "quadrature": "quadrature",
    "bridge": "bridge sampling",
    "importance": "importance sampling",
    "naive": "sampling from the prior",
}
_RUN = 250  # points, for one thread
# A changed rewrite moves nearly every draw, by far more than rounding does: relatively, and in sds.
_COMPARED_DRAWS, _SAME_VALUE, _SAME_IN_SDS = 50, 1e-9, 1e-4


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The natural log of the marginal likelihood, and the Monte Carlo standard error of that log."""

    log_evidence: float
    error: float
    method: str
    reliable: bool
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def headline(self) -> str:
        error = f" ± {self.error:.2g}" if self.method != "exact" else ""
        verdict = "reliable" if self.reliable else "NOT reliable"
        return f"log evidence {self.log_evidence:.4f}{error}, by {_WORDS[self.method]}: {verdict}"

    def __repr__(self) -> str:
        said = [*(f"note: {text}" for text in self.notes), *(f"warning: {text}" for text in self.warnings)]
        return "\n".join([self.headline, *said])


def evidence(
    fitted: Fitted,
    method: str = "auto",
    seed: int | None = None,
    progress: Progress = SILENT,
    *,
    is_relative: bool = False,
) -> Evidence:
    """`seed` defaults to the fit's own, so that asking twice gives one answer.

    If it `is_relative`, to that of a fit with the same priors, their constants cancel and may be improper.
    """
    if str(method) not in METHODS:
        help = did_you_mean(str(method), METHODS) or f"the methods are {listing(METHODS)}"
        raise SpecError(f"`{method}` is not a method for the evidence", help=help)
    if not is_relative:
        _refuse_improper(fitted.model)
    fitted = _summed_out(fitted)
    if not fitted.model.priors:
        return _report(fitted, "exact", Estimate(float(log_density(fitted.model, {})[0]), 0.0))
    known = fitted.result.evidence if fitted.result.diagnostics.exact else None
    if known and (method == "auto" or (method == "exact" and not known.error)):
        return _report(fitted, "quadrature" if known.error else "exact", known)
    if method in ("auto", "exact"):
        try:
            return _report(fitted, "exact", Estimate(float(integrate(fitted.model)), 0.0))
        except NoClosedForm as reason:
            if method == "exact":
                message = f"the evidence has no closed form here: {reason}"
                raise SpecError(message, help="use `--method auto`, which estimates it") from None
    # A stream of its own: the fit's may be the very one that made the draws.
    rng = np.random.default_rng(fitted.result.settings.seed if seed is None else seed).spawn(1)[0].spawn(1)[0]
    with np.errstate(all="ignore"), one_blas_thread():
        if method == "naive":
            estimate = _from_prior(fitted.model, rng)
            if estimate.problem is None:
                estimate = _audited(estimate, total_mass(fitted.model, fitted.result.settings, rng, progress))
            return _report(fitted, method, estimate)
        return _from_draws(fitted, method, rng, progress)


def _summed_out(fitted: Fitted) -> Fitted:
    """The fit as its method made it, before any discrete prior was drawn."""
    if (model := sum_out(fitted.model)) is fitted.model:
        return fitted
    draws = {prior.name: fitted.result.draws[prior.name] for prior in model.priors}
    return replace(
        fitted, lowered=replace(fitted.lowered, model=model), result=replace(fitted.result, draws=draws)
    )


def _from_draws(fitted: Fitted, method: str, rng: np.random.Generator, progress: Progress) -> Evidence:
    how = fitted.result.settings.method
    if how == "map" or fitted.shape[1] < FEWEST_DRAWS:
        help = "fit it with `--method nuts`, and the usual number of draws"
        raise SpecError("this evidence needs posterior draws, which the fit lacks", help=help)
    if how != "nuts" and method == "bridge":
        message = f"bridge sampling needs draws from the posterior itself, but `{how}` approximates it"
        raise SpecError(message, help="use `--method importance`, or fit it with `--method nuts`")
    total = total_mass(fitted.model, fitted.result.settings, rng.spawn(1)[0], progress)
    if fitted.result.diagnostics.exact:
        # These estimators work on the points of NUTS, which any of its options asks for.
        settings = replace(fitted.result.settings, target_accept=TARGET_ACCEPT)
        fitted = replace(fitted, result=fit(fitted.model, settings, progress))
    elif not fitted.result.evidence and not _has_valid_points(fitted):
        progress.say("the run lacks its draws in the form that this specc samples, so it is fitted again")
        fitted = replace(fitted, result=fit(fitted.model, fitted.result.settings, progress))
    found = []
    for name in ("bridge", "importance")[how != "nuts" :]:
        if method in ("auto", name):
            progress.stage(_WORDS[name])
            estimate = _estimate(fitted, name, total, rng)
            found.append(_report(fitted, name, estimate, uses_draws=True))
            if estimate.problem is None:
                break
    return next((each for each in found if each.reliable), found[0])


def _estimate(fitted: Fitted, method: str, total: TotalMass, rng: np.random.Generator) -> Estimate:
    """One proposal would cover several modes badly, so there each has its own."""
    weighed, points = fitted.result.evidence, fitted.result.points
    if method == "importance" and (weighed or total.modes > 1):
        # NUTS may have come upon a mode that the search alone does not find.
        return _audited(total.estimate, TotalMass(weighed, total.modes)) if weighed else total.estimate
    if weighed:  # NUTS has weighed the modes by bridge sampling.
        return replace(weighed, problem=total.objection(weighed, covers_modes=True))
    space, estimator = _space(fitted), bridge if method == "bridge" else importance
    assert space is not None and points is not None
    return _audited(estimator(partial(_log_densities, space), points, rng), total)


def _audited(estimate: Estimate, total: TotalMass) -> Estimate:
    """An estimate's own error says nothing of the mass that its draws never reach."""
    return replace(estimate, problem=estimate.problem or total.objection(estimate))


def _from_prior(model: Model, rng: np.random.Generator) -> Estimate:
    """The mean of the likelihood over draws from the prior."""
    likelihood = likelihood_alone(model)

    def log_weights(count: int) -> np.ndarray:
        draws: dict[str, np.ndarray] = {}
        for prior in model.priors:
            entry = catalog.entry_of(prior.dist)
            if not entry.can_draw(prior.dist):
                raise SpecError(f"`{prior.name}` cannot be drawn from", prior.span, "use `--method bridge`")
            draws[prior.name] = entry.draw(prior.dist, prior.dims, Evaluator(draws).sampler(rng, count))
        return _zero_where_undefined(log_density(likelihood, draws))

    return mean_weight(log_weights, FlatSpace(model).size)


def _log_densities(space: FlatSpace, points: np.ndarray) -> np.ndarray:
    """Of the unnormalised posterior, on all cores."""

    def of_run(run: slice) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _zero_where_undefined(space.log_density(points[run]))

    return np.concatenate(list(in_runs(of_run, len(points), _RUN)))


def _zero_where_undefined(log_densities: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(log_densities), log_densities, -np.inf)


def _space(fitted: Fitted) -> FlatSpace | None:
    """The space that the fit sampled, in which the posterior is close to a normal. None if it is gone."""
    model = rewrite(fitted.model, OPTIMIZING if fitted.result.settings.optimize else PLAIN)
    try:
        return FlatSpace(with_tuning(model, fitted.result.tuning))
    except AssertionError:  # tunables of another shape
        return None


def _has_valid_points(fitted: Fitted) -> bool:
    """Whether the points still stand for the draws: another release may have rewritten the model."""
    points, some = fitted.result.points, np.linspace(0, fitted.count - 1, _COMPARED_DRAWS).astype(int)
    if points is None or (space := _space(fitted)) is None or points.shape != (*fitted.shape, space.size):
        return False
    draws = {name: fitted.draws[name] for name in fitted.draws.keys() - space.model.integrated()}
    mapped = space.variables(list(draws), points.reshape(fitted.count, space.size)[some])
    return all(
        np.allclose(mapped[name], values[some], _SAME_VALUE, _SAME_IN_SDS * values[some].std(axis=0))
        for name, values in draws.items()
    )


def _refuse_improper(model: Model) -> None:
    priors = [prior for prior in model.priors if not catalog.entry_of(prior.dist).is_normalised(prior.dist)]
    if priors:
        names = quoted((prior.name for prior in priors), most=12)
        raise SpecError(
            f"the evidence needs priors that integrate to 1, but {names} "
            f"{'is' if len(priors) == 1 else 'are'} improper or of unknown total",
            priors[0].span,
            "use a proper distribution such as Normal(0, 10) for each, or compare `--by loo`",
        )


def _report(fitted: Fitted, method: str, estimate: Estimate, uses_draws: bool = False) -> Evidence:
    problem = estimate.problem and f"the evidence by {_WORDS[method]} is not reliable: {estimate.problem}"
    written = [f"`{each.name}`" for each in fitted.model.likelihoods if "LogDensity" in families(each.dist)]
    return Evidence(
        log_evidence=estimate.value,
        error=estimate.error,
        method=method,
        reliable=not problem and (fitted.ok or not uses_draws),
        warnings=tuple(filter(None, [fitted.warning, problem])),
        notes=tuple(f"any constant that the `LogDensity` of {name} lacks is missing too" for name in written),
    )
