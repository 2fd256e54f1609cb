"""A fit as ArviZ's groups, under names that netCDF and xarray can hold.

A character that netCDF forbids, and `%` itself, is written as in a URL: `a/b` is `a%2Fb`. Where a name is
taken, a variable gets the suffix `%var` and a dim `%dim`; `chain` and `draw` choose first, then variables.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import unquote

import numpy as np

from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import labels_at
from specc.evaluate.expressions import Evaluator
from specc.ir.dims import Dims, union
from specc.ir.model import Likelihood
from specc.storage import is_mapped

if TYPE_CHECKING:
    import xarray

ATTRIBUTES = {"inference_library": "specc"}
VARIABLE_SUFFIX, DIM_SUFFIX = "%var", "%dim"
_FORBIDDEN = re.compile(r"[%/\x00-\x1f\x7f]|\A[^\w\x80-\U0010ffff]| \Z")

Spelling = Callable[[str], str]


@dataclass(frozen=True, eq=False)
class Group:
    """The arguments of an `xarray.Dataset`."""

    variables: Mapping[str, tuple[tuple[str, ...], np.ndarray]]
    coords: Mapping[str, np.ndarray]

    def to_xarray(self) -> xarray.Dataset:
        """A copy, so that a user's changes never reach the fit. An array in a file is read-only instead."""
        import xarray

        variables = {
            name: (dims, np.broadcast_to(values, values.shape) if is_mapped(values) else values.copy())
            for name, (dims, values) in self.variables.items()
        }
        coords = {name: labels.copy() for name, labels in self.coords.items()}
        return xarray.Dataset(variables, coords, dict(ATTRIBUTES))


def escape(name: str) -> str:
    return _FORBIDDEN.sub(lambda match: f"%{ord(match[0]):02X}", name)


def as_typed(name: str) -> str:
    """The user's spelling of a variable or dim in a netCDF file."""
    return unquote(re.sub(f"({VARIABLE_SUFFIX}|{DIM_SUFFIX})+$", "", name))


def groups_of(fitted: Fitted) -> dict[str, Group]:
    stats = {name: ((), values) for name, values in fitted.result.sample_stats.items()}
    observed = {each.name: (each.dims, _observed(fitted, each)) for each in fitted.model.likelihoods}
    posterior = {name: (node.dims, fitted.posterior[name]) for name, node in fitted.stored.items()}
    groups = {
        "posterior": group(posterior, fitted.shape),
        "sample_stats": group(stats, fitted.shape),
        "observed_data": group(observed),
    }
    return {name: each for name, each in groups.items() if each.variables}


def group(
    arrays: Mapping[str, tuple[Dims, np.ndarray]], shape: tuple[int, ...] = (), spell: Spelling = escape
) -> Group:
    """Arrays over their dims, after a chain and a draw axis if `shape` gives those sizes."""
    coords = {name: np.arange(size) for name, size in zip(("chain", "draw"), shape, strict=False)}
    leading, taken = tuple(coords), {"chain", "draw"}

    def claim(name: str, suffix: str) -> str:
        name = spell(name)
        while name in taken:
            name += suffix
        taken.add(name)
        return name

    names = {name: claim(name, VARIABLE_SUFFIX) for name in arrays}
    axes = {dim: claim(dim.name, DIM_SUFFIX) for dim in union(dims for dims, _ in arrays.values())}
    variables = {
        names[name]: ((*leading, *(axes[dim] for dim in dims)), values)
        for name, (dims, values) in arrays.items()
    }
    return Group(variables, coords | {name: dim.labels for dim, name in axes.items()})


def _observed(fitted: Fitted, likelihood: Likelihood) -> np.ndarray:
    """The outcome in the user's labels; empty in the rows that were left out or imputed."""
    first_draw = {name: values[:1] for name, values in fitted.draws.items()}
    values = Evaluator(first_draw)(likelihood.value)[0]
    seen = np.zeros(len(values), dtype=bool)
    seen[slice(None) if likelihood.rows is None else likelihood.rows] = True
    if likelihood.name in fitted.lowered.imputed:
        seen[fitted.lowered.imputed[likelihood.name].rows] = False
    known = values[seen]
    if likelihood.categories is not None:
        known = labels_at(likelihood.categories, known)
    if seen.all():
        return known
    is_text = known.dtype == object
    shown = np.full(values.shape, "" if is_text else np.nan, dtype=object if is_text else float)
    shown[seen] = known
    return shown
