"""Log densities of a model in NumPy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from specc import catalog
from specc.evaluate.expressions import Draws, Evaluator
from specc.ir.build import total
from specc.ir.dims import size_of
from specc.ir.model import Likelihood, Model
from specc.ir.nodes import Data, Expr, Named, Scan
from specc.ir.traverse import params_in, walk
from specc.storage import allocate, release

# The elements of the largest array in one chunk of work: 8 MB of float64.
CHUNK = 1_000_000
# With a loop, so many times that for any array and for the loop's states; and the draws that suffice.
_LOOP_CHUNKS, _LOOP_DRAWS = (10, 60), 1_000

Overrides = Mapping[Data, np.ndarray]


def row_density(likelihood: Likelihood) -> Expr:
    """The weighted log density of each row in the likelihood; a scalar where it is joint over its rows."""
    observed = likelihood.observed()
    density = catalog.log_density(observed.dist, observed.value)
    density = total(density, tuple(dim for dim in density.dims if dim is not observed.dims[0]))
    return density if observed.weights is None else observed.weights * density


def density_terms(model: Model) -> list[tuple[str, Expr]]:
    """The named terms whose elements sum to the model's log density."""
    return [
        *((prior.name, catalog.log_density(prior.dist, prior.param)) for prior in model.priors),
        *((likelihood.name, row_density(likelihood)) for likelihood in model.likelihoods),
        *((factor.name, factor.value) for factor in model.factors),
    ]


def chunks(
    draws: Draws, roots: list[Expr], overrides: Overrides | None = None, size: int | None = None
) -> Iterator[Evaluator]:
    """Evaluators over chunks of draws, so short that no intermediate value of `roots` outgrows `size`."""
    return (evaluator for _, evaluator in _runs(draws, roots, overrides, size))


def _runs(
    draws: Draws, roots: list[Expr], overrides: Overrides | None, size: int | None = None
) -> Iterator[tuple[slice, Evaluator]]:
    widest = max((size_of(node.dims) for node in walk(roots) if not node.is_data), default=1)
    step = max(1, (size or CHUNK) // max(1, widest), 0 if size else _draws_for_loops(roots))
    # What no draw changes is computed once for all chunks.
    fixed = Evaluator()
    known = {node: fixed(node) for node in walk(roots, lambda node: not node.is_data) if node.is_data}
    known |= {node: values[None] for node, values in (overrides or {}).items()}
    for start in range(0, draw_count(draws), step):
        run = slice(start, start + step)
        yield run, Evaluator({name: values[run] for name, values in draws.items()}, known)
        release(*draws.values())


def _draws_for_loops(roots: list[Expr]) -> int:
    """A loop's step takes nearly as long for one draw as for a thousand, so its chunks may be larger."""
    nodes = [node for node in walk(roots) if not node.is_data and not isinstance(node, Named)]
    if not any(isinstance(node, Scan) for node in nodes):
        return 0
    limits = ((_LOOP_CHUNKS[isinstance(node, Scan)] * CHUNK) // max(1, size_of(node.dims)) for node in nodes)
    return min(_LOOP_DRAWS, *limits)


def draw_count(draws: Draws) -> int:
    return max(map(len, draws.values()), default=1)


def evaluate_all(roots: list[Expr], draws: Draws, overrides: Overrides | None = None) -> list[np.ndarray]:
    """Each of `roots` at every draw, as (draws, *dims), in chunks of draws."""
    count, is_drawn = draw_count(draws), [bool(params_in(root)) for root in roots]
    found: list[np.ndarray] = []
    for run, evaluator in _runs(draws, roots, overrides):
        for place, values in enumerate(map(evaluator, roots)):
            if not run.start:
                shape = (count, *values.shape[1:])
                found.append(
                    allocate(shape, values.dtype) if is_drawn[place] else np.broadcast_to(values, shape)
                )
            if is_drawn[place]:
                found[place][run] = values
        release(*found)
    return found


def log_density(model: Model, draws: Draws) -> np.ndarray:
    """The joint log density at each draw: constants included, no Jacobian for a prior's bounds."""
    sums = [total(term, term.dims) for _, term in density_terms(model)]
    return np.sum(evaluate_all(sums, draws), axis=0)
