"""One run of nutpie's NUTS on a kernel."""

from __future__ import annotations

import ctypes
import inspect
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from arro3.core import list_flatten

from specc.backends.base import TINY_GRADIENT, Kernel
from specc.errors import SpecError
from specc.private import nutpie_exact_normal, nutpie_extension
from specc.storage import allocate, is_large, release, slabs

_NUTPIE = nutpie_extension()

# From nutpie's names to ArviZ's.
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}
FULL_DEPTH = 10  # of the tree, as in Stan
_EIGENVALUE_CUTOFF = (
    1.2  # of a static plan's low-rank mass matrix: it cannot make up for what that leaves out
)
_COUNTS = "{{ total_finished_draws }}{% for chain in chains %} {{ chain.total_num_steps }}{% endfor %}"
_POLL_MS = 100  # between reports of progress, and looks for an interruption
_EXPAND = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 2, *[ctypes.c_void_p] * 3)


class Overrun(Exception):
    """The chains need more than `Plan.most_steps`."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One call of the sampler."""

    chains: int
    draws: int
    tune: int
    target_accept: float
    max_depth: int = FULL_DEPTH
    is_static: bool = False  # every tree has that depth
    low_rank: bool = False
    normal_step: float | None = None  # integrate the Gaussian part exactly, in steps up to this long
    has_hole: bool = False  # a tiny part of the target is cut out, and is sampled by another run
    thin: int = 1  # steps of the chain for each draw that is kept
    most_steps: float = math.inf  # of the integrator, in all chains

    @property
    def iterations(self) -> int:
        return self.tune + self.thin * self.draws


def run_nuts(
    kernel: Kernel,
    plan: Plan,
    seed: int,
    cores: int,
    start: Callable[[int], np.ndarray],
    report: Callable[[int], None],
) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """The points (chain, draw, size), their statistics, and the energy of every transition, unthinned.

    `start` gets a seed; `report`, the draws so far.
    """
    settings = (_NUTPIE.PyNutsSettings.LowRank if plan.low_rank else _NUTPIE.PyNutsSettings.Diag)(seed)
    settings.num_chains, settings.num_tune = plan.chains, plan.tune
    settings.num_draws = plan.thin * plan.draws
    settings.target_accept, settings.maxdepth = plan.target_accept, plan.max_depth
    if plan.is_static:
        settings.mindepth = plan.max_depth
    if plan.is_static and plan.low_rank:
        settings.mass_matrix_eigval_cutoff = _EIGENVALUE_CUTOFF
    if plan.normal_step:
        nutpie_exact_normal(settings, plan.normal_step)
    if plan.has_hole:
        # A step that lands in it is flung far and rejected, which is no sign of anything left unexplored.
        settings.max_energy_error = math.inf
    if not plan.low_rank and (plan.has_hole or (np.abs(kernel(start(seed))[1]) <= TINY_GRADIENT).any()):
        # Gradients say nothing of the width of a plateau, and those at a hole would swamp the rest.
        settings.use_grad_based_mass_matrix = False

    counts = [0]  # the draws so far, and then each chain's steps
    progress = _NUTPIE.ProgressType.template_callback(
        _POLL_MS, _COUNTS, cores, lambda text: counts.__setitem__(slice(None), list(map(int, text.split())))
    )
    # Python's part in each step counts for nothing where the points are large.
    recorder = (
        _Recorder(plan, kernel.size) if is_large(8 * plan.chains * plan.iterations * kernel.size) else None
    )
    make, model = _model(kernel, start, cores, recorder)
    # Versions after 0.16.8 take more than five arguments: a second callback, and its rate.
    callback = (None, _POLL_MS) if len(inspect.signature(make).parameters) > 5 else ()
    sampler = make(settings, cores, model, progress, *callback, _NUTPIE.PyStorage.arrow())
    try:
        while not _has_finished(sampler):
            report(counts[0])
            if sum(counts[1:]) > plan.most_steps:
                raise Overrun
    except BaseException:
        # An interrupted sampler would hand back its short trace as if it were whole.
        if not sampler.is_empty(ignore_error=True):
            sampler.abort()
        raise
    draws, stats = sampler.take_results().get_arrow_trace()
    # Also if it has finished between two looks, so that the outcome does not depend on the clock.
    if sum(batch.column("n_steps").to_numpy().sum() for batch in stats) > plan.most_steps:
        raise Overrun
    energy = np.stack([batch.column("energy").to_numpy()[plan.tune :] for batch in stats])
    points = recorder.points(draws) if recorder else _points(draws, plan, kernel.size)
    return points, _statistics(stats, plan), energy


class _Recorder:
    """Stores the points that are kept as they come, where nutpie would hold every step in memory.

    nutpie does not say whose point it passes, but a thread runs one whole chain after another. So a chain
    takes the next row when it starts, and nutpie stores only the number of each step among those of all rows.
    """

    def __init__(self, plan: Plan, size: int) -> None:
        self._plan, self._points = plan, allocate((plan.chains, plan.draws, size))
        self._rows = count()
        self._next: dict[int, int] = {}  # by thread: a `threading.local` would not outlast one callback

    def __call__(self, point: np.ndarray) -> np.ndarray:
        plan, number = self._plan, self._next.get(threading.get_ident(), 0)
        if number % plan.iterations == 0:
            number = next(self._rows) * plan.iterations
        self._next[threading.get_ident()] = number + 1
        row, step = divmod(number, plan.iterations)
        draw, dropped = divmod(step - plan.tune, plan.thin)
        if draw >= 0 and not dropped:
            self._points[row, draw] = point
            release(self._points)
        return np.array([number], np.float64)

    def expand(self, size: int, _: int, point: int, out: int, shared: int) -> int:
        """The same, as nutpie's C function."""
        (number,) = self(np.asarray((ctypes.c_double * size).from_address(point)))
        ctypes.c_double.from_address(out).value = number
        return 0

    def points(self, batches: list[Any]) -> np.ndarray:
        """In the order of nutpie's chains, which does not depend on the threads."""
        numbers = np.stack([list_flatten(batch.column("point")).to_numpy() for batch in batches])
        rows, steps = np.divmod(numbers.astype(np.int64), self._plan.iterations)
        assert (steps == np.arange(self._plan.iterations)).all() and (rows == rows[:, :1]).all()
        if (np.diff(order := rows[:, 0]) < 0).any():
            for run, slab in slabs(self._points, 1):
                self._points[:, run] = slab[order]
        return self._points


def _model(
    kernel: Kernel, start: Callable[[int], np.ndarray], cores: int, recorder: _Recorder | None
) -> tuple[Any, Any]:
    """The model keeps each point as it is; the user's variables are worked out afterwards."""
    size, stored = kernel.size, 1 if recorder else kernel.size
    sizes: dict[str, int] = {}
    variables = _NUTPIE.PyVariable.new_variables(["point"], ["float64"], [(stored,)], sizes, {})
    if (callback := kernel.callback(cores)) is None:
        model = _NUTPIE.PyModel(
            lambda: partial(_with_nonzero_gradient, kernel),
            lambda *seeds: lambda point: {"point": (recorder or np.array)(point)},
            variables,
            size,
            dim_sizes=sizes,
            coords={},
            init_point_func=start,
            transform_adapter=None,
        )
        return _NUTPIE.PySampler.from_pyfunc, model
    density, copy, shared, owner = callback
    if recorder:
        expand = _EXPAND(recorder.expand)
        copy, owner = ctypes.cast(expand, ctypes.c_void_p).value or 0, (owner, expand)
    functions = (
        _NUTPIE.LogpFunc(density, shared, owner),
        _NUTPIE.ExpandFunc(size, stored, copy, shared, owner),
    )
    return _NUTPIE.PySampler.from_pymc, _NUTPIE.PyMcModel(*functions, variables, size, sizes, {}, start, None)


def _with_nonzero_gradient(kernel: Kernel, point: np.ndarray) -> tuple[float, np.ndarray]:
    value, gradient = kernel(point)
    return value, np.where(gradient == 0, TINY_GRADIENT, gradient)


def _has_finished(sampler: Any) -> bool:
    try:
        sampler.wait(_POLL_MS / 1000)
    except TimeoutError:
        return False
    except RuntimeError as error:
        if "initialization points failed" not in str(error):
            raise
        raise SpecError(
            "no starting point was found: the log density is not finite around the mode"
        ) from None
    return True


def _points(batches: list[Any], plan: Plan, size: int) -> np.ndarray:
    points = np.empty((plan.chains, plan.draws, size))
    for chain, batch in zip(points, batches, strict=True):
        chain[:] = list_flatten(batch.column("point")).to_numpy().reshape(-1, size)[plan.tune :: plan.thin]
    return points


def _statistics(batches: list[Any], plan: Plan) -> dict[str, np.ndarray]:
    """A draw bears a flag, such as diverging, if any step since the last one did."""
    stats: dict[str, Any] = {}
    for theirs, ours in _STATS.items():
        values = np.stack([batch.column(theirs).to_numpy()[plan.tune :] for batch in batches])
        steps = values.reshape(plan.chains, plan.draws, plan.thin)
        stats[ours] = steps.any(axis=2) if steps.dtype == bool else steps[:, :, 0]
    stats["reached_max_treedepth"] &= not plan.is_static  # It was not cut short.
    return stats
