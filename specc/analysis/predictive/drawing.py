"""Drawing from a distribution: label by label where they are independent, otherwise a few draws at a time."""

from __future__ import annotations

from typing import cast

import numpy as np

from specc import catalog
from specc.analysis.predictive.narrowing import Narrowed, Narrower
from specc.analysis.predictive.streams import Stratum, Streams, generators, mix
from specc.catalog.multivariate import drawn_from
from specc.evaluate.density import CHUNK, chunks
from specc.evaluate.expressions import Evaluator
from specc.ir.dims import Dim, Dims, shape_of, size_of
from specc.ir.model import Dist
from specc.ir.nodes import Param
from specc.ir.rows import RowSelector
from specc.ir.wrappers import families

# These draw again until a value fits, so their calls have sizes of their own.
_REJECTING = {"Truncated", "Hurdle"}

# Which elements are known, and their values, as `Entry.extend` takes them.
Known = tuple[np.ndarray, np.ndarray]


def draw_labels(
    source: Narrower,
    dist: Dist,
    dims: Dims,
    dim: Dim,
    positions: np.ndarray,
    keys: np.ndarray,
    known: Known | None = None,
    stratum: Stratum | None = None,
) -> np.ndarray:
    """Draws at those positions along `dim`, each from the stream of its key."""
    narrowed = source.narrow(dist.expressions(), dim, positions)
    return draw_narrowed(narrowed, dist, dims, keys, source.count, known, stratum)


def draw_narrowed(
    narrowed: Narrowed,
    dist: Dist,
    dims: Dims,
    keys: np.ndarray,
    count: int,
    known: Known | None = None,
    stratum: Stratum | None = None,
) -> np.ndarray:
    dist, dims = dist.map(narrowed.nodes.__getitem__), narrowed.dims(dims)
    axis, evaluator = dims.index(narrowed.into), Evaluator(narrowed.draws)
    is_plain_vector = dist.family == "MvNormal" and len(dims) == 2 and known is None
    if is_plain_vector or not (families(dist) & _REJECTING or _is_joint(dist)):
        streams = cast(np.random.Generator, Streams(keys, 1 + axis, stratum))
        return _draw(dist, dims, evaluator, streams, count, known)
    parts = []
    for place, generator in enumerate(generators(mix(keys, stratum.place) if stratum else keys)):
        select = RowSelector(narrowed.into, np.array([place]))
        own = known and (known[0].take([place], axis), known[1].take([place], 1 + axis))
        one = Evaluator(narrowed.draws)
        parts.append(_draw(dist.map(select), select.dims(dims), one, generator, count, own))
    return np.concatenate(parts, axis=1 + axis)


def draw_whole(source: Narrower, dist: Dist, like: Param, key: int, known: Known | None = None) -> np.ndarray:
    """Draws of all the elements of `like`, from one stream."""
    source.refuse_large(like)
    rewrite, draws = source.bound(list(dist.expressions()))
    dist, rng = dist.map(rewrite), np.random.default_rng(key)
    out, start = np.empty((source.count, *shape_of(like.dims))), 0
    roots = drawn_from(dist)
    # Each chunk factorises a known matrix anew, so it may be as large as that.
    size = max([CHUNK, *(size_of(node.dims) for node in roots if node.is_data)])
    for evaluator in chunks(draws, [like, *roots], size=size):
        run = slice(start, start := start + len(evaluator(Param("", ()))))
        part = known and (known[0], known[1][run])
        out[run] = _draw(dist, like.dims, evaluator, rng, len(out[run]), part)
    return out


def _is_joint(dist: Dist) -> bool:
    return bool(catalog.entry_of(dist).joint_dims(dist)) or any(map(_is_joint, dist.parts))


def _draw(
    dist: Dist, dims: Dims, evaluator: Evaluator, rng: np.random.Generator, count: int, known: Known | None
) -> np.ndarray:
    entry, sampler = catalog.entry_of(dist), evaluator.sampler(rng, count)
    with np.errstate(all="ignore"):
        if known is None or not known[0].any():
            return entry.draw(dist, dims, sampler)
        return entry.extend(dist, dims, *known, sampler)
