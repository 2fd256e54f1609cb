"""Distributions of vectors and of correlation matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from specc.catalog.calls import Call, Variable
from specc.catalog.categories import sums_to_one
from specc.catalog.covariance import looked_up, root_of, scale_and_known, whitened
from specc.catalog.domains import POSITIVE, Condition, Support
from specc.catalog.entry import Entry, Parameter, Sampler, own_dim
from specc.catalog.formulas import (
    LOG_PI,
    LOG_SQRT_2PI,
    absolute,
    lgamma,
    log,
    log1p,
    log_rising,
    named,
    sqrt,
)
from specc.catalog.real import NU, SIGMA
from specc.catalog.vectors import Joint, indices, sigma_of
from specc.ir.build import (
    cholesky,
    count,
    diagonal,
    identity,
    positions,
    rename,
    solve_lower,
    spread,
    take,
    total,
)
from specc.ir.dims import Dim, Dims
from specc.ir.model import Dist
from specc.ir.nodes import Expr, Number, Slice, Solve, is_exactly

_PYMC_BY_ROOT = "pm.MvNormal(mu={mu}, chol={root})"
_PYRO_BY_ROOT = "dist.MultivariateNormal({mu}, scale_tril={root})"


def _matrix(dist: Dist) -> Expr:
    return dist.args["cov" if "cov" in dist.args else "corr"]


def _sigma_and_matrix(dist: Dist) -> tuple[Expr, Expr]:
    """The covariance is sigma_i sigma_j matrix_ij. A scale is taken out of a known matrix."""
    if scaled := scale_and_known(_matrix(dist), own_dim(dist)):
        return sigma_of(dist) * sqrt(scaled[0]), scaled[1]
    return sigma_of(dist), _matrix(dist)


def drawn_from(dist: Dist) -> list[Expr]:
    """What drawing evaluates. A known covariance and its scale are never multiplied out."""
    if dist.family not in ("MvNormal", "MvStudentT") or "cov" not in dist.args:
        return list(dist.expressions())
    return [*_sigma_and_matrix(dist), *(arg for name, arg in dist.args.items() if name != "cov")]


def _is_plain(dist: Dist) -> bool:
    """Whether there is one matrix, which has to be factorised as it stands."""
    return len(_matrix(dist).dims) == 2 and scale_and_known(_matrix(dist), own_dim(dist)) is None


def _transposed(matrix: Expr, dim: Dim) -> Expr:
    spare = Dim(dim.name, dim.labels)
    return Slice(Slice(Slice(matrix, dim, spare), dim.twin, dim), spare, dim.twin)


class Elliptical(Joint):
    """Normal, or Student t where it has `nu`."""

    def suited_to(self, dist: Dist) -> Entry:
        if self.pymc is None or _is_plain(dist):
            return self
        return replace(self, pymc=None, pymc_export=_PYMC_BY_ROOT, pyro_export=_PYRO_BY_ROOT)

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        dim, (sigma, matrix) = own_dim(dist), _sigma_and_matrix(dist)
        root, residual = root_of(matrix, dim), (x - dist.args["mu"]) / sigma
        white = solve_lower(root, residual, dim) if _is_plain(dist) else whitened(matrix, residual, dim)
        distance = total(named("white", white) ** 2, (dim,))
        log_volume = total(log(diagonal(root, dim)), (dim,))
        if not is_exactly(sigma, 1):
            log_volume += total(log(sigma), (dim,))
        return self._log_density(dist, distance, named("log_volume", log_volume), count(dim))

    def log_marginal(self, dist: Dist, x: Expr, patterns: Expr, pattern: Expr) -> Expr:
        """Of the cells that each row's pattern marks, with one factorisation for each pattern.

        The other cells get the rows and columns of the identity matrix, and a residual of 0.
        """
        dim, (sigma, matrix) = own_dim(dist), _sigma_and_matrix(dist)
        of_row = partial(take, where={patterns.dims[0]: pattern})
        if set(pattern.dims) & set(matrix.dims):  # Each row has a matrix of its own anyway.
            patterns = of_row(patterns)
        kept = patterns * rename(patterns, dim, dim.twin)
        root = named("pattern_root", cholesky(kept * matrix + (1 - patterns) * identity(dim), dim))
        inverse = named("pattern_whitener", Solve((root, spread(identity(dim), root.dims))))
        residual = named("residual", of_row(patterns) * (x - dist.args["mu"]) / sigma)
        white = named("white", total(of_row(inverse) * rename(residual, dim, dim.twin), (dim.twin,)))
        log_volume = of_row(total(log(diagonal(root, dim)), (dim,)))
        if not is_exactly(sigma, 1):
            log_volume += total(of_row(patterns) * log(sigma), (dim,))
        size = of_row(total(patterns, (dim,)))
        return self._log_density(dist, total(white**2, (dim,)), named("log_volume", log_volume), size)

    def _log_density(self, dist: Dist, distance: Expr, log_volume: Expr, size: Expr) -> Expr:
        if "nu" not in dist.args:
            return -0.5 * distance - log_volume - size * LOG_SQRT_2PI
        nu = dist.args["nu"]
        constant = named("log_constant", log_rising(nu / 2, size / 2) - size / 2 * (log(nu) + LOG_PI))
        return constant - log_volume - (nu + size) / 2 * log1p(distance / nu)

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        call, dim = super().call(dist, variable), own_dim(dist)
        assert call is not None
        sigma, matrix = _sigma_and_matrix(dist)
        root = variable.array(sigma * root_of(matrix, dim), (*variable.dims, dim.twin))
        return Call(call.spelling, {**call.args, "root": root})

    def mean(self, dist: Dist) -> Expr:
        return dist.args["mu"]

    def conditions(self, dist: Dist) -> Iterator[Condition]:
        dim, name = own_dim(dist), "cov" if "cov" in dist.args else "corr"
        matrix = dist.args[name]
        if name == "cov" and (scaled := scale_and_known(matrix, dim)):
            scale, matrix = scaled
            yield Condition(scale > 0, "`cov` must be positive definite", scale)
        matrix = looked_up(matrix, dim)[0]
        middle = diagonal(matrix, dim)
        gap = absolute(matrix - _transposed(matrix, dim))
        yield Condition(
            gap <= 1e-8 * (absolute(matrix) + absolute(middle)), f"`{name}` must be symmetric", matrix
        )
        yield Condition(
            diagonal(cholesky(matrix, dim), dim) > 0, f"`{name}` must be positive definite", middle
        )
        if name == "corr":
            yield Condition(absolute(middle - 1) < 1e-8, "`corr` must have 1 on its diagonal", middle)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return self.extend(dist, dims, np.array(False), np.array(0.0), sampler)

    def extend(
        self, dist: Dist, dims: Dims, known_mask: np.ndarray, known_values: np.ndarray, sampler: Sampler
    ) -> np.ndarray:
        dim, shape = own_dim(dist), sampler.shape(dims)
        mu, sigma = sampler.values(dist.args["mu"], dims), sampler.values(_sigma_and_matrix(dist)[0], dims)
        standard = (
            np.broadcast_to((known_values - mu) / sigma, shape).reshape(sampler.count, -1, dim.size).copy()
        )
        masks = np.broadcast_to(known_mask, shape[1:]).reshape(-1, dim.size)
        nu = (
            sampler.full(dist.args["nu"], dims[:-1]).reshape(sampler.count, -1) if "nu" in dist.args else None
        )
        for known in np.unique(masks, axis=0) if masks.any() else masks[:1]:
            rows = (masks == known).all(axis=1)
            if not known.all():
                own_nu = None if nu is None else nu[:, rows]
                lower = _known_first(dist, dims, rows, known, sampler)
                standard[:, rows] = _complete(lower, standard[:, rows], known, own_nu, sampler.rng)
        return np.where(known_mask, known_values, mu + sigma * standard.reshape(shape))


def _known_first(dist: Dist, dims: Dims, rows: np.ndarray, known: np.ndarray, sampler: Sampler) -> np.ndarray:
    """The Cholesky factor with the known elements first: for all vectors, or one for each of `rows`."""
    dim, matrix = own_dim(dist), _sigma_and_matrix(dist)[1]
    order = np.argsort(~known, kind="stable")
    ordered = Dim(dim.name, dim.labels[order])
    at = {dim: positions("order", (ordered,), order), dim.twin: positions("order", (ordered.twin,), order)}
    source, pick = looked_up(matrix, dim)
    root = pick(cholesky(take(source, at), ordered))
    if len(root.dims) == 2:
        return sampler.values(root, root.dims)
    each = sampler.full(root, (*dims[:-1], ordered, ordered.twin))
    return each.reshape(sampler.count, -1, dim.size, dim.size)[:, rows]


def _complete(
    lower: np.ndarray, vectors: np.ndarray, known: np.ndarray, nu: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """With the known elements first, the Cholesky factor draws the others given them."""
    seen, white = int(known.sum()), rng.standard_normal(vectors.shape)

    def apply(operation: Callable[..., np.ndarray], matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
        """To all the vectors that share a matrix at once."""
        columns = right.reshape(*matrices.shape[:-2], -1, right.shape[-1]).mT
        return operation(matrices, columns).mT.reshape(*right.shape[:-1], -1)

    if seen:
        white[..., :seen] = apply(np.linalg.solve, lower[..., :seen, :seen], vectors[..., known])
    if nu is not None:
        variance = (nu + (white[..., :seen] ** 2).sum(axis=-1)) / rng.chisquare(nu + seen)
        white[..., seen:] *= np.sqrt(variance)[..., None]
    vectors[..., ~known] = apply(np.matmul, lower[..., seen:, :], white)
    return vectors


class Dirichlet(Joint):
    def support(self, dist: Dist) -> Support:
        return Support(Number(0.0), Number(1.0), joint="simplex")

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        a, dims = dist.args["a"], (own_dim(dist),)
        return total((a - 1) * log(x), dims) + lgamma(total(a, dims)) - total(lgamma(a), dims)

    def mean(self, dist: Dist) -> Expr:
        return dist.args["a"] / total(dist.args["a"], (own_dim(dist),))

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        yield Condition(x > 0, "it must be above 0", x)
        yield sums_to_one("it", x, own_dim(dist))

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        # Gamma draws as logarithms, since with a small `a` they would all underflow.
        a = sampler.full(dist.args["a"], dims)
        logs = np.log(sampler.rng.standard_gamma(a + 1)) - sampler.rng.standard_exponential(a.shape) / a
        shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return np.maximum(shares / shares.sum(axis=-1, keepdims=True), np.finfo(float).tiny)


class ZeroSumNormal(Joint):
    def support(self, dist: Dist) -> Support:
        return Support(joint="zero_sum")

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        sigma, dim = dist.args["sigma"], own_dim(dist)
        return -0.5 * total(x**2, (dim,)) / sigma**2 - (count(dim) - 1) * (log(sigma) + LOG_SQRT_2PI)

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        call = super().call(dist, variable)
        return call and Call(call.spelling, variable.arrays(dist.args))  # `sigma` needs the last axis

    def mean(self, dist: Dist) -> Expr:
        return Number(0.0)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        white = sampler.rng.standard_normal(sampler.shape(dims))
        return sampler.values(dist.args["sigma"], dims) * (white - white.mean(axis=-1, keepdims=True))


def lkj_log_normaliser(eta: Expr, dim: Dim) -> Expr:
    """The log integral of det(R) ** (eta - 1) over the correlation matrices of `dim`."""
    half = indices(dim) / 2
    return total(half * LOG_PI + lgamma(eta + half) - lgamma(eta + (count(dim) - 1) / 2), (dim,))


class LKJ(Joint):
    def support(self, dist: Dist) -> Support:
        return Support(Number(-1.0), Number(1.0), joint="correlation")

    def joint_dims(self, dist: Dist) -> Dims:
        return own_dim(dist), own_dim(dist).twin

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        eta, dim = dist.args["eta"], own_dim(dist)
        log_determinant = 2 * total(log(diagonal(cholesky(x, dim), dim)), (dim,))
        return (eta - 1) * log_determinant - lkj_log_normaliser(eta, dim)

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        # `pm.LKJCorr` is a vector in PyMC 5 and a Cholesky factor in PyMC 6, so no one line suits both.
        call = super().call(dist, variable)
        return call and Call(call.spelling, {**call.args, "size": (own_dim(dist),)})

    def mean(self, dist: Dist) -> Expr:
        return identity(own_dim(dist))

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        """The correlations of a Wishart matrix with 2 eta + size - 1 degrees of freedom."""
        at = np.arange(own_dim(dist).size)
        root = np.tril(sampler.rng.standard_normal(sampler.shape(dims)), -1)
        freedom = 2 * sampler.full(dist.args["eta"], dims[:-1]) + at[::-1]
        root[..., at, at] = np.sqrt(sampler.rng.chisquare(freedom))
        root /= np.linalg.norm(root, axis=-1, keepdims=True)
        matrices = root @ root.swapaxes(-1, -2)
        matrices[..., at, at] = 1
        return matrices


MU = Parameter("mu", takes="vector")
COV = (MU, Parameter("cov", takes="matrix"))
SIGMA_AND_CORR = (
    MU,
    Parameter("sigma", POSITIVE, "vector", by_name=True),
    Parameter("corr", takes="matrix", by_name=True),
)

ENTRIES = (
    Elliptical(
        name="MvNormal",
        meaning="mean `mu`, covariance matrix `cov`",
        parameters=COV,
        pymc="pm.MvNormal(mu={mu}, cov={cov})",
        # Its log density holds the size as a plain number, which a kernel for any size cannot.
        pyro_export="dist.MultivariateNormal({mu}, covariance_matrix={cov})",
    ),
    Elliptical(
        name="MvNormal",
        meaning="standard deviations `sigma`, correlation matrix `corr`",
        parameters=SIGMA_AND_CORR,
        pymc_export=_PYMC_BY_ROOT,
        pyro_export=_PYRO_BY_ROOT,
    ),
    Elliptical(
        name="MvStudentT",
        meaning="`nu` degrees of freedom; `cov` is the scale matrix, so the covariance is cov nu / (nu - 2)",
        parameters=(NU, *COV),
        pymc_export="pm.MvStudentT(nu={nu}, mu={mu}, chol={root})",
        pyro_export="dist.MultivariateStudentT({nu}, {mu}, {root})",
    ),
    Elliptical(
        name="MvStudentT",
        meaning="scales `sigma`, correlation matrix `corr`",
        parameters=(NU, *SIGMA_AND_CORR),
        pymc_export="pm.MvStudentT(nu={nu}, mu={mu}, chol={root})",
        pyro_export="dist.MultivariateStudentT({nu}, {mu}, {root})",
    ),
    Dirichlet(
        name="Dirichlet",
        meaning="shares that sum to 1, with mean a / sum(a)",
        parameters=(Parameter("a", POSITIVE, "vector"),),
        pymc="pm.Dirichlet(a={a})",
        pyro="dist.Dirichlet({a})",
    ),
    ZeroSumNormal(
        name="ZeroSumNormal",
        meaning="independent `Normal(0, sigma)` values, less their mean",
        parameters=(SIGMA,),
        pymc_export="pm.ZeroSumNormal(sigma={sigma})",
        draw_helper="draw_zero_sum_normal({sigma}, {size})",
    ),
    LKJ(
        name="LKJ",
        meaning="a correlation matrix, with density in proportion to det(R) ^ (eta - 1)",
        parameters=(Parameter("eta", POSITIVE),),
        pyro_export="LKJ(*{size}, {eta})",
        draw_helper="draw_lkj({eta}, {size})",
    ),
)
