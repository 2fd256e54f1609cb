"""The marginal likelihood of a linear-Gaussian model, in closed form."""

from __future__ import annotations

import math

import numpy as np

from specc.evaluate.density import density_terms
from specc.evaluate.expressions import constant
from specc.evaluate.space import FlatSpace
from specc.ir import build
from specc.ir.dims import without
from specc.ir.model import Model
from specc.ir.nodes import Dot, Expr, Number
from specc.passes.affine import linear_part, matrix_rows
from specc.passes.collapse import collapse
from specc.passes.constrain import constrain
from specc.passes.defer import defer
from specc.passes.hoist import hoist
from specc.passes.linear import ONE, linear_form
from specc.passes.pipeline import rewrite
from specc.passes.ranges import is_bounded

MOST_PARAMETERS = 5_000


class NoClosedForm(Exception):
    """Its text says what stands in the way, in the user's names."""


def integrate(model: Model) -> float:
    """The log of the density's integral over all priors, where its log is a sum of squares of linear terms.

        c - |A w - b|^2 / 2   =>   c + size log(2 pi) / 2 - log |det R| - r^2 / 2

    Here [A, b] = Q [[R, z], [0, r]]. Nothing is squared before that, so badly scaled columns lose no digits.
    """
    for prior in model.priors:
        if is_bounded(prior.dist):
            raise NoClosedForm(f"`{prior.name}` is not Normal")
    space = FlatSpace(rewrite(model, (defer, hoist, constrain, collapse)))
    offset, residuals = _as_squares(space.model)
    if (size := space.size) > MOST_PARAMETERS:
        raise NoClosedForm(f"its {size:,} parameters are over the limit of {MOST_PARAMETERS:,}")
    upper, waiting = np.zeros((size + 1, size + 1)), []
    for block in (block for residual in residuals for block in matrix_rows(residual, space.model.priors)):
        waiting.append(block)
        if sum(map(len, waiting)) > size:
            upper, waiting = _triangle([upper, *waiting]), []
    diagonal = np.abs(np.diagonal(_triangle([upper, *waiting])))
    return offset + size * math.log(2 * math.pi) / 2 - np.log(diagonal[:-1]).sum() - diagonal[-1] ** 2 / 2


def _triangle(blocks: list[np.ndarray]) -> np.ndarray:
    """R of the stacked rows. Sorting them by size, largest first, keeps Householder QR stable."""
    rows = np.vstack(blocks)
    return np.asarray(np.linalg.qr(rows[np.argsort(-np.abs(rows[:, :-1]).max(axis=1, initial=0))], mode="r"))


def _as_squares(model: Model) -> tuple[float, list[Expr]]:
    """The log density as a constant less half the squares of some affine expressions."""
    offset, residuals = 0.0, []
    pending: list[tuple[str, Expr, Expr]] = [(name, ONE, term) for name, term in density_terms(model)]
    while pending:
        name, scale, term = pending.pop()
        for part, coefficient in linear_form(term).items():
            weight = build.total(scale * coefficient, without(term.dims, *(part.dims if part else ())))
            if part is None:
                offset += float(constant(weight))
            elif part.calls("sum"):
                pending.append((name, weight, part.children[0]))
            elif isinstance(part, Dot):
                pending.append((name, weight, part.operands[0] * part.operands[1]))
            elif _is_square(part) and linear_part(part.children[0]) and (constant(weight) <= 0).all():
                residuals.append((-2 * weight) ** 0.5 * part.children[0])
            else:
                raise NoClosedForm(f"`{name}` is not Normal with a known scale and a linear mean")
    return offset, residuals


def _is_square(node: Expr) -> bool:
    return node.calls("**") and isinstance(power := node.children[1], Number) and power.value == 2
