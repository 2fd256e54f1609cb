"""Integrates out the Gaussian effects of one grouping, under a Normal likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from specc.catalog.covariance import root_of
from specc.catalog.formulas import log
from specc.errors import quoted
from specc.evaluate.expressions import Evaluator, constant
from specc.ir import build
from specc.ir.dims import Dim, shape_of, size_of, without
from specc.ir.model import Factor, Model, Prior
from specc.ir.nodes import Expr, Named, Param
from specc.ir.traverse import Rewriter, walk
from specc.passes.gaussian import GaussianRows
from specc.passes.latent.affine import Term, affine_nodes
from specc.passes.latent.readers import STANDARD_NORMAL, gaussian_rows, read_only_by_likelihoods, readers
from specc.passes.latent.shares import by_total_variance, lacks_replicates
from specc.passes.latent.totals import by_total_covariance
from specc.passes.linear import ONE
from specc.passes.substitute import Substitution, substitute

LEAST_GROUPS = 15  # with fewer, their sd is so uncertain that the coefficients form a funnel with it
_MOST_EFFECTS = 12  # of one group
_MOST_COLUMNS, _MOST_CELLS = 100, 50_000_000  # of the other coefficients' design, which is held whole
_LEAST_ELEMENTS = 2_000  # fewer are sampled in less time than this takes to compile
_GROUPS_PER_PATTERN = 25  # sampling so many groups costs as much as one factorisation at each gradient
_MOST_PRODUCTS = 50  # up to so many patterns, the draws of wide effects take a matrix product for each
_ROUNDING = 1e-12  # relative: less is what rounding leaves of a zero


def integrate_groups(model: Model) -> Model:
    """For y = X b + Z u[g] + noise, where u[g] ~ Normal(0, S), rotate each group's rows so that Z = Q R:

        Q'(y - X b) ~ Normal(0, R S R' + sigma^2 I),   and the rest of y - X b ~ Normal(0, sigma^2 I)

    Groups with the same R, a *pattern*, share one factorisation and are summed up by their cross-products,
    so a gradient costs the same for any number of groups. Each u[g] is drawn from its conditional posterior.
    """
    effects = read_only_by_likelihoods(model, filter(_group_of, model.priors))
    groups = dict.fromkeys(dim for prior in effects if (dim := _group_of(prior)))
    for group in sorted(groups, key=lambda dim: dim.size, reverse=True):
        priors = [prior for prior in effects if _group_of(prior) is group]
        if integrated := _integrated(model, group, priors):
            return integrate_groups(integrated)
    return model


def _group_of(prior: Prior) -> Dim | None:
    """The dim over which it has independent Normal effects with one unknown covariance."""
    dist, dims = prior.dist, without(prior.dims, prior.dist.over)
    if dist.family not in ("Normal", "MvNormal") or not dims or len(prior.dims) > 2:
        return None
    group = max(dims, key=lambda dim: dim.size)
    scales = [arg for name, arg in dist.args.items() if name != "mu"]
    is_shared = all(group not in each.dims for each in scales) and not all(each.is_data for each in scales)
    return group if is_shared and group.size >= LEAST_GROUPS else None


def _integrated(model: Model, group: Dim, priors: list[Prior]) -> Model | None:
    likelihoods = readers(model, priors)
    gaussian = gaussian_rows(likelihoods[0], priors) if len(likelihoods) == 1 else None
    if gaussian is None or gaussian.sigma.dims or (rotated := _rotate(gaussian, group, priors)) is None:
        return None
    normal = Param(model.fresh(f"{priors[0].name}_z"), (group, rotated.effect))
    names = quoted(prior.name for prior in priors)
    factor = Factor(
        gaussian.name, rotated.density(), f"The marginal likelihood, with {names} integrated out."
    )
    model = replace(model, likelihoods=tuple(each for each in model.likelihoods if each not in likelihoods))
    model = substitute(
        model, [Substitution(rotated.values(normal), (Prior(normal, STANDARD_NORMAL),), (factor,))]
    )
    model = model.noting("marginalise", f"{names}: integrated out group by group, and drawn afterwards.")
    if len(priors) > 1 or not rotated.is_saturated:
        return model
    if rotated.effect.size == 1 and priors[0].dist.family == "Normal":
        loading = build.data("loading", (), np.sqrt(np.mean(rotated.triangles[rotated.patterns] ** 2)))
        return by_total_variance(model, loading * priors[0].dist.args["sigma"], gaussian.sigma)
    is_whole = rotated.triangles.diagonal(axis1=1, axis2=2).all(axis=1)
    commonest = rotated.triangles[np.argmax(is_whole * np.bincount(rotated.patterns))]
    return by_total_covariance(model, priors[0], gaussian.sigma, commonest)


@dataclass(frozen=True)
class _Rotated:
    """The data after the rotation. Their columns are [X, y], and `coefficients` is [-b, 1]."""

    gaussian: GaussianRows
    group: Dim
    priors: Sequence[Prior]
    pattern: Dim
    effect: Dim
    triangles: np.ndarray  # R, by pattern
    patterns: np.ndarray  # by group
    between: np.ndarray  # Q'[X, y], by group
    within: np.ndarray  # a root of the cross-products of the rest
    coefficients: Expr
    is_saturated: bool  # the effects absorb nearly every row, and trade off against an unknown noise

    def density(self) -> Expr:
        gaussian, effect, name = self.gaussian, self.effect, self.gaussian.name
        loadings, inner, sigma = self._loadings(), Dim.counted("standard", effect.size), gaussian.sigma
        left = build.rename(loadings, effect.twin, inner)
        covariance = build.dot(left, build.rename(left, effect, effect.twin), inner)
        root = build.cholesky(covariance + sigma**2 * build.identity(effect), effect)
        root = Named(root, f"{name}_root", "The Cholesky factor of a group's covariance, for each pattern.")
        inverse = build.solve_lower(root, build.identity(effect), effect)

        sizes = np.bincount(self.patterns)
        members = np.split(self.between[np.argsort(self.patterns)], np.cumsum(sizes)[:-1])
        merged = [_gram_root(each.reshape(len(each), -1)) for each in members]
        patterns = np.repeat(np.arange(len(merged)), [len(each) for each in merged])
        dim = Dim(f"{name}_merged", np.arange(len(patterns)), is_rows=True)
        residuals = self._residuals(dim, np.vstack(merged))
        white = self._times(inverse, residuals, dim, patterns)
        row, (column,) = Dim.counted(f"{name}_row", len(self.within)), self.coefficients.dims
        rest = build.dot(build.data(f"{name}_within", (row, column), self.within), self.coefficients, column)
        squares = build.total(white**2, white.dims) + build.total(rest**2, (row,)) / sigma**2

        counts = build.data(f"{name}_groups", (self.pattern,), sizes)
        volume = build.total(counts * log(build.diagonal(root, effect)), (self.pattern, effect))
        volume += build.data(f"{name}_rest", (), gaussian.count.sum() - sizes.sum() * effect.size) * log(
            sigma
        )
        return build.data(f"{name}_constant", (), gaussian.offset) - volume - 0.5 * squares

    def values(self, normal: Param) -> dict[str, Expr]:
        """The standardised effects have the precision I + A'A, where A is the loadings over sigma."""
        effect, sigma, row = self.effect, self.gaussian.sigma, Dim.counted("row", self.effect.size)
        loadings = build.rename(self._loadings() / sigma, effect, row)
        transposed = build.rename(loadings, effect.twin, effect)
        root = build.cholesky(build.identity(effect) + build.dot(transposed, loadings, row), effect)
        gain = build.rename(build.solve_lower(root, transposed / sigma, effect), row, effect.twin)
        white = self._times(gain, self._residuals(self.group, self.between), self.group, self.patterns)
        inverse = build.rename(build.solve_lower(root, build.identity(effect), effect), effect, row)
        colour = build.dot(self._prior_root(), inverse, effect.twin)
        effects = self._times(
            build.rename(colour, row, effect.twin), white + normal, self.group, self.patterns
        )
        return {
            prior.name: prior.dist.args["mu"] + build.unflatten(effects, effect, dims, start)
            for prior, start in zip(self.priors, _starts(self.priors, self.group), strict=False)
            for dims in [without(prior.dims, self.group)]
        }

    def _times(self, matrices: Expr, vectors: Expr, dim: Dim, patterns: np.ndarray) -> Expr:
        """Each vector along `dim` by the matrix of its pattern."""
        column = self.effect.twin
        vectors = build.rename(vectors, self.effect, column)
        if dim is not self.group or self.effect.size < 3 or self.pattern.size > _MOST_PRODUCTS:
            own = build.take(matrices, {self.pattern: build.positions("pattern", (dim,), patterns)})
            return build.total(own * vectors, (column,))
        order, products = np.argsort(patterns), list[tuple[Expr, Dim | None]]()
        for pattern, members in enumerate(np.split(order, np.cumsum(np.bincount(patterns))[:-1])):
            member = Dim.counted("member", len(members))
            chosen = build.take(vectors, {dim: build.positions("members", (member,), members)})
            products.append(
                (build.dot(build.take(matrices, {self.pattern: pattern}), chosen, column), member)
            )
        joined = Dim.counted("member", dim.size)
        return build.take(
            build.concat(products, joined), {joined: build.positions("place", (dim,), np.argsort(order))}
        )

    def _residuals(self, dim: Dim, rows: np.ndarray) -> Expr:
        (column,), cell = self.coefficients.dims, Dim.counted("cell", dim.size * self.effect.size)
        matrix = build.data(f"{self.gaussian.name}_between", (cell, column), rows.reshape(cell.size, -1))
        return build.unflatten(build.dot(matrix, self.coefficients, column), cell, (dim, self.effect))

    def _loadings(self) -> Expr:
        """R times the root of S."""
        effect, inner = self.effect, Dim.counted("inner", self.effect.size)
        triangles = build.data(f"{self.gaussian.name}_r", (self.pattern, effect, inner), self.triangles)
        return build.dot(triangles, build.rename(self._prior_root(), effect, inner), inner)

    def _prior_root(self) -> Expr:
        """Block-diagonal, with a block for each prior."""
        effect, blocks = self.effect, []
        for prior, start in zip(self.priors, _starts(self.priors, self.group), strict=False):
            args, dims = prior.dist.args, without(prior.dims, self.group)
            places = np.arange(effect.size) - start
            own = places.clip(0, size_of(dims) - 1)
            root, mask = args.get("sigma", ONE), np.outer(own == places, own == places)
            if prior.dist.family == "Normal":
                mask &= np.eye(effect.size, dtype=bool)
            else:
                root = root * root_of(args["cov" if "cov" in args else "corr"], dims[0])
            for dim in dims:
                pairs = (dim, effect), (dim.twin, effect.twin)
                root = build.take(root, {old: build.positions("term", (new,), own) for old, new in pairs})
            blocks.append(build.data("in_block", (effect, effect.twin), mask) * root)
        return build.add_all(blocks)


def _starts(priors: Sequence[Prior], group: Dim) -> list[int]:
    """Of each prior among a group's effects, and then their number."""
    return np.cumsum([0, *(size_of(without(prior.dims, group)) for prior in priors)]).tolist()


def _rotate(gaussian: GaussianRows, group: Dim, priors: list[Prior]) -> _Rotated | None:
    """By modified Gram-Schmidt within each group. None for another form of model, or no gain."""
    effects = _starts(priors, group)[-1]
    may_saturate = lacks_replicates(gaussian.count.sum(), group.size, group.size * effects)
    if not (may_saturate or _is_cheaper(group.size, effects, 1)):
        return None  # no gain even if all groups share one pattern, so the rows need not be read
    params = {prior.name: prior.param for prior in priors}
    mu = Rewriter(lambda node: params.get(node.name, node) if isinstance(node, Param) else node)(gaussian.mu)
    if (found := _group_design(mu, gaussian.rows, group, priors)) is None:
        return None
    (members, basis), root = found, np.sqrt(gaussian.precision)
    basis *= root

    def sums(values: np.ndarray) -> np.ndarray:
        return np.bincount(members, values, group.size)

    def project(columns: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """Takes from `columns` their part along `unit`, and gives its length in each group."""
        lengths = np.empty((group.size, len(columns)))
        for column, length in zip(columns, lengths.T, strict=True):
            length[:] = sums(column * unit)
            column -= unit * length[members]
        return lengths

    triangles, floors = np.zeros((group.size, len(basis), len(basis))), [sums(each**2) for each in basis]
    for at, unit in enumerate(basis):
        squares = sums(unit**2)
        length = triangles[:, at, at] = np.sqrt(np.where(squares > _ROUNDING**2 * floors[at], squares, 0))
        unit /= np.where(length > 0, length, np.inf)[members]
        triangles[:, at, at + 1 :] = project(basis[at + 1 :], unit)
    firsts, patterns = _distinct(triangles.reshape(group.size, -1))
    ranks = np.count_nonzero(triangles.diagonal(axis1=1, axis2=2), axis=1)
    is_saturated = lacks_replicates(gaussian.count.sum(), int(np.count_nonzero(ranks)), ranks.sum())
    is_saturated &= not gaussian.sigma.is_data
    if not (is_saturated or _is_cheaper(group.size, len(basis), len(firsts))):
        return None

    means = {prior.param: build.spread(prior.dist.args["mu"], prior.dims) for prior in priors}
    if (fixed := _design(Rewriter(swaps=dict(means.items()))(mu), gaussian)) is None:
        return None
    columns = fixed[0] * root
    between = np.stack([project(columns, unit) for unit in basis], axis=1)
    pattern = Dim(f"{group.name}_pattern", np.arange(len(firsts)))
    effect = Dim.counted(f"{group.name}_effect", len(basis))
    within = np.asarray(np.linalg.qr(columns.T, mode="r"))
    return _Rotated(
        gaussian,
        group,
        priors,
        pattern,
        effect,
        triangles[firsts],
        patterns,
        between,
        within,
        fixed[1],
        is_saturated,
    )


def _is_cheaper(groups: int, effects: int, patterns: int) -> bool:
    return groups * effects >= _LEAST_ELEMENTS and patterns * _GROUPS_PER_PATTERN <= groups


def _group_design(
    mu: Expr, rows: Dim, group: Dim, priors: list[Prior]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row's group, and the columns of Z. None unless Z is data, and each row reads one group."""
    *starts, count = _starts(priors, group)
    latent: dict[Expr, list[Term]] = {}
    for prior, start in zip(priors, starts, strict=True):
        dims = (group, *without(prior.dims, group))
        at = np.add.outer(count * np.arange(group.size) + start, np.arange(size_of(dims[1:])))
        latent[prior.param] = [Term(0, ONE, build.positions("element", dims, at.reshape(shape_of(dims))))]
    terms = affine_nodes([mu], latent)[mu] if count <= _MOST_EFFECTS else None
    if terms is None or not all(term.coefficient.is_data for term in terms):
        return None
    members, design = np.full(rows.size, -1), np.zeros((count, rows.size))
    for term in terms:
        at = term.positions(rows)
        own, effects = np.divmod(at, count)
        if ((own != members) & (own >= 0) & (members >= 0)).any():
            return None
        members = np.maximum(members, own)
        design[effects, np.arange(rows.size)] += np.where(at >= 0, constant(term.coefficient), 0)
    return members.clip(0), design


def _design(mu: Expr, gaussian: GaussianRows) -> tuple[np.ndarray, Expr] | None:
    """The columns of [X, y], and [-b, 1]. The coefficients b are the nodes in which `mu` is linear."""

    def is_linear(node: Expr) -> bool:
        places = [at for at, child in enumerate(node.children) if not child.is_data]
        return bool(places) and set(places) <= set(node.linear_in())

    leaves = [node for node in walk([mu], is_linear) if not (node.is_data or is_linear(node))]
    *starts, width = np.cumsum([0, *(size_of(leaf.dims) for leaf in leaves)]).tolist()
    if width > _MOST_COLUMNS or width * gaussian.rows.size > _MOST_CELLS:
        return None
    columns = np.empty((width + 1, gaussian.rows.size))
    for column, unit in zip(columns, np.eye(width + 1, width), strict=True):
        known = {
            leaf: unit[start : start + size_of(leaf.dims)].reshape(1, *shape_of(leaf.dims))
            for leaf, start in zip(leaves, starts, strict=True)
        }
        column[:] = Evaluator(known=known)(mu, (gaussian.rows,))[0]
    columns[:-1] -= columns[-1]
    columns[-1] = gaussian.y - columns[-1]
    flats = [Dim.counted("element", size_of(leaf.dims)) if leaf.dims else None for leaf in leaves]
    parts = [
        (-build.flatten(leaf, leaf.dims, flat) if flat else -leaf, flat)
        for leaf, flat in zip(leaves, flats, strict=True)
    ]
    vector = build.concat([*parts, (ONE, None)], Dim.counted(f"{gaussian.name}_column", width + 1))
    return columns, Named(vector, f"{gaussian.name}_coefficients")


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows that are equal but for rounding, and the set of each row."""
    fractions, exponents = np.frexp(rows)
    rounded = np.ldexp(np.rint(fractions * 2**40), exponents) + 0.0
    keys = np.ascontiguousarray(rounded).view(f"V{rounded.itemsize * rows.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _gram_root(matrix: np.ndarray) -> np.ndarray:
    """As few rows as give the same cross-products."""
    if len(matrix) == 1:
        return matrix
    lengths = np.linalg.norm(matrix, axis=0)
    _, singular, axes = np.linalg.svd(matrix / np.where(lengths > 0, lengths, 1), full_matrices=False)
    return (singular[:, None] * axes * lengths)[singular >= _ROUNDING * singular[0]]
