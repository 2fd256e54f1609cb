"""The intrinsic conditional autoregression over a map of areas."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from specc.catalog.calls import Argument, Variable
from specc.catalog.domains import POSITIVE, Support
from specc.catalog.entry import Parameter, Sampler, own_dim
from specc.catalog.formulas import LOG_SQRT_2PI, log, named
from specc.catalog.vectors import Joint, sigma_of
from specc.ir.build import data, take, total, unnamed
from specc.ir.dims import Dims
from specc.ir.model import Dist
from specc.ir.nodes import Data, Expr, Number


def sparse_factors(precision: Any) -> Any:
    """SuperLU's factors of a positive definite matrix. Without pivoting they stay sparse."""
    from scipy.sparse.linalg import splu

    return splu(precision.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


class Graph:
    """The areas and edges of an ICAR prior, as sparse matrices."""

    def __init__(self, size: int, first: np.ndarray, second: np.ndarray) -> None:
        from scipy import sparse

        areas = sparse.eye_array(size, format="csr")
        self.differences = areas[first] - areas[second]
        self.laplacian = (self.differences.T @ self.differences).tocsc()
        _, self.parts = sparse.csgraph.connected_components(self.laplacian, directed=False)
        _, anchors, self.sizes = np.unique(self.parts, return_index=True, return_counts=True)
        self.is_lone = self.sizes[self.parts] == 1
        # Without one area of each part, the Laplacian can be inverted.
        self.free = np.delete(np.arange(len(self.parts)), anchors)

    @classmethod
    def of(cls, dist: Dist) -> Graph:
        first, second = (unnamed(dist.args[name]) for name in ("node1", "node2"))
        assert isinstance(first, Data) and isinstance(second, Data)
        return cls(own_dim(dist).size, first.values, second.values)

    @cached_property
    def factors(self) -> Any:
        return sparse_factors(self.laplacian[self.free][:, self.free])

    def groups(self) -> np.ndarray:
        return np.where(self.is_lone, -1, np.cumsum(self.sizes > 1)[self.parts] - 1)

    def log_pseudo_determinant(self) -> float:
        """By the matrix tree theorem, each part gives its size times the determinant without one area."""
        pivots = self.factors.U.diagonal() if len(self.free) else np.ones(0)
        return float(np.log(np.abs(pivots)).sum() + np.log(self.sizes).sum())

    def variances(self, areas: np.ndarray) -> np.ndarray:
        """Of those areas, none of them lone, with sigma = 1."""
        contrasts = (self.parts[self.free, None] == self.parts[areas]) / -self.sizes[self.parts[areas]]
        contrasts += self.free[:, None] == areas
        return (contrasts * self.factors.solve(contrasts)).sum(axis=0)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws with sigma = 1, as (areas, count)."""
        x = np.zeros((len(self.parts), count))
        if len(self.free):
            noise = self.differences.T @ rng.standard_normal((self.differences.shape[0], count))
            x[self.free] = self.factors.solve(noise[self.free])
        sums = np.zeros((len(self.sizes), count))
        np.add.at(sums, self.parts, x)
        x -= (sums / self.sizes[:, None])[self.parts]
        x[self.is_lone] = rng.standard_normal((self.is_lone.sum(), count))
        return x


class ICAR(Joint):
    def support(self, dist: Dist) -> Support:
        return Support(joint="zero_sum", groups=Graph.of(dist).groups())

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        dim, graph, sigma = own_dim(dist), Graph.of(dist), sigma_of(dist)
        first, second = dist.args["node1"], dist.args["node2"]
        squares = total(named("difference", take(x, {dim: first}) - take(x, {dim: second})) ** 2, first.dims)
        if graph.is_lone.any():
            squares += total(data("is_lone", (dim,), graph.is_lone) * x**2, (dim,))
        rank = data("rank", (), len(graph.free) + graph.is_lone.sum())
        constant = data("log_pseudo_determinant", (), graph.log_pseudo_determinant()) / 2
        return -0.5 * squares / sigma**2 - rank * (log(sigma) + LOG_SQRT_2PI) + constant

    def arguments(self, dist: Dist, variable: Variable) -> dict[str, Argument]:
        return super().arguments(dist, variable) | {"sigma": variable.array(sigma_of(dist))}

    def mean(self, dist: Dist) -> Expr:
        return Number(0.0)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        shape = sampler.shape(dims)
        standard = Graph.of(dist).draw(sampler.rng, int(np.prod(shape[:-1])))
        return sampler.values(sigma_of(dist), dims) * standard.T.reshape(shape)


ENTRIES = (
    ICAR(
        name="ICAR",
        meaning=(
            "the columns `node1` and `node2` list neighbours, whose differences have the scale `sigma` "
            "(default 1). Each connected part sums to zero; a lone area is `Normal(0, sigma)`"
        ),
        parameters=(
            Parameter("node1", takes="label"),
            Parameter("node2", takes="label"),
            Parameter("sigma", POSITIVE, optional=True),
        ),
        draw_helper="draw_icar({node1}, {node2}, {sigma}, {size})",
    ),
)
