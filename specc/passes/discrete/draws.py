"""Draws of the discrete priors, from their exact conditional at each draw of the others."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from specc.catalog.discrete import levels_of
from specc.errors import SpecError, quoted
from specc.evaluate.density import chunks
from specc.evaluate.expressions import Draws, Evaluator
from specc.ir.dims import Dim, shape_of
from specc.ir.model import Model
from specc.ir.nodes import Expr, Param, Scan
from specc.ir.traverse import walk
from specc.passes.discrete.plan import Plan, Step, plan_of
from specc.passes.discrete.repeats import Merged, merged
from specc.passes.discrete.variables import Variable
from specc.storage import allocate, release
from specc.threads import in_order

# The elements of a chunk's largest array. The fewest stay in cache, but each chunk runs every loop in Python.
_SHORTEST_CHUNK, _CHUNK_PER_STEP, _LONGEST_CHUNK = 200_000, 20_000, 4_000_000


def draw_discrete(
    model: Model, draws: Draws, count: int, rng: np.random.Generator | None
) -> dict[str, np.ndarray]:
    """Samples the plan's steps in reverse, each given those that were summed after it.

    Whole numbers come in the smallest integer type that holds them.
    """
    reduction = "max" if rng is None else "logsumexp"
    plan = plan_of(model, reduction)
    sources = {step.variable: merged(step, reduction) or _unmerged(step) for step in plan.steps}
    latents = [(step.variable, latent) for step in plan.steps for latent in step.variable.blocks]
    out = {each.name: allocate((count, *shape_of(each.prior.dims)), each.dtype) for _, each in latents}
    # The beliefs may lack the plates, which the draws never do.
    roots = [
        node for own, each in sources.items() for node in (each.step.belief, each.step.pair, _states(own))
    ]
    numbers = Param("", ())
    waiting = dict(enumerate(chunks({**draws, "": np.arange(count)}, roots, size=chunk_size(roots))))
    # A stream for each chunk, so that the threads change no draw.
    streams = [None] * len(waiting) if rng is None else rng.spawn(len(waiting))

    def draw_chunk(number: int) -> None:
        evaluate = waiting.pop(number)
        first, size = int(evaluate(numbers)[0]), len(evaluate(numbers))
        states: dict[Variable, np.ndarray] = {}
        for variable, source in reversed(sources.items()):
            states[variable] = _draw(plan, variable, source, evaluate, states, size, streams[number])
        for variable, latent in latents:
            digits = variable.digits(latent, states[variable].T[variable.blocks[latent]].T)
            values = latent.values_at(digits.reshape(size, *shape_of(latent.prior.dims)))
            out[latent.name][first : first + size] = values

    for _ in in_order(draw_chunk, list(waiting)):
        release(*out.values())
    return out


def chunk_size(roots: list[Expr]) -> int:
    steps = max((node.dim.size for node in walk(roots) if isinstance(node, Scan)), default=0)
    return min(max(_SHORTEST_CHUNK, _CHUNK_PER_STEP * steps), _LONGEST_CHUNK)


def _unmerged(step: Step) -> Merged:
    groups = step.variable.groups
    return Merged(step, np.ones(groups.max() + 1), np.arange(len(groups)))


def _states(variable: Variable) -> Expr:
    return Param("states", (variable.plate, variable.now))


def _draw(
    plan: Plan,
    variable: Variable,
    source: Merged,
    evaluate: Evaluator,
    states: dict[Variable, np.ndarray],
    count: int,
    rng: np.random.Generator | None,
) -> np.ndarray:
    """As (draws, blocks). NumPy is slow along a short last axis, so states come first and draws last."""
    step, each_draw = source.step, np.arange(count)
    own = step.variable

    def given(node: Expr, *axes: Dim) -> np.ndarray:
        context = [dim for dim in step.context if dim in node.dims]
        dims = (own.plate, *context, *axes)
        values = np.broadcast_to(evaluate(node, dims), (count, *shape_of(dims)))
        if chosen := [states[plan.owner(dim)][:, step.context[dim]] for dim in context]:
            values = values[(each_draw[:, None], np.arange(own.plate.size), *chosen)]
        return values.T

    belief = np.ascontiguousarray(given(step.belief, own.now), dtype=np.float64)
    if not variable.is_chain:
        return _choose(variable, belief.take(source.blocks, axis=1), rng).T
    # As (before, now * block * draw), since one index is several times as fast as three.
    pair = given(step.pair, own.now, own.before)
    blocks = pair.shape[2] if pair.strides[2] else 1
    moves = pair[:, :, :blocks].reshape(variable.states, -1)
    drawn = np.empty((variable.plate.size, count), dtype=_state_type(variable))
    for depth, level in enumerate(levels_of(variable.following)):
        logits = belief.take(source.blocks[level], axis=1)
        if depth:
            following = variable.following[level]
            places = drawn[following].astype(np.intp) * (blocks * count) + each_draw
            logits += moves.take(places + source.blocks[following, None] % blocks * count, axis=1)
        drawn[level] = _choose(variable, logits, rng)
    return drawn.T


def _choose(variable: Variable, logits: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    """A position along the first axis. It overwrites `logits`."""
    if not np.isfinite(top := logits.max(axis=0)).all():
        message = f"no value of {quoted(variable.names)} makes the data possible"
        help = "widen the prior's bounds, or correct the rows that it cannot give"
        raise SpecError(message, next(iter(variable.blocks)).prior.span, help)
    if rng is None:
        return np.asarray(logits.argmax(axis=0))
    running = np.exp(np.subtract(logits, top, out=logits), out=logits)
    for earlier, later in pairwise(running):  # Several times as fast as `cumsum` along this axis.
        later += earlier
    return np.asarray(
        (running[:-1] <= rng.random(top.shape) * running[-1]).sum(axis=0, dtype=_state_type(variable))
    )


def _state_type(variable: Variable) -> np.dtype:
    return np.min_scalar_type(-variable.states)
