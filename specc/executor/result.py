"""What a fit gives, whatever the backend and the method."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from specc.executor.settings import Settings
from specc.ir.model import Note

if TYPE_CHECKING:
    from specc.stats.importance import Estimate


@dataclass(frozen=True, kw_only=True)
class Diagnostics:
    """The verdict. `failures` and `remarks` are sentences; a figure that does not apply is None."""

    failures: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    exact: bool = False  # the draws are independent ones from the posterior itself, and no sampler ran
    max_r_hat: float | None = None
    min_ess_bulk: float | None = None
    min_ess_tail: float | None = None
    min_e_bfmi: float | None = None
    divergences: int | None = None
    pareto_k: float | None = None

    @property
    def ok(self) -> bool:
        return not self.failures


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """Arrays have the shape (chain, draw, ...). A mode is one chain of one draw."""

    draws: Mapping[str, np.ndarray]  # every prior of the model as written
    settings: Settings  # as used: the seed and all that specc chose are filled in
    diagnostics: Diagnostics
    source: str  # the module that was run
    notes: tuple[Note, ...] = ()
    retries: tuple[str, ...] = ()  # what failed, and what was changed
    revised: tuple[str, ...] = ()  # the fields of `settings` whose values a retry chose
    seconds: Mapping[str, float] = field(default_factory=dict)  # `compile`, `sample` and `check`
    sample_stats: Mapping[str, np.ndarray] = field(default_factory=dict)  # under ArviZ's names
    loss: np.ndarray | None = None  # SVI: the negative ELBO at each step
    # The draws as the sampler saw them, (chain, draw, size), and the values of the tunables there.
    points: np.ndarray | None = None
    tuning: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Exact draws, and those of several weighed modes, have no `points`. This is the log of their total mass.
    evidence: Estimate | None = None
    # Of `draws`, as `stats.convergence` gives them, so that a summary need not compute them again.
    convergence: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)
