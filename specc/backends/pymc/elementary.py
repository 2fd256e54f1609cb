"""exp, log and their kin without branches or calls, so that LLVM vectorises the loops that hold them.

numba would call the C library once for each element, which is most of the cost of a likelihood.
These are accurate to a few units in the last place, over the whole range of float64.
"""

import math

import numba
import numpy as np

# Reassociation, which PyTensor allows elsewhere, would undo the exact steps below.
_inlined = numba.njit(
    fastmath={"contract"},
    forceinline=True,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

_LOG2_HIGH = 726817 / 2**20  # few enough digits that its product with an exponent is exact
_LOG2_LOW = 4.7493250390316726e-07
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the last bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(23, 0, -2))


@_inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Odd and even powers go side by side, which halves the wait for each product."""
    square, odd, even = x * x, coefficients[0], coefficients[1]
    for at in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[at], even * square + coefficients[at + 1]
    return odd * x + even


@_inlined
def _twice_atanh(ratio: float) -> float:
    """log((1 + ratio) / (1 - ratio)), for a ratio of at most 0.18 either way."""
    return ratio * _polynomial(_ATANH_SERIES, ratio * ratio)


@_inlined
def exp(x: float) -> float:
    x = -746.0 if x < -746.0 else 710.0 if x > 710.0 else x
    rounded = x * (1 / math.log(2)) + _ROUNDER
    rest = (x - (rounded - _ROUNDER) * _LOG2_HIGH) - (rounded - _ROUNDER) * _LOG2_LOW
    series = _polynomial(_EXP_SERIES, rest)
    # The power of two goes in as two factors, so that it overflows and underflows as it should.
    exponent = np.float64(rounded).view(np.int64) - _ROUNDER_BITS
    first = np.int64(((exponent >> 1) + 1023) << 52).view(np.float64)
    return series * first * np.int64((exponent - (exponent >> 1) + 1023) << 52).view(np.float64)


@_inlined
def log(x: float) -> float:
    is_tiny = x < 1e-300
    bits = np.float64(x * (2.0**60 if is_tiny else 1.0)).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    power = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - (_ROUNDER + 60 if is_tiny else _ROUNDER)
    result = power * _LOG2_HIGH + (_twice_atanh((mantissa - 1) / (mantissa + 1)) + power * _LOG2_LOW)
    edge = -np.inf if x == 0 else x if x > 0 else np.nan
    return result if (x > 0) & (x < np.inf) else edge


@_inlined
def log1p(x: float) -> float:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + (lost if abs(lost) < 1 else 0.0)


@_inlined
def softplus(x: float) -> float:
    small = exp(-abs(x))
    halvings = 1.0 if small > math.sqrt(2) - 1 else 0.0
    ratio = (small - halvings) / (small + (2 + halvings))
    return (x if x > 0 else 0.0) + (halvings * math.log(2) + _twice_atanh(ratio))


@_inlined
def sigmoid(x: float) -> float:
    small = exp(-abs(x))
    return (1.0 if x > 0 else small) / (1 + small)
