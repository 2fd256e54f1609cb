"""What an expert would change after a NUTS fit has failed its diagnostics. No change alters the posterior."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from specc.errors import listing
from specc.executor.memory import SAMPLER_STATISTICS, most_gigabytes
from specc.executor.nuts.budget import Budget
from specc.executor.nuts.cost import gradient_cost, run_cost, usual_steps
from specc.executor.nuts.diagnostics import ESS_PER_CHAIN, LEAST_E_BFMI, MOST_DIVERGING, MOST_R_HAT
from specc.executor.nuts.sampler import FULL_DEPTH, Plan
from specc.executor.optimise.density import log_density
from specc.executor.result import Result
from specc.executor.settings import Settings
from specc.executor.target.density import Target
from specc.executor.target.tuning import non_centred, tuned_at
from specc.storage import slabs

if TYPE_CHECKING:
    from specc.executor.nuts.tails import Tail

UNMIXED = 1.1  # an R-hat at which nothing can be measured from the draws, not even the mass of their mode

# These bound the wait; the gradients are one chain's, in all attempts.
_MOST_RETRIES, _MOST_GRADIENTS = 5, 1_500_000
_MOST_THINNING = 16  # a chain that needs more has a fault that length will not mend
# Up to so many parameters, and this cost of a gradient, the tails are checked and every retry is also longer.
# That costs little, and a short run passes by luck.
_SMALL, _CHEAP = 5, 1e-4
# A pass is clear at so many times the least ESS, or at this ESS for each draw. A normal gives 0.4.
_CLEAR, _BRISK = 2.5, 0.25
_TAIL, _LEAST_TAIL_ACCEPT = 0.01, 0.3  # a share of the draws, and their acceptance rate; a normal's is 0.6
_MOST_GEOMETRIES = 3  # turns to change it; a low-rank mass matrix may be undone, and tried once more
_TARGET_ACCEPTS = (0.9, 0.97, 0.99)  # each cuts the rejections to about a third
_NECK_ACCEPT = 0.998  # one more, for a tail that is known to be missed
_MANY_STEPS = 32  # a draw; chains that take more and still lie far apart are lost, as on an endless ridge
_SLOW = 0.05  # effective draws for each draw; with fewer, another geometry gains more than longer chains
_HOPELESS, _MOST_HOPELESS = 1.3, 3  # an R-hat that, after so many attempts, points to the model itself


@dataclass(frozen=True, eq=False)
class Attempt:
    target: Target
    plan: Plan
    points: np.ndarray
    result: Result
    energy: np.ndarray  # of successive transitions, whatever the thinning
    covers: bool = True  # whatever earlier attempts found
    missed: Tail | None = None

    @property
    def ess(self) -> float:
        return min(self.result.diagnostics.min_ess_bulk or 1, self.result.diagnostics.min_ess_tail or 1)

    @property
    def r_hat(self) -> float:
        return self.result.diagnostics.max_r_hat or math.inf

    @property
    def diverging(self) -> float:
        """As a share of the draws."""
        return (self.result.diagnostics.divergences or 0) / (self.plan.chains * self.plan.draws)

    @property
    def steps(self) -> float:
        return float(self.result.sample_stats["n_steps"].mean())

    @property
    def cost(self) -> float:
        return run_cost(self.target.kernel, self.plan, self.steps)

    @property
    def is_cut_short(self) -> bool:
        """Whether most trajectories reach a limit that could be raised."""
        plan = self.plan
        return not plan.is_static and plan.max_depth < FULL_DEPTH and self.steps > 2**plan.max_depth / 2

    def expected_steps(self, plan: Plan) -> float:
        """For each transition of a retry. Rejections grow as the square of the step."""
        steps = self.steps * math.sqrt((1 - self.plan.target_accept) / (1 - plan.target_accept))
        if self.is_cut_short:  # It diffuses, so its ESS grows as the square of a trajectory's length.
            steps *= math.sqrt(max(self.plan.chains * self.plan.draws * self.plan.thin / self.ess, 1))
        return min(max(steps, usual_steps(self.target.kernel.size, plan)), 2**plan.max_depth - 1)

    @property
    def can_pass(self) -> bool:
        """Too few draws cannot reach the ESS that is asked for, whatever is changed."""
        return self.plan.draws > ESS_PER_CHAIN

    @property
    def is_small(self) -> bool:
        return self.points.shape[-1] <= _SMALL and gradient_cost(self.target.kernel) <= _CHEAP

    @property
    def is_provisional(self) -> bool:
        """A doubtful pass, which a run that costs little more can confirm or refute."""
        is_narrow = self.ess < self.plan.chains * min(_CLEAR * ESS_PER_CHAIN, _BRISK * self.plan.draws)
        is_doubtful = (is_narrow and self.plan.thin < _MOST_THINNING) or self.is_turned_back
        return self.result.diagnostics.ok and self.is_small and is_doubtful

    @cached_property
    def is_turned_back(self) -> bool:
        """Whether most steps are rejected in some tail, as in a funnel's neck. They need not diverge."""
        if not self.is_small:
            return False
        order = self.points.reshape(-1, self.points.shape[-1]).argsort(axis=0)
        rates = self.result.sample_stats["acceptance_rate"].ravel()[order]
        count = math.ceil(_TAIL * len(order))
        return bool(np.min([rates[:count].mean(axis=0), rates[-count:].mean(axis=0)]) < _LEAST_TAIL_ACCEPT)

    @property
    def complaint(self) -> str:
        """Why it is not the last."""
        sign = "most steps there are rejected" if self.is_turned_back else "they mix slowly"
        return next(iter(self.result.diagnostics.failures), f"The chains may have missed a tail, as {sign}.")

    @property
    def shortfall(self) -> float:
        """By how many times its worst figure misses the limit."""
        ess, r_hat = ESS_PER_CHAIN * self.plan.chains / self.ess, (self.r_hat - 1) / (MOST_R_HAT - 1)
        return max(ess, r_hat, self.diverging / MOST_DIVERGING, self.missed.shortfall if self.missed else 0)


@dataclass
class Repair:
    target: Target
    plan: Plan
    guides: tuple[Attempt, ...]  # from which its cost is estimated
    allowance: float
    changes: list[str] = field(default_factory=list)
    skipped: dict[str, float] = field(default_factory=dict)  # changes that cost too much, and how much

    @property
    def cost(self) -> float:
        return self.cost_of(self.plan)

    def cost_of(self, plan: Plan) -> float:
        return run_cost(self.target.kernel, plan, min(each.expected_steps(plan) for each in self.guides))

    def change(self, words: str, plan: Plan | None = None, target: Target | None = None) -> bool:
        """Makes the change if the retry can then be afforded."""
        if (cost := self.cost_of(plan or self.plan)) > self.allowance:
            self.skipped[words] = cost
            return False
        self.plan, self.target = plan or self.plan, target or self.target
        self.changes.append(words)
        return True


@dataclass
class Repairs:
    """Proposes one repair after another, a bounded number of times. What the user set is kept."""

    settings: Settings
    budget: Budget
    forgone: str | None = None  # says which repair was skipped for its cost, unless a later attempt passed
    _attempts: list[Attempt] = field(default_factory=list)
    _geometries: int = 0  # changes of geometry so far

    @property
    def best(self) -> Attempt:
        """A provisional pass counts only until the next attempt."""
        *earlier, last = self._attempts
        standing = [*(each for each in earlier if not each.is_provisional), last]
        return min(
            standing, key=lambda each: (not each.result.diagnostics.ok, not each.covers, each.shortfall)
        )

    def after(self, last: Attempt) -> Repair | None:
        """Builds on the geometry of the best attempt so far, so that a change that did harm is undone."""
        self._attempts.append(last)
        best, plan = self.best, last.plan
        is_settled = best.result.diagnostics.ok and not best.is_provisional
        if is_settled:
            self.forgone = None
        if is_settled or not last.can_pass or self._is_hopeless():
            return None
        # Longer chains may find divergences that the best attempt was spared by luck.
        diverges = max(best.diverging, last.diverging) > MOST_DIVERGING
        e_bfmi = best.result.diagnostics.min_e_bfmi or 1
        is_slow = best.ess < _SLOW * plan.chains * plan.draws or e_bfmi < LEAST_E_BFMI
        is_cut_short = last.is_cut_short

        cautious = replace(
            plan, max_depth=FULL_DEPTH, is_static=False, low_rank=best.plan.low_rank, normal_step=None
        )
        if diverges and len(self._attempts) == 1:
            cautious = replace(cautious, thin=1)  # A thinned draw counts the divergences of all its steps.
        repair = Repair(best.target, cautious, (best, last), self.budget.left)
        misses = bool(best.missed or last.missed)
        is_too_bold = diverges or misses or best.is_provisional or best.is_turned_back
        has_smaller_steps = is_too_bold and self._shorten_steps(repair, misses)
        is_first = len(self._attempts) == 1 and bool(best.target.space.model.blocks)
        if is_slow or is_cut_short or (diverges and (is_first or not has_smaller_steps)):
            self._change_geometry(repair, best)
        if is_cut_short or plan.is_static:
            repair.change("longer trajectories")
        is_lost = last.r_hat > _HOPELESS and last.steps > _MANY_STEPS
        if (last.is_small and not is_lost) or not (repair.changes or diverges):
            _lengthen(repair, best, self._affordable_thinning())
        if repair.skipped:
            self.forgone = self.budget.skipped(listing(repair.skipped), min(repair.skipped.values()))
        return self._limited(repair) if repair.changes else None

    def _limited(self, repair: Repair) -> Repair:
        plan = repair.plan
        fixed, with_one = (run_cost(repair.target.kernel, plan, steps) for steps in (0, 1))
        steps = plan.chains * plan.iterations * (self.budget.left_until_overrun - fixed) / (with_one - fixed)
        return replace(repair, plan=replace(plan, most_steps=steps))

    def _is_hopeless(self) -> bool:
        """A user who gives the number of retries has chosen how long to wait."""
        if self.settings.retries is not None:
            return False
        attempts = self._attempts
        gradients = sum(each.steps * each.plan.iterations for each in attempts)
        is_spent = len(attempts) > _MOST_RETRIES or gradients > _MOST_GRADIENTS
        return is_spent or sum(each.r_hat > _HOPELESS for each in attempts) >= _MOST_HOPELESS

    def _affordable_thinning(self) -> int:
        """nutpie holds the statistics of every step, in buffers that grow by doubling."""
        last = self._attempts[-1]
        room, step = 1e9 * most_gigabytes(), 2 * last.points.itemsize * last.plan.chains * SAMPLER_STATISTICS
        return int(min((room / step - last.plan.tune) / last.plan.draws, _MOST_THINNING))

    def _shorten_steps(self, repair: Repair, misses: bool) -> bool:
        accepts = (*_TARGET_ACCEPTS, _NECK_ACCEPT) if misses else _TARGET_ACCEPTS
        higher = [each for each in accepts if each > repair.plan.target_accept]
        if self.settings.target_accept is not None or not higher:
            return False
        words = f"smaller steps (target acceptance {higher[0]})"
        return repair.change(words, replace(repair.plan, target_accept=higher[0]))

    def _change_geometry(self, repair: Repair, attempt: Attempt) -> None:
        """First a tuning measured amid the draws, then no centring, then a costly mass matrix."""
        target = attempt.target
        blocks = target.space.model.blocks
        self._geometries += 1
        if self._geometries == 1 and blocks:
            median = np.concatenate([np.median(slab, axis=(0, 1)) for _, slab in slabs(attempt.points, 2)])
            moved = tuned_at(target, median, newton=False)
            if math.isfinite(log_density(moved.kernel, moved.centre)):
                repair.change("the centring and the basis measured from those draws", target=moved)
                return
        if self._geometries == 2 and any(each.standard is not None for each in blocks):
            repair.change("every group effect non-centred", target=non_centred(target))
        elif self._geometries <= _MOST_GEOMETRIES and not repair.plan.low_rank:
            repair.change("a low-rank mass matrix", replace(repair.plan, low_rank=True))


def _lengthen(repair: Repair, best: Attempt, most: int) -> None:
    """Thinned, so that there are as many draws as were asked for."""
    plan, factor = repair.plan, 2 if best.ess > _CLEAR * ESS_PER_CHAIN * best.plan.chains else 4
    thin = min(factor * plan.thin, most)
    while thin > 2 * plan.thin and repair.cost_of(replace(plan, thin=thin)) > repair.allowance:
        thin -= 1
    if thin > plan.thin:
        repair.change(f"longer chains, thinned by {thin}", replace(plan, thin=thin))
