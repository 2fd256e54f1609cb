"""The pointwise log likelihood of the model as written, computed a chunk of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from specc.analysis.cavity import reads_discrete, summed_row_density
from specc.analysis.fitted import Fitted
from specc.analysis.outcomes import Scored, rows_of, scored_tables
from specc.analysis.predictive.realisation import Realisation
from specc.catalog.formulas import log_normal, sqrt, where
from specc.evaluate.density import chunks, evaluate_all, row_density
from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim, Dims, size_of
from specc.ir.model import Likelihood, Model
from specc.ir.nodes import Concat, Data, Expr, Number, Param, Scan, Take
from specc.ir.rows import RowSelector
from specc.ir.steps import Steps
from specc.ir.traverse import Rewriter, walk
from specc.passes.collapse import collapse
from specc.passes.defer import defer
from specc.passes.discrete.draws import chunk_size
from specc.passes.guard import guard
from specc.passes.hoist import hoist
from specc.passes.merge import Groups
from specc.passes.pipeline import rewrite
from specc.passes.sum_out import sum_out
from specc.threads import in_runs

_CHUNK = 400_000  # rows times draws, for one thread
_SMALL = 5_000  # elements of a value that may always be held at every draw


def by_row(
    fitted: Fitted, table: Scored, reduce: Callable[..., np.ndarray], beside: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """`reduce` of the table's log likelihoods. It takes (rows, draws), and gives (rows, ...).

    The outcomes of a row are summed, with their weights. Equal rows are computed once.
    Each array `beside` has a number for each row, and is passed on as (rows, 1).
    """
    rows = Dim.counted("row", len(table.rows))
    if any(reads_discrete(fitted.model, each) for each in table.likelihoods):
        return _summed_by_row(fitted, table, rows, reduce, beside)
    density, draws = _with_shared_parts(_density(table, rows), rows, fitted)
    columns = [build.data("beside", (rows,), each) for each in beside]
    groups = Groups.of([density, *columns], rows, np.arange(rows.size), "distinct")
    density, distinct = groups.select(density), groups.dim
    beside = [constant(groups.select(each))[:, None] for each in columns]
    step = max(1, _CHUNK // fitted.count)
    # A long recurrence goes on from the chunks before, where each chunk would run all of it.
    is_stepped = any(isinstance(node, Scan) and isinstance(node.dim, Steps) for node in walk([density]))
    # Of a long prior, only the labels that a chunk's rows look up are read.
    is_long = any(values[0].size > _SMALL for values in draws.values())
    source = Realisation(fitted.lowered, draws, fitted.count, 0) if is_stepped or is_long else None

    def chunk(part: slice) -> np.ndarray:
        at = np.arange(part.start, part.stop)
        if source is None:
            (values,) = evaluate_all([RowSelector(distinct, at)(density)], draws)
        else:
            values = source.at(density, distinct, at)
        with np.errstate(all="ignore"):
            return reduce(np.ascontiguousarray(values.T), *(each[part] for each in beside))

    return np.concatenate(list(in_runs(chunk, distinct.size, step)))[groups.labels]


def _summed_by_row(
    fitted: Fitted, table: Scored, rows: Dim, reduce: Callable[..., np.ndarray], beside: Sequence[np.ndarray]
) -> np.ndarray:
    """Each row given the others. They share their discrete priors, so the chunks are of draws."""
    density = build.spread(summed_row_density(fitted.model, table, rows), (rows,))
    values, start = np.empty((rows.size, fitted.count)), 0
    for evaluate in chunks(fitted.draws, [density], size=chunk_size([density])):
        run = slice(start, start := start + len(evaluate(fitted.model.priors[0].param)))
        values[:, run] = evaluate(density).T
    step = max(1, _CHUNK // fitted.count)
    with np.errstate(all="ignore"):
        parts = (slice(at, at + step) for at in range(0, rows.size, step))
        return np.concatenate([reduce(values[at], *(each[at, None] for each in beside)) for at in parts])


def log_likelihoods(fitted: Fitted) -> dict[str, tuple[Dims, np.ndarray]]:
    """All of them at once, as (chain, draw, row) for each table, under its outcomes' names."""
    return {
        table.name: (
            (Dim(table.dim.name, table.dim.labels[table.rows]),),
            by_row(fitted, table, lambda values: values).T.reshape(*fitted.shape, -1),
        )
        for table in scored_tables(fitted.lowered)
    }


def likelihood_alone(model: Model) -> Model:
    """A model whose density is the whole likelihood, rewritten to be quick, and none of the priors."""
    merged = rewrite(model, (defer, sum_out, guard, hoist, collapse))
    return Model(model.name, (), likelihoods=merged.likelihoods, factors=merged.factors)


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    top = np.nan_to_num(values.max(axis=-1, keepdims=True), neginf=0.0)
    shifted = values - top
    with np.errstate(divide="ignore"):
        return np.log(np.exp(shifted, out=shifted).mean(axis=-1)) + top[..., 0]


def _density(table: Scored, rows: Dim) -> Expr:
    terms = []
    for likelihood in hoist(Model("", (), likelihoods=table.likelihoods)).likelihoods:
        observed, own = likelihood.observed(), rows_of(likelihood)
        dim = observed.dims[0]
        density = _conditional_density(observed) if observed.dist.over is dim else row_density(observed)
        at = np.searchsorted(own, table.rows).clip(max=len(own) - 1)
        term = RowSelector(dim, at, rows)(build.include(density, dim))
        has_it = own[at] == table.rows
        terms.append(term if has_it.all() else where(build.data("scored", (rows,), has_it), term, 0))
    return build.add_all(terms)


def _conditional_density(process: Likelihood) -> Expr:
    """Of each row of a GP given all others: with the precision Q, its residual is (Q r)[i] / Q[i, i]."""
    dim, args = process.dims[0], process.dist.args
    factor = build.cholesky(args["cov"], dim)
    inverse = build.solve_lower(factor, build.identity(dim), dim)
    precision = build.total(inverse**2, (dim,))
    residual = build.rename(process.value - args["mu"], dim, dim.twin)
    weighted = build.dot(build.dot(inverse, residual, dim.twin), inverse, dim)
    return build.rename(log_normal(weighted / precision, 0, 1 / sqrt(precision)), dim.twin, dim)


def _with_shared_parts(density: Expr, rows: Dim, fitted: Fitted) -> tuple[Expr, dict[str, np.ndarray]]:
    """Computes once what every chunk of rows would need, such as group means, and adds it to the draws.

    A value larger than the fit's own draws is not kept: only the elements that are looked up are computed.
    """
    most = max(_SMALL, sum(size_of(prior.dims) for prior in fitted.model.priors))

    def narrowed(node: Expr) -> Expr:
        if not isinstance(node, Take) or node.picked != (rows,) or len(node.over) > 1:
            return node
        if node.source.is_data or size_of(node.source.dims) <= most:
            return node
        return build.spread(
            _looked_up(node.source, node.over[0], constant(node.positions[0]), rows), node.dims
        )

    for _ in range(3):  # a look-up may uncover another
        density = Rewriter(narrowed)(density)
    shared = [
        node
        for node in walk([density], lambda node: rows in node.dims)
        if rows not in node.dims and not isinstance(node, Param | Data | Number)
    ]
    drawn = [node for node in shared if not node.is_data and size_of(node.dims) <= most]
    names = {node: fitted.model.fresh(f"shared {place}") for place, node in enumerate(drawn)}
    swaps: dict[Expr, Expr] = {
        node: Data("known", node.dims, constant(node)) for node in shared if node.is_data
    }
    swaps |= {node: Param(name, node.dims) for node, name in names.items()}
    values = dict(zip(names.values(), evaluate_all(drawn, fitted.draws), strict=True))
    return Rewriter(swaps=swaps)(density), fitted.draws | values


def _looked_up(source: Expr, dim: Dim, at: np.ndarray, rows: Dim) -> Expr:
    """`source` at a position along `dim` for each row, without computing the rest of it."""
    if not isinstance(source, Concat) or source.dim is not dim:
        return RowSelector(dim, at, rows)(source)
    result: Expr = Number(0.0)
    start = 0
    for part, own in zip(source.operands, source.along, strict=True):
        picked = part if own is None else RowSelector(own, (at - start).clip(0, own.size - 1), rows)(part)
        result = where(build.data("is_in_part", (rows,), at >= start), picked, result)
        start += 1 if own is None else own.size
    return result
