"""The limit on what all the retries of one fit may cost, in the unit of `cost.py`."""

from __future__ import annotations

import math
from dataclasses import dataclass

# It is so many first attempts, or else this cost, which nobody minds.
_FIRST_ATTEMPTS, _LEAST = 20, 10.0
_OVERRUN = 2  # times the limit, at which a retry that was underestimated is stopped


@dataclass
class Budget:
    is_limited: bool = True  # a user who gives the number of retries has chosen how long to wait
    first: float = 0.0  # the cost of the first attempt, in all the modes that were known then
    spent: float = 0.0

    @property
    def left(self) -> float:
        """A retry starts only if its estimate is no more."""
        return self._limit - self.spent

    @property
    def left_until_overrun(self) -> float:
        return _OVERRUN * self._limit - self.spent

    def skipped(self, changes: str, cost: float) -> str:
        return self._remark(
            f"A retry with {changes} was skipped, as the retries would take", self.spent + cost
        )

    def stopped(self) -> str:
        """Records an overrun, and tells of it."""
        self.spent = _OVERRUN * self._limit
        return self._remark("A retry was stopped, as the retries had taken", self.spent)

    @property
    def _limit(self) -> float:
        return max(_FIRST_ATTEMPTS * self.first, _LEAST) if self.is_limited else math.inf

    def _remark(self, event: str, cost: float) -> str:
        times = float(f"{cost / self.first:.2g}")
        return (
            f"{event} about {times:,.0f} times as long as the first attempt. `--retries N` lifts that limit."
        )
