"""The height of a log density, and climbing it by L-BFGS."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

# A log density with its gradient, such as a kernel.
Density = Callable[[np.ndarray], tuple[float, np.ndarray]]


def height(kernel: Density, point: np.ndarray) -> float:
    """The log density, or minus infinity where it or its gradient is not finite."""
    value, gradient = kernel(point)
    return value if math.isfinite(value) and np.isfinite(gradient).all() else -math.inf


def ascend(
    kernel: Density,
    start: np.ndarray,
    scales: np.ndarray | float = 1.0,
    steps: int = 1000,
    slope: float = 1e-6,
) -> np.ndarray:
    """The highest point that L-BFGS finds. It stops at a `slope`, in units of `scales`."""
    from scipy.optimize import minimize

    base = height(kernel, start)
    best_gain, best = 0.0, start

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best_gain, best
        point = start + scales * step
        value, gradient = kernel(point)
        gain, downhill = value - base, -gradient * scales
        if not math.isfinite(gain + downhill @ downhill):
            # The line search gives up at an infinity, but backs away from a finite rise.
            return abs(best_gain) + 1.0, np.zeros_like(step)
        if gain > best_gain:
            best_gain, best = gain, point
        return -gain, downhill

    if math.isfinite(base):
        with np.errstate(all="ignore"):
            options = {"maxiter": steps, "maxfun": 3 * steps, "gtol": slope, "ftol": 1e-13}
            minimize(objective, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return best
