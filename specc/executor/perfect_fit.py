"""Refuses a regression without residuals, whose sd has no posterior to sample."""

from __future__ import annotations

import numpy as np

from specc import catalog
from specc.cores import one_blas_thread
from specc.errors import DataError
from specc.evaluate.density import log_density
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.model import Model, Prior
from specc.ir.traverse import params_in
from specc.passes.affine import linear_part, matrix_rows
from specc.passes.coefficients import total_size
from specc.passes.gaussian import GaussianRows

_MOST_COEFFICIENTS = 100  # with more, the check would slow the fits that pass it
_ROUNDING = 1e-14  # of the outcome's size; smaller residuals are none
_PROBES = _ROUNDING * np.array([100.0, 10.0])  # values of the sd just above that
_LEAST_FALL = 1e-6  # in log mass from one to the other, to count as more than rounding


def refuse_perfect_fit(model: Model) -> None:
    """With no residuals the likelihood grows as sd ** -(rows - rank), which few priors hold off 0."""
    if model.factors or len(model.likelihoods) != 1:
        return
    if (gaussian := GaussianRows.of(model.likelihoods[0].observed())) is None:
        return
    sd = next((prior for prior in model.priors if prior.param is build.unnamed(gaussian.sigma)), None)
    if sd is None or sd.dims or sd.parents or any(sd.name in prior.parents for prior in model.priors):
        return
    if (lower := catalog.support(sd.dist).lower) is None or constant(lower).any():
        return
    names = params_in(gaussian.mu)
    priors = [prior for prior in model.priors if prior.name in names]
    if total_size(priors) > _MOST_COEFFICIENTS or not all(map(_is_free, priors)) or sd.name in names:
        return
    with np.errstate(all="ignore"), one_blas_thread():
        if not priors or not linear_part(gaussian.mu) or (rank := _rank_if_perfect(gaussian, priors)) is None:
            return
        probes = _PROBES * (np.abs(gaussian.y).max() or 1)
        spare = gaussian.count.sum() - rank
        larger, smaller = log_density(Model("", (sd,)), {sd.name: probes}) + (1 - spare) * np.log(probes)
    if spare > 0 and np.isfinite(smaller) and smaller > larger - _LEAST_FALL:
        raise DataError(
            f"the model fits `{gaussian.name}` with no residuals, so the posterior of `{sd.name}` is "
            "improper or collapses to 0",
            help=f"check whether `{gaussian.name}` is constant or computed from its predictors; if that is "
            f"meant, put the precision of its values in place of `{sd.name}`",
        )


def _is_free(prior: Prior) -> bool:
    support = catalog.support(prior.dist)
    return not (support.bounds or support.joint or support.discrete)


def _rank_if_perfect(gaussian: GaussianRows, priors: list[Prior]) -> int | None:
    """Of the design. Most data show a residual in their first rows, so the rest are not read."""
    upper, start, rank = np.empty((0, total_size(priors) + 1)), 0, None
    for rows in matrix_rows(build.include(gaussian.mu, gaussian.rows), priors):
        at, start = slice(start, start + len(rows)), start + len(rows)
        rows[:, -1] -= gaussian.y[at]
        upper = np.asarray(np.linalg.qr(np.vstack([upper, rows * (gaussian.count[at, None] > 0)]), mode="r"))
        if not np.isfinite(upper).all():
            return None
        lengths = np.linalg.norm(upper, axis=0)
        unit = upper / np.where(lengths > 0, lengths, 1)
        solution, _, rank, _ = np.linalg.lstsq(unit[:, :-1], unit[:, -1], rcond=None)
        if np.linalg.norm(unit[:, :-1] @ solution - unit[:, -1]) > _ROUNDING:
            return None
    return None if rank is None else int(rank)
