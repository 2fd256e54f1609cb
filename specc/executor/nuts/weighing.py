"""One posterior from a fit of each stratum: their weights by bridge sampling, and draws in proportion."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from specc.executor.nuts.diagnostics import ESS_PER_CHAIN, diagnose
from specc.executor.nuts.repair import UNMIXED, Attempt
from specc.executor.optimise.profile import values_at
from specc.executor.result import Result
from specc.executor.target.features import features_at, robust_moments
from specc.executor.target.strata import Component, Stratum
from specc.ir.dims import element_name
from specc.stats.bridge import bridge
from specc.stats.importance import Estimate

_SLIGHT = 0.001  # a share of the mass whose own diagnostics do not matter, as with divergences
# Two estimates of the mass that strata share may differ by so many standard errors, or by this share
# of the whole: about the Monte Carlo error of a 1% tail.
_STANDARD_ERRORS, _MOST_UNSEEN = 4, 0.002
_MOST_NAMED = 5  # modes, in a sentence


@dataclass(frozen=True, eq=False)
class Weights:
    """The strata's shares of the mass, from independent estimates of each one's log mass."""

    masses: Sequence[Estimate]

    @property
    def shares(self) -> np.ndarray:
        return np.exp([mass.value - self._log_total for mass in self.masses])

    @property
    def errors(self) -> np.ndarray:
        """The standard errors of the shares, by the delta method."""
        jacobian = -np.outer(self.shares, self.shares)
        np.fill_diagonal(jacobian, self._variances)
        return np.linalg.norm(jacobian * [mass.error for mass in self.masses], axis=1)

    @property
    def total(self) -> Estimate:
        return Estimate(self._log_total, float(np.linalg.norm(self.shares * [m.error for m in self.masses])))

    @property
    def worth(self) -> float:
        """The number of independent draws that would give the shares as precisely."""
        squares = self.errors**2
        return float(np.min(self._variances[squares > 0] / squares[squares > 0], initial=math.inf))

    @property
    def _variances(self) -> np.ndarray:
        """p (1 - p), with the other shares summed for 1 - p, which would round to 0 beside a slight mode."""
        return self.shares * ((1 - np.eye(len(self.masses))) @ self.shares)

    @property
    def _log_total(self) -> float:
        return float(np.logaddexp.reduce([mass.value for mass in self.masses]))


def weigh(fits: Sequence[Attempt], rng: np.random.Generator) -> Weights:
    return Weights([_log_mass(fit, rng) for fit in fits])


def refitted(fits: Sequence[Attempt], weights: Weights) -> list[Component]:
    """The mixture, measured from the strata's draws. Chains that stayed apart become separate components."""
    components: list[Component] = []
    for fit, mass in zip(fits, weights.masses, strict=True):
        groups = fit.points if fit.r_hat > UNMIXED else fit.points.reshape(1, -1, fit.points.shape[-1])
        parts: list[Component] = []
        for points in groups:
            location, spread = robust_moments(features_at(fit.target, fit.target.explored, points))
            if all((np.abs(location - part.location) > spread + part.spread).any() for part in parts):
                centre, scales = robust_moments(points)
                target = replace(
                    fit.target, centre=points[np.abs(points - centre).sum(axis=1).argmin()], scales=scales
                )
                parts.append(Component(target, mass.value, location, spread))
        components += [replace(part, log_mass=mass.value - math.log(len(parts))) for part in parts]
    return components


def combine(
    strata: Sequence[Stratum], fits: Sequence[Attempt], weights: Weights, rng: np.random.Generator
) -> Result:
    """It has no `points`, as each stratum has coordinates of its own; `evidence` stands in for them."""
    main = fits[int(weights.shares.argmax())]
    labels = allocate(weights, main.points.shape[:2], rng)
    results = [fit.result for fit in fits]
    draws = _interleaved([each.draws for each in results], labels)
    stats = _interleaved([each.sample_stats for each in results], labels) | {"mode": labels}
    names = main.result.settings.diagnose
    # Energies compare only within a stratum.
    found, figures = diagnose(main.target.written, draws, stats | {"energy": main.energy}, names)

    places = _places(fits)
    failures: list[str] = []
    remarks: list[str] = []
    for place, share, mass, fit in zip(places, weights.shares, weights.masses, fits, strict=True):
        if not _suffices(fit, share):
            failures += [f"In the mode {place}: {text}" for text in fit.result.diagnostics.failures]
            remarks += fit.result.diagnostics.remarks
        elif not share < _SLIGHT and mass.problem:
            failures.append(f"The mode {place} cannot be weighed: {mass.problem}.")
    if not failures and weights.worth < ESS_PER_CHAIN * len(labels):
        failures.append(f"The modes' weights are uncertain by {weights.errors.max():.2f}. Raise `--draws`.")
    if not failures and (pair := _disagreeing(strata, fits, weights.shares)):
        failures.append(
            f"The modes' weights cannot be trusted: the draws {places[pair[0]]} and those {places[pair[1]]} "
            "disagree on the mass between them."
        )
    if not failures:
        failures, remarks = list(found.failures), list(found.remarks)
    remarks = [_description(weights, places), *dict.fromkeys(remarks)]
    return replace(
        main.result,
        draws=draws,
        sample_stats=stats,
        convergence=figures,
        diagnostics=replace(found, failures=tuple(failures), remarks=tuple(remarks)),
        points=None,
        evidence=weights.total,
    )


def allocate(weights: Weights, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The stratum of each draw, as (chain, draw): in exact proportion, and in random order.

    Exact proportions add no error to that of the weights. The order comes in runs so long that the labels'
    ESS is what the weights are worth. So any tool's ESS and MCSE, of any quantity, include that error.
    """
    chains, draws = shape
    count = chains * draws
    quantiles = (np.arange(count) + rng.random()) / count
    ordered = np.searchsorted(np.cumsum(weights.shares)[:-1], quantiles).reshape(draws, chains).T
    starts = range(0, draws, length := min(max(math.ceil(count / weights.worth), 1), draws))
    runs = [np.concatenate([row[at : at + length] for at in rng.permutation(starts)]) for row in ordered]
    return np.array(runs)


def _suffices(fit: Attempt, share: float) -> bool:
    """A stratum's errors enter the whole in proportion to its share, so a lesser one may miss the limits."""
    is_mixing = fit.covers and fit.r_hat < UNMIXED
    return fit.result.diagnostics.ok or share < _SLIGHT or (is_mixing and 1 < fit.shortfall < 1 / share)


def _log_mass(fit: Attempt, rng: np.random.Generator) -> Estimate:
    found = bridge(partial(values_at, fit.target.kernel), fit.points, rng)
    if math.isfinite(found.value + found.error):
        return found
    return Estimate(fit.target.log_mass, 1.0, found.problem or "its chains are too short")


def _interleaved(parts: Sequence[Mapping[str, np.ndarray]], labels: np.ndarray) -> dict[str, np.ndarray]:
    """Each chain takes evenly spaced draws of the same chain in every stratum, in their order."""
    merged = {name: np.empty_like(values) for name, values in parts[0].items()}
    for number, part in enumerate(parts):
        for chain, is_own in enumerate(labels == number):
            taken = np.linspace(0, len(is_own) - 1, is_own.sum()).astype(int)
            for name, values in merged.items():
                values[chain, is_own] = part[name][chain, taken]
    return merged


def _disagreeing(
    strata: Sequence[Stratum], fits: Sequence[Attempt], shares: np.ndarray
) -> tuple[int, int] | None:
    """Two strata of which one has missed a part of itself that lies near the other, or is wrongly weighed.

    share_j E_j[r_k] and share_k E_k[r_j] both estimate the integral of p r_j r_k (Thiede et al., 2016).
    """
    means, variances = np.empty((2, len(fits), len(fits)))
    for number, (stratum, fit) in enumerate(zip(strata, fits, strict=True)):
        points = fit.points.reshape(-1, fit.points.shape[-1])
        overlaps = shares[number] * replace(stratum, target=fit.target).responsibilities(points)
        means[number], variances[number] = overlaps.mean(axis=0), overlaps.var(axis=0) / fit.ess
    allowed = np.maximum(_STANDARD_ERRORS * np.sqrt(variances + variances.T), _MOST_UNSEEN)
    excess = np.abs(means - means.T) - allowed
    return None if excess.max() < 0 else divmod(int(excess.argmax()), len(fits))


def _places(fits: Sequence[Attempt]) -> list[str]:
    """Words for each mode, from the element that best tells them apart, by location or by width."""
    best, words = -math.inf, [f"numbered {number}" for number in range(len(fits))]
    for prior in fits[0].target.written.priors:
        values = [fit.result.draws[prior.name] for fit in fits]
        flat = [each.reshape(math.prod(each.shape[:2]), -1) for each in values]
        medians, sds = np.array([(np.median(each, axis=0), each.std(axis=0)) for each in flat]).swapaxes(0, 1)
        gaps = np.nan_to_num((np.ptp(medians, axis=0) + np.ptp(sds, axis=0)) / sds.min(axis=0), posinf=0)
        if gaps.max(initial=-math.inf) > best:
            best, at = gaps.max(), int(gaps.argmax())
            name = element_name(prior.name, prior.dims, at)
            pairs = zip(medians[:, at], sds[:, at], strict=True)
            words = [f"where `{name}` is {median:.4g} ± {sd:.2g}" for median, sd in pairs]
    return words


def _description(weights: Weights, places: Sequence[str]) -> str:
    order = np.argsort(-weights.shares)[:_MOST_NAMED]
    parts = [f"{weights.shares[at]:.1%} {places[at]}" for at in order]
    rest = "; and more" * (len(places) > _MOST_NAMED)
    return (
        f"The posterior has {len(places)} modes, which were sampled apart and weighed to within "
        f"{weights.errors.max():.1%}: {'; '.join(parts)}{rest}."
    )
