"""How each family of priors is written in standard variables, for `noncentre`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from specc import catalog
from specc.catalog.areas import Graph
from specc.catalog.covariance import looked_up, root_of, scale_and_known
from specc.catalog.formulas import exp, log, sqrt
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, size_of, without
from specc.ir.model import Block, Dist, Factor, Prior
from specc.ir.names import NameSupply
from specc.ir.nodes import Expr, Named, Number, Param, Slice, Tunable
from specc.passes.blocks import MOST_SMOOTH
from specc.passes.constrain import zero_sum
from specc.passes.fields import Field
from specc.passes.ranges import is_bounded
from specc.passes.substitute import FLAT, Substitution, jacobian_factor, prior_factor

_MOST_AREAS = 150  # with more, the sparse map's faster gradient repays its longer compilation
_MOST_TERMS = 6  # varying coefficients of a group that each get a block, with its dense basis

_ZERO, _ONE = Number(0.0), Number(1.0)
_STANDARD_NORMAL = Dist("Normal", {"mu": _ZERO, "sigma": _ONE})


def standardise(prior: Prior, multiplier: Expr | None, names: NameSupply) -> Substitution | None:
    """The prior in standard variables, each a block, or None where its family or its size rules that out.

    `multiplier` is a scale that the spec applies by hand.
    """
    is_location_scale = catalog.entry_of(prior.dist).location_scale
    write = _location_scale if is_location_scale else _STANDARDISERS.get(prior.dist.family)
    parts = _Parts(names, prior, multiplier or _ONE)
    if write is None or (value := write(parts)) is None:
        return None
    return Substitution({prior.name: value}, tuple(parts.priors), tuple(parts.factors), tuple(parts.blocks))


@dataclass
class _Parts:
    """Collects the standard priors and blocks that take one prior's place."""

    names: NameSupply  # shared by all priors: `a[x]` and `a_x` both ask for `a_x_standard`
    prior: Prior
    multiplier: Expr
    priors: list[Prior] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    factors: list[Factor] = field(default_factory=list)

    def param(self, name: str, dims: Dims) -> Param:
        return Param(self.names.claim(name), dims)

    def standard(
        self,
        dims: Dims,
        scale: Expr,
        dist: Dist = _STANDARD_NORMAL,
        *,
        term: str = "",
        shift: Expr | None = None,
        correlation: Expr | None = None,
        is_smooth: bool = False,
    ) -> Expr:
        """A new standard variable over `dims`, whose effect on the likelihood is in proportion to `scale`."""
        name = "_".join(filter(None, [self.prior.name, term]))
        flat = dims[0] if len(dims) == 1 else Dim.counted(f"{name}_element", size_of(dims))
        param = self.param(f"{name}_standard", (flat,))

        def flattened(node: Expr) -> Expr:
            return build.flatten(node, dims, flat) if node.dims else node

        if set(self.multiplier.dims) <= set(dims) and correlation is None:
            scale = scale * self.multiplier
        scale, shift = flattened(scale), shift and flattened(shift)
        value = Named((shift or _ZERO) + scale * param, f"{name}_effect")
        label = f"{self.prior.name}[{term}]" if term else self.prior.name
        self.priors.append(Prior(param, dist.map(flattened), span=self.prior.span))
        stem = name if param.name == f"{name}_standard" else param.name  # no two blocks may share one
        self.blocks.append(
            Block(param.name, stem, label, value, scale, param, shift, correlation, is_smooth=is_smooth)
        )
        return param if len(dims) == 1 else build.unflatten(param, flat, dims)


def _location_scale(parts: _Parts, family: str | None = None) -> Expr:
    dims, dist = parts.prior.dims, parts.prior.dist
    mu, sigma = dist.args["mu"], dist.args["sigma"]
    standard = Dist(family or dist.family, {**dist.args, "mu": _ZERO, "sigma": _ONE})
    if len(dims) == 1 or len(sigma.dims) != 1 or sigma.dims[0].size > _MOST_TERMS:
        return mu + sigma * parts.standard(dims, sigma, standard)
    # A block for each term, so that each has one scale and can be rotated.
    (term,) = sigma.dims
    columns = [
        parts.standard(
            without(dims, term),
            build.take(sigma, {term: at}),
            standard.map(partial(build.take, where={term: at})),
            term=str(label),
        )
        for at, label in enumerate(term.labels)
    ]
    return mu + sigma * build.stack(columns, term)


def _log_normal(parts: _Parts) -> Expr:
    parts.multiplier = _ONE
    logarithm = _location_scale(parts, "Normal")
    parts.blocks = [replace(block, is_factor=True) for block in parts.blocks]
    return exp(logarithm)


def _multivariate_normal(parts: _Parts) -> Expr | None:
    dims, args, term = parts.prior.dims, parts.prior.dist.args, parts.prior.dist.over
    assert term is not None
    if "cov" in args and (scaled := scale_and_known(args["cov"], term)):
        return args["mu"] + _known_covariance(parts, sqrt(scaled[0]), scaled[1], term)
    if "cov" in args:
        scale = sqrt(build.over("mean", build.diagonal(args["cov"], term), term))
        if dims == (term,) and not args["cov"].is_data and term.size <= MOST_SMOOTH:
            return args["mu"] + _gaussian_process(parts, args["cov"], scale, term)
        return args["mu"] + _correlated(args["cov"], parts.standard(dims, scale, is_smooth=True), term)
    sigma, corr, groups = args["sigma"], args["corr"], without(dims, term)
    if not groups or term.size > _MOST_TERMS or not isinstance(looked_up(corr, term)[0], Param):
        return args["mu"] + sigma * _correlated(corr, parts.standard(dims, sigma), term)
    # Term by term, each given those before it.
    lower = Named(sigma * root_of(corr, term), f"{parts.prior.name}_root")
    standards: list[Expr] = []
    columns = []
    for row, label in enumerate(term.labels):
        entries = [build.take(lower, {term: row, term.twin: column}) for column in range(row + 1)]
        shift = build.add_all(entry * each for entry, each in zip(entries, standards, strict=False))
        standards.append(
            parts.standard(
                groups, entries[-1], term=str(label), shift=shift if row else None, correlation=corr
            )
        )
        columns.append(shift + entries[-1] * standards[-1])
    return args["mu"] + build.stack(columns, term)


def _known_covariance(parts: _Parts, sigma: Expr, matrix: Expr, dim: Dim) -> Expr:
    """sigma * root @ standard, where `fold` computes the root, so that no gradient factorises anything."""
    dims, root = parts.prior.dims, root_of(matrix, dim)
    if size_of(dims) > MOST_SMOOTH and len(matrix.dims) == 2:
        # Too long to be rotated. Where all elements have as much data, the eigenvectors need no rotation.
        variances, vectors = np.linalg.eigh(constant(matrix))
        root = build.data(f"{parts.prior.name}_root", (dim, dim.twin), vectors * np.sqrt(variances.clip(0)))
    typical = sqrt(build.over("mean", build.diagonal(matrix, dim), dim))
    standard = parts.standard(dims, sigma * typical, is_smooth=True)
    return sigma * build.dot(root, build.rename(standard, dim, dim.twin), dim.twin)


def _multivariate_t(parts: _Parts) -> Expr | None:
    """The normal's change of variables. The density stays a factor."""
    prior, args, term = parts.prior, parts.prior.dist.args, parts.prior.dist.over
    assert term is not None
    if "corr" not in args:
        return None
    value = _multivariate_normal(parts)
    parts.priors = [replace(each, dist=FLAT) for each in parts.priors]
    sds = args["sigma"] * build.diagonal(root_of(args["corr"], term), term)
    parts.factors += [prior_factor(prior), jacobian_factor(prior.name, build.total(log(sds), prior.dims))]
    return value


def _gaussian_process(parts: _Parts, covariance: Expr, scale: Expr, dim: Dim) -> Expr:
    """A normal vector whose correlations, and not only its scale, depend on parameters."""
    parts.multiplier = _ONE
    standard = parts.standard((dim,), scale, is_smooth=True)
    probe = Tunable(f"{parts.blocks[-1].name}_probe", (), np.zeros(()))
    lower = (1 - probe) * build.cholesky(covariance, dim) + probe * scale * build.identity(dim)
    root = Named(build.spread(lower, (dim, dim.twin)), f"{parts.prior.name}_root")
    value = Named(
        build.dot(root, build.rename(standard, dim, dim.twin), dim.twin), f"{parts.prior.name}_effect"
    )
    parts.blocks[-1] = replace(parts.blocks[-1], value=value, root=root, probe=probe)
    return value


def _correlated(matrix: Expr, standard: Expr, dim: Dim) -> Expr:
    return build.dot(root_of(matrix, dim), build.rename(standard, dim, dim.twin), dim.twin)


def _random_walk(parts: _Parts) -> Expr | None:
    prior, time = parts.prior, parts.prior.dist.over
    assert time is not None
    sigma, (start,), others = prior.dist.args["sigma"], prior.dist.parts, without(prior.dims, time)
    if size_of(prior.dims) > MOST_SMOOTH or time.size < 2:
        return None
    if is_bounded(start):
        return None
    first = parts.param(f"{prior.name}_first", others)
    parts.priors.append(Prior(first, start, span=prior.span))
    step = Dim(f"{time.name}_step", time.labels[1:])
    sigma = Slice(sigma, time, step, 1) if time in sigma.dims else sigma
    steps = sigma * parts.standard((*others, step), sigma, is_smooth=True)
    return build.along("cumsum", build.concat([(first, None), (steps, step)], time), time)


def _autoregressive(parts: _Parts) -> Expr | None:
    """In the cosine basis, which nearly diagonalises the precision. The density stays a factor."""
    prior, time = parts.prior, parts.prior.dist.over
    assert time is not None
    rho, sigma = prior.dist.args["rho"], prior.dist.args["sigma"]
    if size_of(prior.dims) > MOST_SMOOTH or time in (*rho.dims, *sigma.dims):
        return None
    wave = Dim.counted(f"{prior.name}_wave", time.size)
    angles = np.pi * np.arange(time.size) / time.size
    cosines = np.cos(np.outer(np.arange(time.size) + 0.5, angles))
    cosines /= np.linalg.norm(cosines, axis=0)
    ties = build.data(f"{prior.name}_ties", (wave,), 2 - 2 * np.cos(angles))
    ends = build.data(f"{prior.name}_ends", (wave,), 2 * cosines[0] ** 2)
    precision = (1 - rho) ** 2 + rho * ties + rho * (1 - rho) * ends
    scale = Named(sigma / sqrt(precision), f"{prior.name}_scale", "The prior sd of each cosine.")
    dims = (*without(prior.dims, time), wave)
    parts.factors += [prior_factor(prior), jacobian_factor(prior.name, build.total(log(scale), dims))]
    basis = build.data(f"{prior.name}_cosines", (time, wave), cosines)
    return build.dot(basis, scale * parts.standard(dims, scale, FLAT, is_smooth=True), wave)


def _zero_sum_normal(parts: _Parts) -> Expr | None:
    prior, dim, sigma = parts.prior, parts.prior.dist.over, parts.prior.dist.args["sigma"]
    assert dim is not None
    if dim in sigma.dims or dim.size < 2:
        return None
    return sigma * zero_sum(prior.name, prior.dims, dim, None, lambda dims: parts.standard(dims, sigma))


def _areas(parts: _Parts) -> Expr | None:
    """ICAR. A small map is written in the eigenvectors of its precision."""
    prior, area, sigma = parts.prior, parts.prior.dist.over, parts.prior.dist.args["sigma"]
    assert area is not None
    if area in sigma.dims:
        return None
    graph, others = Graph.of(prior.dist), without(prior.dims, area)
    if size_of(prior.dims) > _MOST_AREAS and not graph.is_lone.all():
        return sigma * _field(parts, graph, (*others, area))
    values, vectors = np.linalg.eigh(graph.laplacian.toarray() + np.diag(graph.is_lone))
    is_free = values > 1e-9
    mode = Dim.counted(f"{prior.name}_mode", int(is_free.sum()))
    basis = build.data(f"{prior.name}_modes", (area, mode), vectors[:, is_free] / np.sqrt(values[is_free]))
    return sigma * build.dot(basis, parts.standard((*others, mode), sigma, is_smooth=True), mode)


def _field(parts: _Parts, graph: Graph, dims: Dims) -> Expr:
    """An ICAR of scale 1, as a free vector less the mean of each connected part.

    The density of its differences ignores those means, so each gets a normal density, which integrates to 1.
    """
    from specc.passes.multilevel import Hierarchy

    name, dist = parts.prior.name, parts.prior.dist
    free, flat = parts.standard(dims, dist.args["sigma"], FLAT, is_smooth=True), parts.priors[-1].param
    hierarchy = Hierarchy(graph, size_of(dims[:-1]))
    part = Dim.counted(f"{name}_part", len(hierarchy.sizes))
    block = Field(**vars(parts.blocks[-1]), hierarchy=hierarchy, part=part)
    probe = Tunable(f"{block.name}_probe", (), np.zeros(()))  # at 1 the means stay in, to measure the data
    auxiliary = Named((1 - probe) * block.sums(flat) / sqrt(block.sizes), f"{name}_auxiliary")
    standard = Named(flat - block.spread(auxiliary / sqrt(block.sizes)), f"{name}_unit")
    value = Named(block.scale * standard, f"{name}_effect")
    parts.blocks[-1] = replace(block, value=value, standard=standard, probe=probe)
    unit = replace(dist, args={**dist.args, "sigma": _ONE})
    parts.factors += [
        Factor(f"{name}_prior", catalog.log_density(unit, free), f"{name} ~ ICAR"),
        Factor(f"{name}_auxiliary_prior", catalog.log_density(_STANDARD_NORMAL, auxiliary)),
    ]
    return standard if len(dims) == 1 else build.unflatten(standard, block.dim, dims)


_STANDARDISERS: dict[str, Callable[[_Parts], Expr | None]] = {
    "LogNormal": _log_normal,
    "MvNormal": _multivariate_normal,
    "MvStudentT": _multivariate_t,
    "RandomWalk": _random_walk,
    "AR": _autoregressive,
    "ZeroSumNormal": _zero_sum_normal,
    "ICAR": _areas,
}
