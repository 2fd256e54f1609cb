"""Priors that are a scale times hidden standard normals: `HSGP`, `Spline` and `Horseshoe`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np

from specc.catalog.domains import POSITIVE, Domain
from specc.errors import SpecError
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, without
from specc.ir.model import Dist, Prior
from specc.ir.nodes import Data, Expr, Number, Param, apply
from specc.lower import limits, terms
from specc.lower.arguments import Bound, bind
from specc.lower.checks import Target, check_dims, check_domain
from specc.lower.kernels import Kernel, Points, log_harmonics, log_spectrum, read_kernel, summands
from specc.lower.problems import shown
from specc.lower.processes import read_points
from specc.lower.site import Site
from specc.spec import syntax


def horseshoe(site: Site, node: syntax.Call, dims: Dims) -> Expr:
    tau = _scale(site, node, bind(node, terms.EXPANDED["Horseshoe"].parameters), "tau", dims)
    local = _hidden(site, "local", dims, Dist("HalfCauchy", {"sigma": Number(1.0)}, span=node.span))
    return build.spread(tau * local * _standard(site, node, dims), dims)


def hsgp(site: Site, node: syntax.Call, declared: Dims) -> Expr:
    """Waves in `x`, each scaled by the kernel's spectrum at its frequency."""
    given = bind(node, terms.EXPANDED["HSGP"].parameters)
    points, x = read_points(site, given["x"], declared)
    kernel = read_kernel(site, given["kernel"], points.inputs, without(declared, points.dim))
    count = site.whole(given["m"], "`m`", 1) if "m" in given else terms.HSGP_FUNCTIONS
    size = _wave_count(kernel, count, points.values.shape[1])
    dim = _basis_dim(site, node, points, size, "lower `m`, which counts for each column and each factor")
    waves = _waves(kernel, points, count, cache(partial(_box, site, node, given, points)))
    log_variance = build.rename(waves.log_variance, waves.dim, dim)
    return _combined(site, node, x, waves.basis, apply("exp", 0.5 * log_variance), dim, declared)


@dataclass(frozen=True, eq=False)
class _Waves:
    basis: np.ndarray  # (points, `dim`)
    log_variance: Expr
    dim: Dim


def _by_kind(kernel: Kernel) -> tuple[list[Kernel], list[Kernel], list[Kernel]]:
    """The summands that share the waves of the box, the periodic ones, and the products."""
    kernels = summands(kernel)
    periodic, products = ([each for each in kernels if each.kind == kind] for kind in ("Periodic", "*"))
    return [each for each in kernels if each not in periodic + products], periodic, products


def _wave_count(kernel: Kernel, count: int, inputs: int) -> int:
    boxed, periodic, products = _by_kind(kernel)
    pairs = sum(math.prod(_wave_count(part, count, inputs) for part in each.parts) for each in products)
    return bool(boxed) * count**inputs + len(periodic) * (2 * count + 1) + pairs


def _waves(kernel: Kernel, points: Points, count: int, box: Callable[[], np.ndarray]) -> _Waves:
    boxed, periodic, products = _by_kind(kernel)
    blocks = [_box_waves(boxed, points, count, box())] if boxed else []
    blocks += [_harmonics(each, points, count) for each in periodic]
    blocks += [_paired(*(_waves(part, points, count, box) for part in each.parts)) for each in products]
    if len(blocks) == 1:
        return blocks[0]
    dim = Dim.counted("wave", sum(block.dim.size for block in blocks))
    log_variance = build.concat([(block.log_variance, block.dim) for block in blocks], dim)
    return _Waves(np.hstack([block.basis for block in blocks]), log_variance, dim)


def _paired(left: _Waves, right: _Waves) -> _Waves:
    """A product of kernels has each wave of one times each wave of the other."""
    dim = Dim.counted("pair", left.dim.size * right.dim.size)
    first, second = np.divmod(np.arange(dim.size), right.dim.size)
    log_variance = build.add_all(
        build.take(waves.log_variance, {waves.dim: build.positions("wave_index", (dim,), at)})
        for waves, at in ((left, first), (right, second))
    )
    return _Waves(left.basis[:, first] * right.basis[:, second], log_variance, dim)


def _box(site: Site, node: syntax.Call, given: Bound, points: Points) -> np.ndarray:
    """The lower and the upper corner of a box around the fitted `x`, within which all points must lie."""

    def around() -> np.ndarray:
        low, high = _range(given["x"], points)
        return (low + high) / 2 + np.outer([-1, 1], _margin(site, given) * (high - low) / 2)

    low, high = box = site.context.freeze(site.frozen_name(node.function, "boundary"), around)
    if (outside := ((points.values < low) | (points.values > high)).any(axis=1)).any():
        ends = " and ".join(f"{a:g} to {b:g}" for a, b in zip(low, high, strict=True))
        message = f"{shown(given['x'].text)} lies past the boundary of the `HSGP`, {ends}"
        raise site.context.blame(message, (points.dim,), outside, node.span, "fit again with a larger `c`")
    return box


def _box_waves(kernels: list[Kernel], points: Points, count: int, box: np.ndarray) -> _Waves:
    """Sines that vanish on the sides of the box."""
    low, width, inputs = box[0], box[1] - box[0], points.values.shape[1]
    frequencies = np.pi * (1 + np.indices([count] * inputs).reshape(inputs, -1).T) / width
    dim = Dim.counted("wave", len(frequencies))
    spectra = [log_spectrum(kernel, Points(frequencies, dim, points.inputs)) for kernel in kernels]
    basis = np.full((points.dim.size, dim.size), np.sqrt(2 / width).prod())
    for column in range(inputs):
        angles = np.outer(points.values[:, column] - low[column], frequencies[:, column])
        basis *= np.sin(angles, out=angles)
    return _Waves(basis, reduce(partial(apply, "logaddexp"), spectra), dim)


def _harmonics(kernel: Kernel, points: Points, count: int) -> _Waves:
    """A constant, then `count` cosines and as many sines of the period."""
    period = kernel.args["period"]
    if points.inputs is not None or period.dims or not period.is_data:
        message = "in an `HSGP`, `Periodic` needs one column as `x`, and a period that is a known number"
        raise SpecError(message, kernel.node.span, "use `GP`")
    orders = np.arange(count + 1)
    angles = np.outer(points.values, 2 * np.pi * orders / constant(period))
    dim = Dim.counted("harmonic", 2 * count + 1)
    basis = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    return _Waves(basis, log_harmonics(kernel, np.append(orders, orders[1:]), dim), dim)


def spline(site: Site, node: syntax.Call, declared: Dims) -> Expr:
    """A P-spline in the form of a mixed model: a line, and the curves that the penalty weighs equally."""
    context, given = site.context, bind(node, terms.EXPANDED["Spline"].parameters)
    points, x = read_points(site, given["x"], declared)
    if points.inputs is not None:
        raise SpecError("`Spline` takes one column", given["x"].span, "add a spline for each, or use `HSGP`")
    sigma = _scale(site, node, given, "sigma", without(declared, points.dim))
    count = site.whole(given["k"], "`k`", 4) if "k" in given else terms.SPLINE_FUNCTIONS
    dim = _basis_dim(site, node, points, count - 1, "lower `k`")
    knots = context.freeze(
        site.frozen_name(node.function, "knots"),
        lambda: np.interp(np.linspace(0, 1, count - 2), [0, 1], _range(given["x"], points)[:, 0]),
    )
    bumps = _b_splines(points.values[:, 0], knots)
    known = np.isfinite(points.values[:, 0])
    weights = context.freeze(site.frozen_name(node.function, "weights"), lambda: _mixed_form(bumps[known]))
    return _combined(site, node, x, bumps @ weights, sigma, dim, declared)


def _b_splines(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Cubic B-splines on evenly spaced knots; past the outer ones they carry on in straight lines."""
    pieces = len(knots) - 1
    position = np.nan_to_num((x - knots[0]) / (knots[-1] - knots[0]) * pieces, posinf=0, neginf=0)
    inside = position.clip(0, pieces)
    piece = np.minimum(inside.astype(np.intp), pieces - 1)
    t, beyond = inside - piece, position - inside
    values = [(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3]
    slopes = [-3 * (1 - t) ** 2, 9 * t**2 - 12 * t, -9 * t**2 + 6 * t + 3, 3 * t**2]
    bumps = np.zeros((len(x), pieces + 3))
    for offset, (value, slope) in enumerate(zip(values, slopes, strict=True)):
        bumps[np.arange(len(x)), piece + offset] = (value + slope * beyond) / 6
    bumps[~np.isfinite(x)] = np.nan
    return bumps


def _mixed_form(bumps: np.ndarray) -> np.ndarray:
    """From B-splines to a line and k - 2 curves. Each has mean 0; the line, and the curves together, sd 1."""
    count = bumps.shape[1]
    _, sizes, shapes = np.linalg.svd(np.diff(np.eye(count), 2, axis=0), full_matrices=False)
    curves = (shapes.T * np.sign(shapes[:, 0]) / sizes)[:, ::-1]
    weights = np.column_stack([np.arange(count), curves])
    weights -= bumps.mean(axis=0) @ weights  # B-splines sum to 1, so this centres each function.
    variances = np.mean((bumps @ weights) ** 2, axis=0)
    return weights / np.sqrt([variances[0], *[variances[1:].sum()] * (count - 2)])


def _combined(
    site: Site, node: syntax.Call, x: Data, values: np.ndarray, scale: Expr, dim: Dim, declared: Dims
) -> Expr:
    rows, groups = x.dims[0], without(declared, x.dims[0])
    basis = build.data(f"{site.within.name}_basis", (rows, dim), values)
    site.context.flaws.origins[basis] = x
    limits.check_size((*groups, dim), shown(node.text), node.span, limits.PRIOR_ELEMENTS)
    if len(groups) > 1:
        limits.check_size((*declared, dim), shown(node.text), node.span)
    return build.spread(
        build.dot(basis, scale * _standard(site, node, (*groups, dim)), dim), declared or (rows,)
    )


def _basis_dim(site: Site, node: syntax.Call, points: Points, size: int, help: str) -> Dim:
    limits.refuse_over(limits.BASIS, size, f"the {node.function.name}", "basis functions", node.span, help)
    dim = site.context.fresh_dim(f"{site.within.name}_basis", np.arange(1, size + 1))
    limits.check_size((points.dim, dim), f"the basis of `{site.within.name}`", node.span)
    return dim


def _range(node: syntax.Node, points: Points) -> np.ndarray:
    known = points.values[np.isfinite(points.values).all(axis=1)]
    if not len(known) or (np.ptp(known, axis=0) == 0).any():
        raise SpecError(
            f"{shown(node.text)} never varies", node.span, "a function needs two or more values of `x`"
        )
    return np.array([known.min(axis=0), known.max(axis=0)])


def _margin(site: Site, given: Bound) -> float:
    if "c" not in given:
        return terms.HSGP_MARGIN
    margin = site.data(given["c"], "`c`")
    check_dims(site, margin.dims, given["c"], Target("c", (), is_outcome=True))
    if not Domain("", lower=1).holds(constant(margin)):
        raise SpecError("`c` of `HSGP` must be above 1", given["c"].span, "1.5 suits most data")
    return float(constant(margin))


def _scale(site: Site, node: syntax.Call, given: Bound, name: str, dims: Dims) -> Expr:
    value = site.number(given[name])
    check_dims(
        site, value.dims, given[name], Target(f"the {name} of {site.within.name}", dims, is_outcome=True)
    )
    check_domain(site.context, value, POSITIVE, f"`{name}` of `{node.function.name}`", given[name].span)
    site.context.flaws.use([value])
    return value


def _standard(site: Site, node: syntax.Call, dims: Dims) -> Param:
    dist = Dist("Normal", {"mu": Number(0.0), "sigma": Number(1.0)}, span=node.span)
    return _hidden(site, "z", dims, dist, site.context.names.priors[site.within.name].centered)


def _hidden(site: Site, suffix: str, dims: Dims, dist: Dist, centered: bool | None = None) -> Param:
    param = Param(site.context.fresh_name(f"{site.within.name}_{suffix}"), dims, span=dist.span)
    site.context.add_prior(Prior(param, dist, centered, span=dist.span), site.within)
    return param
