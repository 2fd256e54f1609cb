"""Holds the outermost draws of each variable to the mass that lies beyond them, by importance sampling.

Chains that never enter a funnel's neck or a thin curved arm agree with each other, so only evidence that
does not come from them can show it. Each tail gets proposals of its own, which follow its mass outwards
(adaptive multiple importance sampling: Cornuet et al., 2012). That errs low, so it seldom accuses wrongly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from specc.executor.optimise.profile import values_at
from specc.executor.target.density import Target
from specc.executor.target.features import judged_draws
from specc.ir.dims import element_name
from specc.stats.bridge import bridge_of_ratios
from specc.stats.importance import log_mean
from specc.stats.proposal import Proposal

# A tail is this share of the draws, or this many. Its mass may be so many times that share: five standard
# errors of independent draws. More would put the 1% quantile visibly off.
_SHARE, _FEWEST, _MOST_RATIO = 0.0025, 10, 2.6
_NEAR_NORMAL = 0.2  # the sd of the log density less a fitted normal's; a regression on 30 rows has 0.13
_NU = 3  # of every proposal
# Draws for the total mass, until its error is that small. Few of them land on a thin posterior.
_BULK, _TOTAL_ERROR = (1_000, 4_000, 16_000), 0.07
_ROUND, _MOST_ROUNDS = 150, 8  # draws from each proposal in a tail
_ELITE, _NEIGHBOURS = 40, 16  # points to which a proposal is fitted, and a local one
# The first proposals are copies of one fitted to the outer draws, which may stop well short, and of one
# fitted to all, for a part of the tail that a valley cuts off.
_OUTER_WIDTHS, _BULK_WIDTHS = (1, 2), (1, 1.5, 2, 3, 5)
_NARROWING, _EXTENSION = 0.25, 2  # of the proposals on the heaviest point: into a neck, and along an arm
_SETTLED = 100  # effective draws in a tail, which give its mass to 10%
_MOST_ELEMENTS = 12  # of a long variable in `--diagnose`, evenly spaced


@dataclass(frozen=True, eq=False)
class Tail:
    """The values of `element` beyond `edge`: their share of the draws, and of the posterior."""

    element: str
    side: int
    edge: float
    drawn: float
    mass: float
    point: np.ndarray  # where the most of that mass was found

    @property
    def shortfall(self) -> float:
        """Over 1 where the draws miss more of it than chance explains."""
        return (self.mass / self.drawn - 1) / (_MOST_RATIO - 1)

    @property
    def failure(self) -> str:
        where = f"`{self.element}` is {'over' if self.side > 0 else 'under'} {self.edge:.4g}"
        return (
            f"The chains miss a tail: {self.drawn:.2%} of the draws lie where {where}, but importance "
            f"sampling finds {self.mass:.2%} of the posterior there."
        )

    @property
    def cause(self) -> str:
        return (
            f"Likely cause: that tail of `{self.element}` is a funnel's neck or a thin curved arm, which is "
            "too narrow for the sampler's steps. Tighten its prior on that side, or, where the data tell "
            "only a product or a ratio, put a prior on that."
        )


def missed_tail(
    target: Target, points: np.ndarray, log_p: np.ndarray, names: Sequence[str], rng: np.random.Generator
) -> Tail | None:
    """The worst that `points`, (chain, draw, size), miss. `log_p` is the log density at each of them."""
    flat = points.reshape(-1, points.shape[-1])
    if not np.isfinite(flat.var(axis=0)).all():
        return None
    normal = Proposal.fitted_to(flat)
    if not (log_p.ravel() - normal.log_density(flat)).std() > _NEAR_NORMAL:
        return None
    bulk = replace(normal, nu=_NU)
    log_total = _log_total(target, bulk, points, log_p, rng)
    if not math.isfinite(log_total):
        return None
    tails = _tails(target, flat, bulk, log_total, names, rng)
    return max((each for each in tails if each.shortfall > 1), key=lambda each: each.mass, default=None)


def _log_total(
    target: Target, proposal: Proposal, points: np.ndarray, log_p: np.ndarray, rng: np.random.Generator
) -> float:
    """By bridge sampling. Where that is in doubt it errs high, which can only excuse the chains."""
    sampled = log_p - np.array([proposal.log_density(chain) for chain in points])
    proposed = np.empty(0)
    for count in _BULK:
        drawn = proposal.draw(rng, count)
        proposed = np.r_[proposed, values_at(target.kernel, drawn) - proposal.log_density(drawn)]
        if (total := bridge_of_ratios(sampled, proposed)).error < _TOTAL_ERROR:
            break
    return total.value + (total.error if total.problem else 0)


def _tails(
    target: Target,
    points: np.ndarray,
    bulk: Proposal,
    log_total: float,
    names: Sequence[str],
    rng: np.random.Generator,
) -> Iterator[Tail]:
    # What was integrated out is drawn exactly, so only a named variable can need it, at its conditional mean.
    needed = [prior.name for prior in (target.written.priors if names else target.explored)]

    def variables(at: np.ndarray) -> dict[str, np.ndarray]:
        draws = target.space.variables(needed, at, target.tuning)
        draws = judged_draws(target.written, names, {name: values[None] for name, values in draws.items()})
        return {name: values.reshape(len(at), -1) for name, values in draws.items()}

    def log_density_beyond(name: str, element: int, side: int, edge: float, at: np.ndarray) -> np.ndarray:
        found, is_beyond = np.full(len(at), -np.inf), side * (variables(at)[name][:, element] - edge) > 0
        found[is_beyond] = values_at(target.kernel, at[is_beyond]) - log_total
        return found

    count, nodes = max(round(_SHARE * len(points)), _FEWEST), target.written.variables()
    for name, values in variables(points).items():
        for element in range(0, values.shape[1], math.ceil(values.shape[1] / _MOST_ELEMENTS) or 1):
            for side in (-1, 1):
                order = np.argsort(-side * values[:, element])
                edge = float(values[order[count], element])
                if np.isclose(edge, values[order[len(order) // 2], element], rtol=1e-12, atol=0):
                    continue  # a constant, such as a correlation's diagonal
                beyond = partial(log_density_beyond, name, element, side, edge)
                outer = Proposal.fitted_to(points[rng.permutation(order[: max(count, _ELITE)])], _NU)
                mass, point = _mass(
                    beyond, _widened(outer, _OUTER_WIDTHS) + _widened(bulk, _BULK_WIDTHS), rng
                )
                label = element_name(name, nodes[name].dims, element)
                yield Tail(label, side, edge, count / len(points), mass, point)


def _widened(proposal: Proposal, widths: Sequence[float]) -> list[Proposal]:
    return [replace(proposal, sd=width * proposal.sd) for width in widths]


def _mass(
    log_densities: Callable[[np.ndarray], np.ndarray], first: Sequence[Proposal], rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """The integral of a density that the `first` proposals touch, and its point of greatest weight."""
    proposals: list[Proposal] = []
    new, points = first, np.empty((0, len(first[0].mean)))
    log_p, log_q = np.empty(0), np.empty(0)
    for _ in range(_MOST_ROUNDS):
        drawn = np.vstack([each.draw(rng, _ROUND) for each in new])
        logs = log_densities(drawn)
        drawn, logs = drawn[np.isfinite(logs)], logs[np.isfinite(logs)]
        points, log_p = np.vstack([points, drawn]), np.r_[log_p, logs]
        # Each point is weighed against all the proposals, so a later one tames an early stroke of luck.
        log_q = np.logaddexp(np.r_[log_q, _log_sum(proposals, drawn)], _log_sum(new, points))
        proposals += new
        if len(points) < _FEWEST:
            continue
        log_weights = log_p - log_q - math.log(_ROUND)
        heaviest = points[log_weights.argmax()]
        if len(points) * math.exp(2 * log_mean(log_weights) - log_mean(2 * log_weights)) > _SETTLED:
            break
        # Drawn by weight without replacement, so that no one point collapses the proposal.
        elite = np.argsort(log_weights + rng.gumbel(size=len(points)))[-_ELITE:]
        new = _following(points[rng.permutation(elite)], heaviest, rng)
    if len(points) < _FEWEST:
        return 0.0, first[0].mean
    # Without the heaviest point, for no verdict should rest on one.
    return min(float(np.exp(np.sort(log_weights)[:-1]).sum()), 1.0), heaviest


def _following(elite: np.ndarray, heaviest: np.ndarray, rng: np.random.Generator) -> list[Proposal]:
    """One proposal for all of `elite`, one for a neck at the heaviest point, and one along the arm there."""
    wide = Proposal.fitted_to(elite, _NU)
    nearest = np.square((elite - heaviest) / wide.sd).sum(axis=1).argsort()[:_NEIGHBOURS]
    local = Proposal.fitted_to(elite[rng.permutation(nearest)], _NU)
    return [
        wide,
        replace(wide, mean=heaviest, sd=_NARROWING * wide.sd),
        replace(local, mean=heaviest, sd=_EXTENSION * local.sd),
    ]


def _log_sum(proposals: Sequence[Proposal], points: np.ndarray) -> np.ndarray:
    logs = [np.full(len(points), -np.inf), *(each.log_density(points) for each in proposals)]
    return np.asarray(np.logaddexp.reduce(logs))
