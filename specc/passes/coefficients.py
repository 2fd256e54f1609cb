"""Several priors as one vector of coefficients."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from specc import catalog
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, shape_of, size_of
from specc.ir.model import Prior
from specc.ir.nodes import Expr, Named
from specc.passes.linear import ONE, linear_form


@dataclass(frozen=True)
class Scaled:
    """Priors whose elements have the known `means`, and a `sigma` of one `scale` times the known `sds`."""

    priors: list[Prior]
    scale: Expr
    means: np.ndarray
    sds: np.ndarray

    @classmethod
    def largest(cls, priors: Iterable[Prior]) -> Scaled:
        """Those with the commonest scale. It is 1 for all fixed priors."""
        groups: dict[Expr, dict[Prior, np.ndarray]] = {}
        for prior in priors:
            if catalog.entry_of(prior.dist).location_scale and prior.dist.args["mu"].is_data:
                (scale, known), *others = linear_form(prior.dist.args["sigma"]).items()
                if not others and not (scale or ONE).dims and (_elements(known, prior) > 0).all():
                    groups.setdefault(scale or ONE, {})[prior] = _elements(known, prior)
        scale = max(groups, key=lambda each: total_size(groups[each]), default=ONE)
        sds = groups.get(scale, {})
        means = [_elements(prior.dist.args["mu"], prior) for prior in sds]
        return cls(
            list(sds), scale, *(np.concatenate([np.empty(0), *each]) for each in (means, sds.values()))
        )

    def values(self, standard: Expr, stem: str) -> dict[str, Expr]:
        """Each prior, from the vector `(value - means) / sds`."""
        mean = build.data(f"{stem}_prior_mean", standard.dims, self.means)
        sd = build.data(f"{stem}_prior_sd", standard.dims, self.sds)
        return split_vector(Named(mean + sd * standard, f"{stem}_coefficients"), self.priors)


def total_size(priors: Iterable[Prior]) -> int:
    return sum(size_of(prior.dims) for prior in priors)


def join_vector(priors: Sequence[Prior], dim: Dim) -> Expr:
    parts: list[tuple[Expr, Dim | None]] = []
    for prior in priors:
        own = Dim.counted(f"{prior.name}_element", size_of(prior.dims))
        parts.append(
            (build.flatten(prior.param, prior.dims, own), own) if prior.dims else (prior.param, None)
        )
    return build.concat(parts, dim)


def split_vector(vector: Expr, priors: list[Prior]) -> dict[str, Expr]:
    """Each prior's part. Where several have dims, their places are data, to keep sizes out of the code."""
    (dim,), values, start = vector.dims, {}, 0
    has_several = sum(bool(prior.dims) for prior in priors) > 1
    for prior in priors:
        stop = start + size_of(prior.dims)
        if prior.dims and has_several:
            at = np.arange(start, stop).reshape(shape_of(prior.dims))
            values[prior.name] = build.take(
                vector, {dim: build.positions(f"{prior.name}_at", prior.dims, at)}
            )
        else:
            values[prior.name] = build.unflatten(vector, dim, prior.dims, start)
        start = stop
    return values


def _elements(node: Expr, prior: Prior) -> np.ndarray:
    return constant(build.spread(node, prior.dims)).ravel()
