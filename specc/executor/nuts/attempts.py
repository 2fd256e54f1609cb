"""NUTS on a target with one mode: a first attempt, and the retries that its diagnostics call for."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from specc.backends.base import Kernel
from specc.cores import available_cores
from specc.errors import listing
from specc.executor.nuts.budget import Budget
from specc.executor.nuts.cost import run_cost, usual_steps
from specc.executor.nuts.diagnostics import diagnose, uncovered
from specc.executor.nuts.normality import suited
from specc.executor.nuts.repair import UNMIXED, Attempt, Repairs
from specc.executor.nuts.sampler import FULL_DEPTH, Overrun, Plan, run_nuts
from specc.executor.optimise.density import backtrack
from specc.executor.progress import Progress
from specc.executor.settings import DRAWS, TARGET_ACCEPT, Settings
from specc.executor.target.density import Target
from specc.executor.target.dispersal import DISPERSION

# Tuning steps and tree depth. A standardised target leaves little to learn, and needs no long trajectories;
# where standardising failed, the low depth ends the first attempt early. The others are Stan's defaults.
_STANDARDISED, _PLAIN = (200, 6), (1000, FULL_DEPTH)
_RIDGE_ACCEPT = 0.9  # a ridge that is far from normal is curved, and needs more careful steps
# A first attempt's thinning, and the cost that it may add to a command, whose start-up alone takes about 0.4
# s. Static trajectories gain a quarter of their ESS. NUTS gains a half or more, if an odd number keeps it
# antithetic.
_STATIC_THINNING, _NUTS_THINNING = (2, 0.06), (3, 0.25)


@dataclass
class Attempts:
    """What all runs of the sampler in one fit share. Each is whole, and shares no draws with another."""

    settings: Settings
    rng: np.random.Generator
    progress: Progress
    retries: list[str] = field(default_factory=list)
    forgone: str | None = None  # says which retry was skipped or stopped for its cost
    _budget: Budget = field(init=False)
    _has_restarted: bool = False
    _first_cost: float = 0.0  # in the latest mode
    # Of the last run: its cost, and the seconds of sampling and of checking, which are only ever shown.
    _last: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        self._budget = Budget(is_limited=self.settings.retries is None)

    def on(self, target: Target, *, has_hole: bool = False) -> Iterator[tuple[Attempt, Attempt]]:
        """The latest attempt and the best so far, until one passes or no repair is left."""
        repairs = Repairs(self.settings, self._budget)
        made = [self._run(target, self._first_plan(target, has_hole), ())]
        while True:
            repair = repairs.after(made[-1])
            yield made[-1], repairs.best
            if repair is None or not self._may_retry:
                self.forgone = repairs.forgone or self.forgone
                return
            self._announce(repairs.best.complaint, listing(repair.changes), repair.cost)
            try:
                made.append(self._run(repair.target, repair.plan, made))
            except Overrun:
                self.forgone = self._budget.stopped()
                return

    def restarts(self, failure: str, change: str, modes: int) -> bool:
        """Whether the fit may start again with so many modes. If so, it says that it does."""
        cost = modes * self._first_cost
        if not self._may_retry:
            return False
        if cost > self._budget.left:
            self.forgone = self._budget.skipped(change, cost)
            return False
        self._has_restarted = True
        self._announce(failure, change, cost)
        return True

    @property
    def _may_retry(self) -> bool:
        return self.settings.retries is None or len(self.retries) < self.settings.retries

    def _announce(self, failure: str, changes: str, cost: float) -> None:
        last_cost, sampling, checking = self._last
        self.retries.append(f"{failure} Trying again with {changes}.")
        self.progress.retry(self.retries[-1], cost / last_cost * sampling + checking)

    def _charge(self, cost: float, is_repair: bool) -> None:
        if not is_repair:
            self._first_cost = cost
        if is_repair or self._has_restarted:
            self._budget.spent += cost
        else:
            self._budget.first += cost

    def _first_plan(self, target: Target, has_hole: bool) -> Plan:
        settings = self.settings
        tune, max_depth = _STANDARDISED if settings.optimize else _PLAIN
        plan = Plan(
            chains=settings.chains,
            draws=settings.draws or DRAWS,
            tune=tune if settings.tune is None else settings.tune,
            target_accept=settings.target_accept or TARGET_ACCEPT,
            max_depth=max_depth,
            has_hole=has_hole,
        )
        if has_hole or not settings.optimize:
            return plan
        plan = suited(plan, target.kernel, target.centre, target.scales)
        if plan.low_rank and not plan.is_static:
            if any(block.standard is not None for block in target.space.model.blocks):
                # Group effects make a funnel, whose correlations change with their scale.
                plan = replace(plan, low_rank=False)
            else:
                plan = replace(plan, target_accept=settings.target_accept or _RIDGE_ACCEPT)
        return _thinned(plan, target.kernel)

    def _run(self, target: Target, plan: Plan, earlier: Sequence[Attempt]) -> Attempt:
        progress, cores = self.progress, self.settings.cores or available_cores()
        progress.stage("sampling", plan.chains * plan.iterations)
        seed, start = int(self.rng.integers(2**63)), partial(_start, target)
        began = time.perf_counter()
        points, stats, energy = run_nuts(
            target.kernel, plan, seed, min(cores, plan.chains), start, progress.advance
        )

        sampled = time.perf_counter()
        progress.stage("checking")
        chosen: dict[str, Any] = {"tune": plan.tune, "target_accept": plan.target_accept}
        result = target.result(points, replace(self.settings, draws=plan.draws, cores=cores, **chosen), stats)
        started = time.perf_counter()
        names = self.settings.diagnose
        found, figures = diagnose(target.written, result.draws, stats | {"energy": energy}, names)
        if missed := uncovered(target.written, result.draws, [each.result.draws for each in earlier], names):
            found = replace(found, failures=(*found.failures, missed))
        revised = [
            name for name, value in chosen.items() if earlier and value != getattr(earlier[0].plan, name)
        ]
        result = replace(result, diagnostics=found, convergence=figures, revised=tuple(revised))
        attempt = self._with_tails_checked(Attempt(target, plan, points, result, energy, covers=not missed))
        self._last = attempt.cost, sampled - began, time.perf_counter() - sampled
        self._charge(attempt.cost, bool(earlier))
        seconds = {**result.seconds, "check": time.perf_counter() - started}
        return replace(attempt, result=replace(attempt.result, seconds=seconds))

    def _with_tails_checked(self, attempt: Attempt) -> Attempt:
        """Importance sampling can judge only a few parameters, and only chains that agree."""
        if not (attempt.is_small and attempt.can_pass and attempt.r_hat < UNMIXED):
            return attempt
        from specc.executor.nuts.tails import missed_tail

        result, found = attempt.result, attempt.result.diagnostics
        # A stream of its own, so that the check changes no draws.
        log_p, rng = result.sample_stats["lp"], self.rng.spawn(1)[0]
        if not (tail := missed_tail(attempt.target, attempt.points, log_p, self.settings.diagnose, rng)):
            return attempt
        remarks = (*found.remarks, tail.cause) if found.ok else found.remarks
        found = replace(found, failures=(*found.failures, tail.failure), remarks=remarks)
        return replace(attempt, result=replace(result, diagnostics=found), missed=tail)


def _thinned(plan: Plan, kernel: Kernel) -> Plan:
    """For nearly independent draws, where they cost little. Whoever asks for few draws wants no wait."""
    thin, spare = _STATIC_THINNING if plan.is_static else _NUTS_THINNING
    added = run_cost(kernel, replace(plan, tune=0, thin=thin - 1), usual_steps(kernel.size, plan))
    return replace(plan, thin=thin) if added <= spare and plan.draws >= DRAWS else plan


def _start(target: Target, seed: int) -> np.ndarray:
    """Overdispersed, as R-hat needs, as far as the support allows."""
    step = DISPERSION * target.scales * np.random.default_rng(seed).uniform(-1, 1, len(target.centre))
    return backtrack(target.kernel, target.centre, step, floor=-math.inf)
