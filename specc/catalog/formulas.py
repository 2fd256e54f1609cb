"""Functions of the catalog as Python functions over the IR, for writing densities."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from specc.ir.build import over, spread, unnamed
from specc.ir.nodes import Along, Apply, Expr, Named, Operand, Slice, Spread, Take, apply, as_expr, is_exactly

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

# log P(X <= x) and log P(X > x). The smaller keeps its relative accuracy however far out x lies.
Tails = tuple[Expr, Expr]

absolute = partial(apply, "abs")
arctan2 = partial(apply, "arctan2")
cos = partial(apply, "cos")
equal = partial(apply, "==")
erf = partial(apply, "erf")
exp = partial(apply, "exp")
expm1 = partial(apply, "expm1")
floor = partial(apply, "floor")
inv_logit = partial(apply, "inv_logit")
lgamma = partial(apply, "lgamma")
log1mexp = partial(apply, "log1mexp")
log1p = partial(apply, "log1p")
log_normal_cdf = partial(apply, "log_normal_cdf")
logaddexp = partial(apply, "logaddexp")
maximum = partial(apply, "maximum")
minimum = partial(apply, "minimum")
sin = partial(apply, "sin")
softplus = partial(apply, "softplus")
sqrt = partial(apply, "sqrt")
where = partial(apply, "where")


def named(name: str, value: Operand) -> Expr:
    """A step that gets a line of its own in generated code."""
    node = as_expr(value)
    return Named(node, name) if node.children and not isinstance(node, Named) else node


def operand_of(function: str, value: Operand) -> Expr | None:
    """x, where `value` is `function(x)`."""
    node = unnamed(as_expr(value))
    return node.operands[0] if isinstance(node, Apply) and node.function == function else None


def undone_log(value: Operand) -> Expr | None:
    """The logarithm of a link function's value, without the value itself."""
    if (exponent := operand_of("exp", value)) is not None:
        return exponent
    if (logit := operand_of("inv_logit", value)) is not None:
        return -softplus(-logit)
    if (z := operand_of("normal_cdf", value)) is not None:
        return log_normal_cdf(z)
    node = unnamed(as_expr(value))
    if isinstance(node, Along) and node.function == "softmax":
        return node.operand - over("logsumexp", node.operand, node.dim)
    return _moved(node, undone_log)


def _moved(node: Expr, undo: Callable[[Expr], Expr | None]) -> Expr | None:
    """Undoes a link beneath a step that only moves elements about, as in `p[group]`."""
    if isinstance(node, Take | Slice | Spread) and (undone := undo(node.children[0])) is not None:
        return node.with_children((spread(undone, node.children[0].dims), *node.children[1:]))
    return None


def log(value: Operand) -> Expr:
    """The logarithm, which undoes a link instead of rounding through it."""
    return undone_log(value) or apply("log", value)


def _undone_log_complement(p: Operand) -> Expr | None:
    if (logit := operand_of("inv_logit", p)) is not None:
        return -softplus(logit)
    if (z := operand_of("normal_cdf", p)) is not None:
        return log_normal_cdf(-z)
    return _moved(unnamed(as_expr(p)), _undone_log_complement)


def log_complement(p: Operand) -> Expr:
    """log(1 - p)."""
    return _undone_log_complement(p) or log1p(-as_expr(p))


def times_log(count: Expr, p: Expr) -> Expr:
    """count * log(p), which is 0 where both are."""
    return count * (undone_log(p) or log(p + equal(count, 0)))


def times_log_complement(count: Expr, p: Expr) -> Expr:
    """count * log(1 - p), which is 0 where count is 0 and p is 1."""
    return count * (_undone_log_complement(p) or log1p(equal(count, 0) - p))


def log_beta(a: Operand, b: Operand) -> Expr:
    return lgamma(a) + lgamma(b) - lgamma(as_expr(a) + b)


def log_choose(n: Expr, k: Expr) -> Expr:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def log_rising(a: Expr, k: Operand) -> Expr:
    """lgamma(a + k) - lgamma(a). For a huge `a` that is all rounding, so Stirling's series serves."""
    if is_exactly(as_expr(k), 0):
        return as_expr(0)
    stirling = (a + k - 0.5) * log1p(k / a) + k * (log(a) - 1)
    return where(a < 1e6, lgamma(a + k) - lgamma(a), stirling - k / (12 * a) / (a + k))


def log_normal(x: Expr, mu: Operand, sigma: Expr) -> Expr:
    return -0.5 * ((x - mu) / sigma) ** 2 - log(sigma) - LOG_SQRT_2PI


def normal_tails(z: Expr) -> Tails:
    return log_normal_cdf(z), log_normal_cdf(-z)


def hazard_tails(log_hazard: Expr) -> Tails:
    """Where P(X > x) = exp(-exp(log_hazard)). Far down, P(X <= x) is the hazard, which may underflow."""
    below = log1mexp(-exp(minimum(maximum(log_hazard, -30), 30))) + minimum(log_hazard + 30, 0)
    return below, -exp(log_hazard)


def from_one_tail(is_lower: Expr, log_tail: Expr) -> Tails:
    """Both tails from one, which is the lower where `is_lower` holds."""
    log_tail = named("log_tail", log_tail)
    other = named("log_other_tail", log1mexp(log_tail))
    return where(is_lower, log_tail, other), where(is_lower, other, log_tail)


def log_between(start: Tails, stop: Tails) -> Expr:
    """The log probability between two points, as a difference of whichever tails are the smaller."""
    is_low = named("is_low", start[0] < -LOG_2)
    larger = named("log_larger", where(is_low, stop[0], start[1]))
    return larger + log1mexp(where(is_low, start[0], stop[1]) - larger)
