"""What only discrete priors need: a range of whole numbers, Markov chains, and labels that are numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from specc.catalog import lookup
from specc.catalog.bounds import IMPOSSIBLE, pinned
from specc.catalog.calls import Argument, Call, Variable
from specc.catalog.categories import sums_to_one
from specc.catalog.domains import PROBABILITY, Condition, Domain, Support
from specc.catalog.entry import Entry, Parameter, Sampler, own_dim
from specc.catalog.formulas import Tails, log, maximum, named, where
from specc.catalog.scalar import Scalar
from specc.catalog.wrapper import HELD, Wrapper
from specc.ir.build import count, data, include, over, positions, spread, take, total, unnamed
from specc.ir.dims import Dim, Dims
from specc.ir.model import Dist, Model
from specc.ir.nodes import Data, Expr, Number

WHOLE = Domain("a whole number", closed=True, whole=True)


class DiscreteUniform(Scalar):
    def conditions(self, dist: Dist) -> Iterator[Condition]:
        lower, upper = dist.args["lower"], dist.args["upper"]
        yield Condition(lower <= upper, "`lower` must not be above `upper`", lower)


class MarkovChain(Entry):
    """The values are positions among the states, and `states` runs over the two dims of `P`: from, then to.

    `previous` gives the element before each one, or -1 where a chain starts. A new row that stands at the
    time of a fitted one has that row as its `source`; every other element is its own.
    """

    def support(self, dist: Dist) -> Support:
        return Support(Number(0.0), count(states_of(dist)[1]) - 1, discrete=True)

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        return total(_step_density(dist, x), (own_dim(dist),))

    def call(self, dist: Dist, variable: Variable) -> Call | None:
        return self._call("MarkovChain", dist, variable) if variable.backend == "pyro" else None

    def composed_draws(self, dist: Dist, variable: Variable) -> Call:
        return self._call("draw_markov_chain", dist, variable)

    def _call(self, function: str, dist: Dist, variable: Variable) -> Call:
        (state, to), dims = states_of(dist), variable.dims
        args: dict[str, Argument] = {
            "first": variable.array(include(dist.args["first"], to), (*dims, to)),
            "P": variable.array(include(dist.args["P"], state, to), (*dims, state, to)),
            "previous": variable.array(dist.args["previous"], dims[-1:]),
            "size": dims,
        }
        rounds = int(starts_and_depths(previous_of(dist))[1].max()).bit_length()
        return Call(f"{function}({{first}}, {{P}}, {{previous}}, {rounds}, {{size}})", args)

    def conditions(self, dist: Dist) -> Iterator[Condition]:
        _, to = states_of(dist)
        yield sums_to_one("each row of `P`", dist.args["P"], to)
        yield sums_to_one("`first`", dist.args["first"], to)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return self.extend(dist, dims, np.array(False), np.array(0.0), sampler)

    def extend(
        self, dist: Dist, dims: Dims, known_mask: np.ndarray, known_values: np.ndarray, sampler: Sampler
    ) -> np.ndarray:
        """Draws each unknown element given the one before it and all known ones after it."""
        (state, to), shape, previous = states_of(dist), sampler.shape(dims), previous_of(dist)
        moves = sampler.full(dist.args["P"], (*dims, state, to))
        first = sampler.full(dist.args["first"], (*dims, to))
        known = np.broadcast_to(known_mask, shape[1:])
        x = np.where(known, np.broadcast_to(known_values, shape), 0).astype(np.intp)
        marks, levels = sampler.rng.random(shape), levels_of(previous)
        later = _backward_filter(x, known, moves, previous, levels)
        is_valid = np.ones(shape, dtype=bool)
        for level in (level for level in levels if not known[..., level].all()):
            weights = first[..., level, :]
            if previous[level[0]] >= 0:
                before = x[..., previous[level], None, None]
                weights = np.take_along_axis(moves[..., level, :, :], before, -2)[..., 0, :]
            running = (weights if later is None else weights * later[..., level, :]).cumsum(axis=-1)
            drawn = (running[..., :-1] <= marks[..., level, None] * running[..., -1:]).sum(axis=-1)
            x[..., level] = np.where(known[..., level], x[..., level], drawn)
            is_valid[..., level] = known[..., level] | (running[..., -1] > 0)
        return np.where(is_valid, x, np.nan)[..., _values(dist, "source")]


def states_of(chain: Dist) -> tuple[Dim, Dim]:
    state, to = chain.args["states"].dims
    return state, to


def previous_of(chain: Dist) -> np.ndarray:
    return _values(chain, "previous")


def _values(dist: Dist, name: str) -> np.ndarray:
    node = unnamed(dist.args[name])
    assert isinstance(node, Data), name
    return node.values


def at_previous(chain: Dist, x: Expr) -> Expr:
    """x at the element before each one; at any element where a chain starts."""
    dim = own_dim(chain)
    return take(x, {dim: positions(f"{dim.name}_previous", (dim,), np.maximum(previous_of(chain), 0))})


def chain_terms(chain: Dist, before: Expr, now: Expr) -> tuple[Expr, Expr]:
    """The log probability of the state `now` where a chain starts, and where it comes from `before`."""
    state, to = states_of(chain)
    first, moves = (log(pinned(name, chain.args[name], PROBABILITY)) for name in ("first", "P"))
    before, now = named("previous_state", before), named("state", now)
    return take(first, {to: now}), take(moves, {state: before, to: now})


def _step_density(chain: Dist, x: Expr) -> Expr:
    return where(chain.args["previous"] < 0, *chain_terms(chain, at_previous(chain, x), x))


def step_density_anywhere(chain: Dist, x: Expr) -> Expr:
    """The log probability of each element given the one before it; -inf where it is no state."""
    is_state = (x >= 0) * (x < count(states_of(chain)[1]))
    return where(is_state, _step_density(chain, where(is_state, x, 0)), IMPOSSIBLE)


def starts_and_depths(previous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each element, the first of its chain and the number of steps from there, by pointer doubling."""
    starts, depths = (
        np.where(previous < 0, np.arange(len(previous)), previous),
        (previous >= 0).astype(np.intp),
    )
    for _ in range(len(previous).bit_length()):
        starts, depths = starts[starts], depths + depths[starts]
    return starts, depths


def levels_of(previous: np.ndarray) -> list[np.ndarray]:
    """The first elements of all chains, then the second ones, and so on."""
    _, depths = starts_and_depths(previous)
    return np.split(np.argsort(depths, kind="stable"), np.bincount(depths).cumsum()[:-1])


def _backward_filter(
    x: np.ndarray, known: np.ndarray, moves: np.ndarray, previous: np.ndarray, levels: list[np.ndarray]
) -> np.ndarray | None:
    """The later known elements' likelihood for each state; None if no unknown element comes before one."""
    if not (known & ~known[..., previous] & (previous >= 0)).any():
        return None
    later = np.where(known[..., None], x[..., None] == np.arange(moves.shape[-1]), 1.0)
    for level in reversed(levels[1:]):
        message = (moves[..., level, :, :] * later[..., level, None, :]).sum(axis=-1)
        message /= message.max(axis=-1, keepdims=True)
        np.multiply.at(np.moveaxis(later, -2, 0), previous[level], np.moveaxis(message, -2, 0))
    return later


class Numbered(Wrapper):
    """A distribution of labels that are numbers. Its values are those `numbers`, in place of positions."""

    def support(self, dist: Dist) -> Support:
        numbers = _values(dist, "numbers")
        return Support(Number(float(numbers.min())), Number(float(numbers.max())), discrete=True)

    def joint_dims(self, dist: Dist) -> Dims:
        return lookup.entry_of(dist.parts[0]).joint_dims(dist.parts[0])

    def log_density(self, dist: Dist, x: Expr) -> Expr:
        return lookup.log_density(dist.parts[0], position_of(dist, x))

    def value_conditions(self, dist: Dist, x: Expr) -> Iterator[Condition]:
        numbers = dist.args["numbers"]
        holds = over("max", 1 - (x < numbers) - (x > numbers), numbers.dims[0])
        yield Condition(holds, "it must be one of the labels", x)

    def draw(self, dist: Dist, dims: Dims, sampler: Sampler) -> np.ndarray:
        return self.extend(dist, dims, np.array(False), np.array(0.0), sampler)

    def extend(
        self, dist: Dist, dims: Dims, known_mask: np.ndarray, known_values: np.ndarray, sampler: Sampler
    ) -> np.ndarray:
        (part,), numbers = dist.parts, _values(dist, "numbers")
        order = np.argsort(numbers)
        known = order[np.searchsorted(numbers[order], known_values).clip(max=len(order) - 1)]
        drawn = lookup.entry_of(part).extend(part, dims, known_mask, known, sampler)
        return np.append(numbers, np.nan)[np.nan_to_num(drawn, nan=-1).astype(np.intp)]


def numbered(dist: Dist, numbers: np.ndarray | None) -> Dist:
    """`dist` of labels, with `numbers` for its values if the labels spell any."""
    if numbers is None or np.array_equal(numbers, np.arange(len(numbers))):
        return dist
    labels = data("labels", (Dim.counted("label", len(numbers)),), numbers)
    return replace(dist, family="Numbered", args={"numbers": labels}, parts=(dist,))


def labels_of(dist: Dist) -> Dim | None:
    """The labels whose positions are the values of a prior."""
    if dist.family == "MarkovChain":
        return states_of(dist)[0]
    if "cuts" in dist.args:
        return Dim.counted("category", own_dim(dist).size + 1)
    if lookup.entry_of(dist).categorical:
        return own_dim(dist)
    return labels_of(dist.parts[0]) if dist.family == "Mixture" else None


def text_labels(dist: Dist) -> Dim | None:
    """`labels_of`, unless they are numbers. Only the numbers from 0 on are their own positions."""
    labels = labels_of(dist)
    return None if labels is None or labels.labels.tolist() == list(range(labels.size)) else labels


def labels_of_prior(model: Model, name: str) -> Dim | None:
    """`text_labels`, if that is the name of a prior."""
    return next((text_labels(prior.dist) for prior in model.priors if prior.name == name), None)


def unnumbered(dist: Dist) -> Dist:
    return dist.parts[0] if dist.family == "Numbered" else dist


def position_of(dist: Dist, x: Expr) -> Expr:
    """The position of the label that has the value x."""
    return position_among(_values(dist, "numbers"), x) if dist.family == "Numbered" else x


def value_at(dist: Dist, position: Expr) -> Expr:
    """The inverse of `position_of`."""
    if dist.family != "Numbered":
        return position
    numbers = dist.args["numbers"]
    return take(numbers, {numbers.dims[0]: named("position", position)})


def position_among(numbers: np.ndarray, x: Expr) -> Expr:
    """Where x stands among distinct `numbers`. Any other value gets some valid position."""
    if np.array_equal(numbers, numbers[0] + np.arange(len(numbers))):
        return maximum(-maximum(numbers[0] - x, 1.0 - len(numbers)), 0)
    dim, order = Dim.counted("label", len(numbers)), np.argsort(numbers)
    edges = data("label", (dim,), np.append(-np.inf, numbers[order][1:]))
    jumps = data("position_step", (dim,), np.diff(order, prepend=0))
    return spread(total(include(x >= edges, dim) * jumps, (dim,)), x.dims)


def _uniform_tails(x: Expr, lower: Expr, upper: Expr) -> Tails:
    log_count = log(upper - lower + 1)
    return log(x - lower + 1) - log_count, log(upper - x) - log_count


def _internal(*names: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(name, takes="label", by_name=True, optional=True, internal=True) for name in names)


UNIFORM = DiscreteUniform(
    name="DiscreteUniform",
    meaning="any whole number from `lower` to `upper`, which are included",
    parameters=(Parameter("lower", WHOLE), Parameter("upper", WHOLE)),
    lower="lower",
    upper="upper",
    discrete=True,
    logp=lambda x, lower, upper: -log(upper - lower + 1),
    tails=_uniform_tails,
    expected=lambda lower, upper: (lower + upper) / 2,
    random=lambda rng, size, lower, upper: np.floor(lower + (upper - lower + 1) * rng.random(size)),
    pymc_export="pm.DiscreteUniform(lower={lower}, upper={upper})",
    draw_helper="draw_discrete_uniform({lower}, {upper}, {size})",
)
CHAIN = MarkovChain(
    name="MarkovChain",
    meaning="states along the prior's last dim, with the transition matrix `P` and the initial "
    "probabilities `first`",
    parameters=(
        Parameter("P", PROBABILITY, "matrix"),
        Parameter("first", PROBABILITY, "vector", by_name=True, optional=True),
        *(Parameter(name, takes="label", by_name=True, optional=True) for name in ("by", "gaps")),
        *_internal("states", "previous", "source"),
    ),
    own_dim="joint",
    categorical=True,
)
# Lowering adds this; users never write it.
NUMBERED = Numbered(
    name="Numbered", meaning="the number that a label of `d` spells", parameters=(HELD, *_internal("numbers"))
)
