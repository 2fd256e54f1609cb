"""Climbing a log density, and measuring its curvature from the gradient."""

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


def curvature_along(kernel: Density, point: np.ndarray, axis: int, reach: float = 0.3) -> np.ndarray:
    """One column of minus the Hessian, by central differences over about `reach` conditional sds.

    A step of that length suits any units, and sees past a kink such as Laplace's.
    """
    step, column, shrunk = reach, np.zeros_like(point), False
    for attempt in range(12):
        moved = point.copy()
        moved[axis] = point[axis] - step
        below = kernel(moved)[1]
        moved[axis] = point[axis] + step
        with np.errstate(all="ignore"):
            difference = (below - kernel(moved)[1]) / (2 * step)
        if not np.isfinite(difference).all():
            step, shrunk = step / 100, True
            continue
        column = difference
        sds = step * math.sqrt(abs(column[axis]))
        if sds > 3 * reach:
            step, shrunk = step * max(reach / sds, 1e-3), True
        elif sds < reach / 100 and not shrunk and attempt < 2:
            step *= 100
        else:
            break
    return column


def hessian(kernel: Density, point: np.ndarray, reach: float = 1e-3) -> np.ndarray:
    """The Hessian of the log density: negative definite at a mode."""
    columns = np.array([curvature_along(kernel, point, axis, reach) for axis in range(len(point))])
    return -(columns + columns.T) / 2
