"""Series, in which each element depends on the one before it."""

from __future__ import annotations

import numpy as np

from specc.catalog import lookup
from specc.catalog.calls import Argument, Call, Variable
from specc.catalog.domains import CORRELATION
from specc.catalog.entry import Parameter, Sampler, own_dim
from specc.catalog.formulas import log_normal, sqrt
from specc.catalog.real import SIGMA
from specc.catalog.vectors import Joint, neighbours
from specc.catalog.wrapper import call_of, draw_from, draws_of
from specc.errors import SpecError
from specc.ir.build import total
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number


class Series(Joint):
    """x[t] is Normal(rho x[t - 1], sigma). A random walk has rho = 1; AR starts in its steady state."""

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        steps = neighbours(own_dim(dist))
        earlier, later = steps.pair(x)
        moves = log_normal(later, steps.later(_rho(dist)) * earlier, steps.later(dist.args["sigma"]))
        return lookup.log_density_anywhere(first_of(dist), steps.first(x)) + total(moves, (steps.steps,))

    def mean(self, dist: Dist) -> Expr | None:
        return lookup.entry_of(first_of(dist)).mean(first_of(dist))

    def is_normalised(self, dist: Dist) -> bool:
        return lookup.entry_of(first_of(dist)).is_normalised(first_of(dist))

    def objection(self, dist: Dist) -> str | None:
        first = first_of(dist)
        support = lookup.support(first)
        if support.discrete or support.atom or lookup.entry_of(first).joint_dims(first):
            return f"`first` must be a continuous distribution of one number, which `{first.family}` is not"
        return None

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        dim, batch, first = own_dim(dist), variable.over(variable.dims[:-1]), first_of(dist)
        varies = any(dim in arg.dims for arg in dist.args.values())
        if variable.backend != "pymc" or varies or dim.size == 1 or lookup.support(first).bounds:
            return None
        if first.parts or (start := call_of(first, batch)) is None:
            return None
        args: dict[str, Argument] = {"sigma": batch.array(dist.args["sigma"]), "first": start}
        if "rho" not in dist.args:
            return Call("pm.GaussianRandomWalk(sigma={sigma}, init_dist={first})", args)
        args["rho"] = batch.array(dist.args["rho"])
        return Call("pm.AR(rho=pt.shape_padright({rho}), sigma={sigma}, init_dist={first})", args)

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        first = draws_of(first_of(dist), variable.over(variable.dims[:-1]))
        args = variable.arrays({"rho": _rho(dist), "sigma": dist.args["sigma"]})
        return Call(
            "draw_series({first}, {rho}, {sigma}, {size})", {"first": first, **args, "size": variable.dims}
        )

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return self.extend(dist, dims, np.array(False), np.array(0.0), sampler)

    def extend(
        self, dist: Dist, dims: Dims, known_mask: np.ndarray, known_values: np.ndarray, sampler: Sampler
    ) -> np.ndarray:
        """Draws each unknown element given the one before it and all known ones after it."""
        known = np.broadcast_to(known_mask, sampler.shape(dims)[1:])
        x = np.where(known, np.broadcast_to(known_values, sampler.shape(dims)), 0.0)
        rho, variance = sampler.full(_rho(dist), dims), sampler.full(dist.args["sigma"], dims) ** 2
        precision, information = _backward_filter(x, known, rho, variance)
        noise = sampler.rng.standard_normal(x.shape)
        is_new = ~known.any(axis=-1)
        # A walk that reaches back before its known part owes nothing to `first`, which has been used already.
        start = precision[..., 0] + (1 - rho[..., 0] ** 2) / variance[..., 0]
        with np.errstate(all="ignore"):
            x[..., 0] = np.where(
                known[..., 0], x[..., 0], information[..., 0] / start + noise[..., 0] / np.sqrt(start)
            )
        if is_new.any():
            x[..., 0] = np.where(is_new, _draw_first(dist, dims[:-1], sampler), x[..., 0])
        for t in np.flatnonzero(~known.reshape(-1, known.shape[-1])[:, 1:].all(axis=0)) + 1:
            total_precision = precision[..., t] + 1 / variance[..., t]
            centre = (information[..., t] + rho[..., t] * x[..., t - 1] / variance[..., t]) / total_precision
            x[..., t] = np.where(known[..., t], x[..., t], centre + noise[..., t] / np.sqrt(total_precision))
        return x


def _rho(dist: Dist) -> Expr:
    return dist.args.get("rho", Number(1.0))


def first_of(dist: Dist) -> Dist:
    steps = neighbours(own_dim(dist))
    if "rho" not in dist.args:
        return dist.parts[0].map(steps.first) if dist.parts else Dist("Flat")
    rho, sigma = steps.first(dist.args["rho"]), steps.first(dist.args["sigma"])
    return Dist("Normal", {"mu": Number(0.0), "sigma": sigma / sqrt(1 - rho**2)})


def _draw_first(dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
    first = first_of(dist)
    if not lookup.entry_of(first).can_draw(first):
        raise SpecError(
            f"a new `{dist.family}` cannot be drawn, because its first element is `{first.family}`",
            dist.span,
            help="give it a proper start, such as first=Normal(0, 1)",
        )
    return draw_from(first, dims, sampler)


def _backward_filter(
    x: np.ndarray, known: np.ndarray, rho: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The later known elements' likelihood for each x, as exp(information x - precision x² / 2)."""
    precision, information = np.zeros(x.shape), np.zeros(x.shape)
    last_known = np.nonzero(known)[-1].max(initial=0)
    for t in range(last_known, 0, -1):
        damping = 1 + variance[..., t] * precision[..., t]
        is_known = known[..., t]
        precision[..., t - 1] = rho[..., t] ** 2 * np.where(
            is_known, 1 / variance[..., t], precision[..., t] / damping
        )
        information[..., t - 1] = rho[..., t] * np.where(
            is_known, x[..., t] / variance[..., t], information[..., t] / damping
        )
    return precision, information


# Lowering folds the length of each step into `rho` and `sigma`.
_GAPS = Parameter("gaps", takes="label", by_name=True, optional=True)

ENTRIES = (
    Series(
        name="RandomWalk",
        meaning="each step is `Normal(0, sigma)`; the first element follows `first`, by default `Flat()`",
        parameters=(SIGMA, Parameter("first", takes="distribution", optional=True), _GAPS),
    ),
    Series(
        name="AR",
        meaning="each element is `Normal(rho * previous, sigma)`; the first has the stationary distribution",
        parameters=(Parameter("rho", CORRELATION), SIGMA, _GAPS),
    ),
)
