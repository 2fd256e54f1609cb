"""What a run of NUTS costs, from counts alone, so that a seed makes the same choices on every machine.

The unit is nominal: about a second of one core. A cost is seldom off by more than a factor of three.
"""

from __future__ import annotations

from specc.backends.base import Kernel
from specc.executor.nuts.sampler import Plan

_OPERATION = 2e-11  # one unit of `Kernel.work`
# nutpie's own part of a leapfrog step and of a transition: a constant, and a part for each parameter.
_STEP, _TRANSITION = (2.5e-7, 1.5e-9), (3e-6, 2e-8)
# A low-rank mass matrix has a rank of up to twice the draws in a window of tuning. Each step multiplies by
# it, and tuning decomposes it again and again: for each tuning step, so much for rank³ and for size * rank².
_MOST_RANK, _PRODUCT, _DECOMPOSITION = 300, 1e-10, (4e-10, 4e-11)


def gradient_cost(kernel: Kernel) -> float:
    return _OPERATION * kernel.work


def run_cost(kernel: Kernel, plan: Plan, steps: float) -> float:
    """Of all chains, at so many leapfrog steps for each transition."""
    size, rank = kernel.size, min(kernel.size, _MOST_RANK) * plan.low_rank
    step = gradient_cost(kernel) + _STEP[0] + (_STEP[1] + _PRODUCT * rank) * size
    transition = steps * step + _TRANSITION[0] + _TRANSITION[1] * size
    adaptation = plan.tune * rank**2 * (_DECOMPOSITION[0] * rank + _DECOMPOSITION[1] * size)
    return plan.chains * (plan.iterations * transition + adaptation)


def usual_steps(size: int, plan: Plan) -> float:
    """For each transition, on a normal. The leapfrog's step shrinks as the fourth root of the size."""
    return 2**plan.max_depth - 1 if plan.is_static else 3 * size**0.25
