"""A model's priors as one flat, unconstrained vector: the space in which samplers move."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from specc import catalog
from specc.catalog.formulas import exp, inv_logit, log, softplus
from specc.evaluate.density import Overrides, density_terms, evaluate_all
from specc.ir.build import spread, total
from specc.ir.dims import shape_of, size_of
from specc.ir.model import Model
from specc.ir.nodes import Expr, Number, Param
from specc.ir.traverse import Rewriter
from specc.storage import allocate, pieces


def bounded(free: Expr, lower: Expr | None, upper: Expr | None) -> tuple[Expr, Expr]:
    """A value within the bounds, and the log Jacobian of each element. PyMC and Pyro use the same maps."""
    if lower is not None and upper is not None:
        width = upper - lower
        return lower + width * inv_logit(free), log(width) - softplus(free) - softplus(-free)
    if lower is not None:
        return lower + exp(free), free
    if upper is not None:
        return upper - exp(free), free
    return free, Number(0.0)


def _standard_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    values = allocate(shape)
    for piece in pieces(values):
        rng.standard_normal(out=values[piece])
    return values


@dataclass(frozen=True, eq=False)
class FlatSpace:
    """The priors in order, each in row-major order. The model's joint supports must have been rewritten away.

    Points have the shape (draws, size).
    """

    model: Model

    @cached_property
    def slices(self) -> dict[str, slice]:
        stops = np.cumsum([size_of(prior.dims) for prior in self.model.priors], dtype=int).tolist()
        starts = [0, *stops]
        return {
            prior.name: slice(*ends) for prior, *ends in zip(self.model.priors, starts, stops, strict=False)
        }

    @property
    def size(self) -> int:
        return sum(size_of(prior.dims) for prior in self.model.priors)

    def evaluate(
        self,
        roots: list[Expr],
        points: np.ndarray,
        tuning: Overrides | None = None,
        rng: np.random.Generator | None = None,
    ) -> list[np.ndarray]:
        """Expressions of the model at each point, with the values in `tuning` for its tunable constants.

        `rng` draws the innovations. Without it they are zero, which gives conditional means.
        """
        rewrite, _ = self._unbounded
        values = self._split(points)
        for prior in self.model.innovations:
            shape = (len(points), *shape_of(prior.dims))
            values[prior.name] = np.broadcast_to(0.0, shape) if rng is None else _standard_normal(rng, shape)
        return evaluate_all([rewrite(root) for root in roots], values, tuning)

    def variables(
        self,
        names: list[str],
        points: np.ndarray,
        tuning: Overrides | None = None,
        rng: np.random.Generator | None = None,
    ) -> dict[str, np.ndarray]:
        """Priors and deterministics at each point."""
        nodes = self.model.variables()
        found = self.evaluate([nodes[name] for name in names], points, tuning, rng)
        return dict(zip(names, found, strict=True))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """The log density of each point, Jacobians included: what a backend's kernel computes."""
        rewrite, jacobians = self._unbounded
        terms = [rewrite(term) for _, term in density_terms(self.model)] + jacobians
        return np.sum(evaluate_all([total(term, term.dims) for term in terms], self._split(points)), axis=0)

    def _split(self, points: np.ndarray) -> dict[str, np.ndarray]:
        return {
            prior.name: points[:, self.slices[prior.name]].reshape(len(points), *shape_of(prior.dims))
            for prior in self.model.priors
        }

    @cached_property
    def _unbounded(self) -> tuple[Rewriter, list[Expr]]:
        """A rewriter after which each `Param` stands for its unbounded value, and the Jacobians."""
        values: dict[str, Expr] = {prior.name: prior.param for prior in self.model.innovations}
        rewrite = Rewriter(lambda node: values[node.name] if isinstance(node, Param) else node)
        jacobians = []
        for prior in self.model.priors:
            support = catalog.support(prior.dist)
            assert support.joint is None, prior.name
            lower, upper = (None if end is None else rewrite(end) for end in (support.lower, support.upper))
            value, jacobian = bounded(Param(prior.name, prior.dims), lower, upper)
            values[prior.name] = spread(value, prior.dims)
            jacobians.append(total(jacobian, prior.dims))
        return rewrite, jacobians
