"""Signatures: binding a call's arguments to parameters, and those of the kernels and expanded priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from specc.catalog.entry import Parameter
from specc.errors import SpecError, counted, did_you_mean, quoted
from specc.spec import syntax

Form = Sequence[Parameter]
Bound = dict[str, syntax.Expr]

# What other libraries call the arguments; only for "did you mean".
_ELSEWHERE = {
    "mu": ("mean", "loc", "lam", "lambda", "rate"),
    "sigma": ("sd", "scale", "std", "beta", "b"),
    "nu": ("df",),
    "p": ("prob", "probs"),
    "logit": ("logit_p", "logits"),
    "n": ("trials", "size", "total_count"),
    "rate": ("lam", "lambda", "beta"),
    "shape": ("alpha", "concentration"),
    "a": ("alpha", "concentration"),
    "b": ("beta",),
    "lower": ("low", "lb", "min"),
    "upper": ("high", "ub", "max"),
    "cuts": ("cutpoints",),
    "dim": ("axis",),
}


def form(*names: str) -> tuple[Parameter, ...]:
    """Parameters in short: `k?` is optional, and `by=` must be named."""
    return tuple(Parameter(name.rstrip("=?"), by_name="=" in name, optional="?" in name) for name in names)


@dataclass(frozen=True)
class Term:
    """A kernel, or a prior that is expanded into simpler ones, as the checker and the manual see it."""

    meaning: str
    parameters: Form
    hidden: tuple[str, ...] = ()  # the suffixes of the hidden priors that it may make


JITTER, HSGP_FUNCTIONS, HSGP_MARGIN, SPLINE_FUNCTIONS = 1e-8, 30, 1.5, 10

EXPANDED = {
    "GP": Term(
        "a Gaussian process in `x`; a likelihood integrates it out, with mean `mu` and noise of sd `noise`",
        form("x", "kernel", "jitter?", "mu=?", "noise=?"),
        ("values",),
    ),
    "HSGP": Term(
        "a Gaussian process, approximated by `m` sine waves on `c` times the range of `x`; by default "
        "as many, and as wide, as the fit needs",
        form("x", "kernel", "m?", "c?"),
        ("z",),
    ),
    "Spline": Term(
        "a centred, penalised cubic spline in `x`, from `k` B-splines. Its linear part has the prior sd "
        "`line`, and the rest has the prior sd `sigma`",
        form("x", "sigma", "k?", "line=?"),
        ("line", "z"),
    ),
    "CyclicSpline": Term(
        "a centred, penalised cubic spline that repeats from `lower` to `upper`, by default the range of `x`",
        form("x", "sigma", "k?", "lower=?", "upper=?"),
        ("z",),
    ),
    "ThinPlate": Term(
        "a penalised surface over two columns in the same units, without linear terms in `x` and `z`",
        form("x", "z", "sigma", "k?"),
        ("z",),
    ),
    "Tensor": Term(
        "a penalised surface over two columns in any units, without the terms 1, `x`, `z` and `x * z`. "
        "`sigma_x` and `sigma_z` are the prior sds of the parts that curve in only one column",
        form("x", "z", "sigma", "k?", "sigma_x=?", "sigma_z=?"),
        ("z",),
    ),
    "Horseshoe": Term(
        "Normal(0, tau * f_local), where each element's `f_local` is HalfCauchy(1)",
        form("tau"),
        ("local", "z"),
    ),
}

_SCALES = ("amplitude", "lengthscale")
KERNELS = {
    "ExpQuad": Term("amplitude² exp(-r² / 2), with r = distance / lengthscale", form(*_SCALES)),
    "Matern32": Term("amplitude² (1 + √3 r) exp(-√3 r)", form(*_SCALES)),
    "Matern52": Term("amplitude² (1 + √5 r + 5 r² / 3) exp(-√5 r)", form(*_SCALES)),
    "Periodic": Term("amplitude² exp(-2 sin²(π distance / period) / lengthscale²)", form(*_SCALES, "period")),
}


def signature(name: str, parameters: Form) -> str:
    return f"{name}({', '.join(each.name + '=' * each.by_name for each in parameters)})"


def bind(call: syntax.Call, parameters: Form) -> Bound:
    return bind_any(call, [parameters])[1]


def bind_any(call: syntax.Call, forms: Sequence[Form]) -> tuple[int, Bound]:
    """The first form that fits, and the arguments by name, in its order."""
    named = {keyword.name.name: keyword.value for keyword in call.keywords}
    for place, parameters in enumerate(forms):
        given = dict(zip(_positional(parameters), call.args, strict=False))
        if len(given) < len(call.args) or given.keys() & named.keys():
            continue
        given |= named
        if not _lacking(parameters, given) and given.keys() <= {each.name for each in parameters}:
            return place, {each.name: given[each.name] for each in parameters if each.name in given}
    raise _mismatch(call, forms)


def _positional(parameters: Form) -> list[str]:
    return [each.name for each in parameters if not each.by_name]


def _lacking(parameters: Form, given: Bound) -> list[str]:
    return [each.name for each in parameters if not each.optional and each.name not in given]


def _mismatch(call: syntax.Call, forms: Sequence[Form]) -> SpecError:
    name = call.function.name
    help = f"write {' or '.join(signature(name, parameters) for parameters in forms)}"
    known = list(dict.fromkeys(each.name for parameters in forms for each in parameters))
    named = {keyword.name.name: keyword.value for keyword in call.keywords}
    for keyword in call.keywords:
        if (given := keyword.name.name) not in known:
            usual = [f"did you mean `{each}`?" for each in known if given in _ELSEWHERE.get(each, ())]
            close = next(iter(usual), None) or did_you_mean(given, known)
            return SpecError(f"`{name}` has no argument `{given}`", keyword.name.span, close or help)
    fitting = [each for each in forms if named.keys() <= {parameter.name for parameter in each}]
    if not fitting:
        return SpecError(f"`{name}` has no form with both {quoted(named)}", call.span, help)
    positional = _positional(fitting[0])
    if len(call.args) > len(positional):
        most = counted(len(positional), "argument")
        message = f"`{name}` takes {most} by position, but has {len(call.args)}"
        return SpecError(message, call.args[len(positional)].span, help)
    by_position = dict(zip(positional, call.args, strict=False))
    if twice := [each for each in by_position if each in named]:
        return SpecError(f"`{name}` is given {quoted(twice)} twice", call.span, help)
    return SpecError(f"`{name}` needs {quoted(_lacking(fitting[0], by_position | named))}", call.span, help)
