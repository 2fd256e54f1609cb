"""Samples many coefficients along the principal axes of their design."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from specc import catalog
from specc.cores import one_blas_thread
from specc.errors import listing
from specc.ir import build
from specc.ir.dims import Dim, size_of
from specc.ir.model import Block, Dist, Factor, Model, Prior
from specc.ir.nodes import Expr, Named, Param, Tunable
from specc.ir.traverse import Rewriter, params_in, walk
from specc.passes.affine import dense_params, matrix_rows
from specc.passes.coefficients import Scaled
from specc.passes.linear import as_sum, is_linear, linear_form
from specc.passes.noncentre import MOST_COEFFICIENTS
from specc.passes.sparsify import sparse_columns
from specc.passes.substitute import STANDARD_NORMAL, Substitution, substitute

_MOST_ROTATED = 5_000  # the axes are a square matrix, and this many take a minute to find


class Rotated(Block):
    """Its elements are nearly uncorrelated already, so it needs no dense basis."""


def rotate(model: Model) -> Model:
    """b[k] ~ Normal(0, s),  X @ b   =>   z[axis] ~ Normal(0, 1),  (X V) @ (s z),  b = V (s z)

    V is orthogonal, so b keeps its prior. The columns of X V are orthogonal too, so under any likelihood z is
    nearly uncorrelated, and `centre` need only scale it. That takes no curvature matrix, and a gradient still
    makes one product. Any other location-scale prior is written as that Normal times the ratio of their
    densities, which needs b, and so a second product.
    """
    roots = [node for each in model.likelihoods for node in each.dist.expressions()]
    operands = (child for node in walk(roots) if not is_linear(node) for child in node.children)
    for predictor in dict.fromkeys([*roots, *operands]):
        if len(predictor.dims) == 1 and not predictor.is_data and (scaled := _coefficients(model, predictor)):
            with one_blas_thread():
                return rotate(_rotated(model, predictor, scaled))
    return model


def _coefficients(model: Model, predictor: Expr) -> Scaled | None:
    (rows,) = predictor.dims
    params = {param for param in dense_params(linear_form(predictor)).values() if rows not in param.dims}
    if sum(size_of(param.dims) for param in params) <= MOST_COEFFICIENTS:
        return None
    names = params_in(*params) - params_in(
        *(node for each in model.priors for node in each.dist.expressions())
    )
    scaled = Scaled.largest(each for each in model.priors if each.name in names and each.centered is None)
    # With fewer rows than coefficients, the shape of any other prior rules, and that follows its own axes.
    is_normal = all(prior.dist.family == "Normal" for prior in scaled.priors)
    most = _MOST_ROTATED if is_normal else min(rows.size, _MOST_ROTATED)
    return scaled if MOST_COEFFICIENTS < len(scaled.sds) <= most else None


def _rotated(model: Model, predictor: Expr, scaled: Scaled) -> Model:
    (rows,), form, names = predictor.dims, linear_form(predictor), {prior.name for prior in scaled.priors}
    own = {part: form[part] for part, param in dense_params(form).items() if param.name in names}
    matrix = np.vstack(list(matrix_rows(build.include(as_sum(own), rows), scaled.priors)))[:, :-1]
    start, matrix = matrix @ scaled.means, matrix * scaled.sds
    # A row that the likelihood leaves out may have no values.
    axes = np.linalg.svd(np.linalg.qr(matrix[np.isfinite(matrix).all(axis=1)], mode="r"))[2].T

    stem = model.fresh(f"{max(scaled.priors, key=lambda prior: size_of(prior.dims)).name}_rotated")
    column, axis = Dim.counted(f"{stem}_column", len(axes)), Dim.counted(f"{stem}_axis", len(axes))
    standard = Param(model.fresh(f"{stem}_standard"), (axis,))
    rotated = Named(scaled.scale * standard, stem, "The coefficients along the principal axes of the design.")
    unrotated = build.dot(build.data(f"{stem}_axes", (column, axis), axes), rotated, axis)
    if rows.size > axis.size and sparse_columns(matrix).any():  # X V is dense, so X @ (V z) costs less.
        product = build.dot(build.data(f"{stem}_design", (rows, column), matrix), unrotated, column)
    else:
        seen = Dim.counted(f"{stem}_seen", min(axis.size, rows.size))  # along other axes the design is zero
        design = build.data(f"{stem}_design", (rows, seen), matrix @ axes[:, : seen.size])
        product = build.dot(design, build.unflatten(rotated, axis, (seen,)), seen)
    rest = {part: scale for part, scale in form.items() if part not in own}
    value = as_sum(rest, build.data(f"{stem}_start", (rows,), start) + product)
    value = replace(predictor, operand=value) if isinstance(predictor, Named) else value

    # Tuning leaves the ratios out, since a kink such as Laplace's would spoil its finite differences.
    probe = Tunable(f"{stem}_probe", (), np.zeros(()))
    ratios = tuple(_ratio(prior, 1 - probe) for prior in scaled.priors if prior.dist.family != "Normal")
    labels = listing(f"`{prior.origin or prior.name}`" for prior in scaled.priors)
    substitution = Substitution(
        scaled.values(unrotated, stem),
        (Prior(standard, STANDARD_NORMAL, centered=True),),
        ratios,
        (
            Rotated(
                standard.name, stem, stem, rotated, scaled.scale, standard, probe=probe if ratios else None
            ),
        ),
    )
    model = substitute(model.map(Rewriter(swaps={predictor: value})), [substitution])
    return model.noting("rotate", f"{labels}: sampled as `{stem}`, along the principal axes of the design.")


def _ratio(prior: Prior, weight: Expr) -> Factor:
    normal = Dist("Normal", {name: prior.dist.args[name] for name in ("mu", "sigma")})
    ratio = catalog.log_density(prior.dist, prior.param) - catalog.log_density(normal, prior.param)
    comment = f"{prior.name} ~ {prior.dist.family}, over the Normal that stands in for it"
    return Factor(f"{prior.name}_prior", weight * ratio, comment)
