"""Functions of the catalog as Python functions over the IR, for writing densities."""

from __future__ import annotations

from functools import partial

from specc.ir.build import unnamed
from specc.ir.nodes import Apply, Expr, Operand, apply, as_expr

absolute = partial(apply, "abs")
equal = partial(apply, "==")
exp = partial(apply, "exp")
expm1 = partial(apply, "expm1")
inv_logit = partial(apply, "inv_logit")
lgamma = partial(apply, "lgamma")
log1mexp = partial(apply, "log1mexp")
log1p = partial(apply, "log1p")
log_normal_cdf = partial(apply, "log_normal_cdf")
logaddexp = partial(apply, "logaddexp")
maximum = partial(apply, "maximum")
minimum = partial(apply, "minimum")
softplus = partial(apply, "softplus")
sqrt = partial(apply, "sqrt")
where = partial(apply, "where")


def operand_of(function: str, value: Operand) -> Expr | None:
    """x, where `value` is `function(x)`."""
    node = unnamed(as_expr(value))
    return node.operands[0] if isinstance(node, Apply) and node.function == function else None


def log(value: Operand) -> Expr:
    """The logarithm, which undoes a link instead of rounding through it."""
    if (exponent := operand_of("exp", value)) is not None:
        return exponent
    if (logit := operand_of("inv_logit", value)) is not None:
        return -softplus(-logit)
    if (z := operand_of("normal_cdf", value)) is not None:
        return log_normal_cdf(z)
    return apply("log", value)


def log_complement(p: Operand) -> Expr:
    """log(1 - p)."""
    if (logit := operand_of("inv_logit", p)) is not None:
        return -softplus(logit)
    if (z := operand_of("normal_cdf", p)) is not None:
        return log_normal_cdf(-z)
    return log1p(-as_expr(p))
