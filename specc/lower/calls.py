"""Calls of functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from specc import catalog
from specc.catalog.functions import FUNCTIONS
from specc.errors import SpecError
from specc.ir import build
from specc.lower import lags, lookups, operators, reductions
from specc.lower.arguments import Bound, Form, bind, form
from specc.lower.cells import Value
from specc.lower.terms import EXPANDED, KERNELS
from specc.lower.wording import unknown
from specc.spec import syntax

if TYPE_CHECKING:
    from specc.lower.site import Site


@dataclass(frozen=True)
class Builtin:
    """A function that needs more than its operands' values: their labels, or their table."""

    parameters: Form
    lower: Callable[[Site, syntax.Call, Bound], Value]


def _size(site: Site, node: syntax.Call, written: Bound) -> Value:
    dim = site.dim(written["dim"])
    return build.data(f"n_{dim.name}", (), site.context.fitted_size(dim))


BUILTINS = {
    "size": Builtin(form("dim"), _size),
    "per": Builtin(form("dim", "column"), lookups.per),
    "lag": Builtin(form("x", "k?", "by=?"), lags.lag),
    "center": Builtin(form("x", "dim?"), reductions.rescale),
    "standardize": Builtin(form("x", "dim?"), reductions.rescale),
}
_OPERANDS = {1: form("x"), 2: form("a", "b"), 3: form("condition", "a", "b")}
_ONLY_IN = {
    **dict.fromkeys(["columns", "dummies"], "a matrix under a table's `columns`, as in `X[term]: [...]`"),
    **dict.fromkeys(["union", "without"], "`coords`"),
    **dict.fromkeys(KERNELS, "the kernel of a `GP` or an `HSGP`"),
}
_ELSEWHERE = {
    **dict.fromkeys(["sigmoid", "expit", "invlogit", "plogis", "logistic"], "inv_logit"),
    **dict.fromkeys(["ifelse", "if_else", "switch"], "where"),
    "ln": "log",
    "std": "sd",
    "scale": "standardize",
    "centre": "center",
    "len": "size",
    "Phi": "normal_cdf",
    "pnorm": "normal_cdf",
    "pmin": "minimum",
    "pmax": "maximum",
    "shift": "lag",
}


def call(site: Site, node: syntax.Call) -> Value:
    name = node.function.text
    if name in BUILTINS:
        return BUILTINS[name].lower(site, node, bind(node, BUILTINS[name].parameters))
    function = FUNCTIONS.get(name)
    if function is None or function.meaning is None:
        raise _not_a_function(node)
    if function.kind != "elementwise":
        return reductions.over_dim(site, node, bind(node, form("x", "dim?")))
    written = list(bind(node, _OPERANDS[function.arity]).values())
    if name == "where":
        return operators.where(site, node, written)
    return operators.elementwise(site, name, site.numbers(written), node, written)


def _not_a_function(node: syntax.Call) -> SpecError:
    name, span = node.function.text, node.function.span
    if name in _ONLY_IN:
        return SpecError(f"`{name}` cannot stand here", span, f"it belongs in {_ONLY_IN[name]}")
    if name in catalog.distributions() or name in EXPANDED:
        help = "give it a name of its own under `priors`, and use that name here"
        return SpecError(f"`{name}` is a distribution, but a value is needed here", span, help)
    if name in _ELSEWHERE:
        return SpecError(f"there is no function `{name}`", span, f"did you mean `{_ELSEWHERE[name]}`?")
    known = [*(each.name for each in FUNCTIONS.values() if each.meaning), *BUILTINS]
    help = "the manual lists the functions; a look-up takes square brackets, as in `a[group]`"
    return unknown("there is no function", name, span, known, help)
