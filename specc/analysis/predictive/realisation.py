"""A model's priors and outcomes at a number of draws: taken from a fit where it has them, or else drawn."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import replace
from functools import cache

import numpy as np

from specc import catalog
from specc.analysis.outcomes import rows_of
from specc.analysis.predictive.drawing import Known, draw_labels, draw_whole
from specc.analysis.predictive.feed import Feed
from specc.analysis.predictive.narrowing import SMALL, Narrower
from specc.analysis.predictive.streams import Stratum, content_keys, mix, text_keys
from specc.data import label_numbers
from specc.errors import SpecError
from specc.evaluate.expressions import Draws
from specc.ir.dims import Dim, shape_of, size_of
from specc.ir.model import Likelihood, Prior
from specc.ir.nodes import Expr, Param
from specc.ir.traverse import Rewriter, params_in, walk
from specc.ir.wrappers import uncensored
from specc.lower import Extended, Key, Lag, Lowered, predictor_columns
from specc.passes.hoist import hoist
from specc.storage import is_large, take

# The draws behind an expected value that has no formula.
REPEATS = 100


def outcome_keys(rows: np.ndarray, name: str, seed: int) -> np.ndarray:
    """The keys of an outcome's random streams, from those of its rows."""
    return mix(rows, _salt(seed, f"`outcome {name}"))


def _salt(seed: int, name: str) -> np.ndarray:
    return text_keys([f"{seed} {name}"])


class Realisation(Narrower):
    """`known` has the leading block of some priors. All else follows from `seed`, however it is asked for.

    `model` is that of `lowered` with draws in place of unknown lagged outcomes: evaluate its expressions.
    Rows without a key get their random numbers from their predictors, but for the columns `ignored`.
    """

    def __init__(
        self, lowered: Lowered, known: Draws, count: int, seed: int, ignored: Collection[Key] = ()
    ) -> None:
        super().__init__(count)
        self.lowered, self._known, self._seed, self._ignored = lowered, known, seed, ignored
        fed = [lag for lag in lowered.lags if lag.has_unknown]
        # No name in a spec holds a backtick.
        self._lags = {f"`lag {place}": lag for place, lag in enumerate(fed)}
        swaps: dict[Expr, Expr] = {lag.node: Param(name, lag.node.dims) for name, lag in self._lags.items()}
        model = lowered.model.map(Rewriter(swaps=swaps)) if fed else lowered.model
        # Gathering a design matrix costs as much as one draw.
        self.model = hoist(model) if count > 1 else model
        self._priors = {prior.name: prior for prior in self.model.priors}
        self._likelihoods = {each.name: each for each in self.model.likelihoods}
        self._imputed = {cells.prior: name for name, cells in lowered.imputed.items()}
        self._feed = Feed({each.name: self._lags_of(each) for each in self.model.likelihoods})
        # Not caches of methods, which would refer back to this and so outlive its last use.
        self._label_keys: dict[Dim, np.ndarray] = {}
        self._joint: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        # A copy in which a label's draws lie together, and so are quick to pick.
        self._by_label = cache(lambda name, axis: np.ascontiguousarray(np.moveaxis(known[name], axis, 0)))
        self._pending: set[str] = set()
        self._repeat: tuple[Realisation, Stratum] | None = None

    @classmethod
    def continuing(
        cls, lowered: Extended, draws: Draws, seed: int, ignored: Collection[Key] = ()
    ) -> Realisation:
        """From the draws of the fit that `lowered` extends."""
        known = {name: draws[own.name] for name, own in lowered.fitted.items() if own.name is not None}
        return cls(lowered, known, max(map(len, draws.values()), default=1), seed, ignored)

    def has_mediators(self, roots: Iterable[Expr]) -> bool:
        """Whether they read the draws of another outcome. Those of a forecast's history are no mediators."""
        return not self._lags and any(isinstance(each, Param) and self.is_fed(each) for each in walk(roots))

    def repeated(self, stratum: Stratum) -> Realisation:
        """With the same priors and new groups, and other draws of the outcomes."""
        other = copy(self)
        Narrower.__init__(other, self.count)
        other._repeat, other._joint, other._pending = (self, stratum), {}, set()
        return other

    def whole(self, node: Expr) -> np.ndarray:
        if self._repeat and all(self._is_known(each) for each in walk([node]) if isinstance(each, Param)):
            return self._repeat[0].whole(node)  # One copy serves all repeats.
        return super().whole(node)

    def outcomes(self, likelihood: Likelihood, rows: np.ndarray) -> np.ndarray:
        """Uncensored draws at those positions along the rows. A category is its position."""
        if any(lag.outcome == likelihood.name for lag in self._lags.values()) and len(rows):
            with self.lock:
                return self._feed(likelihood.name, rows, self._drawn)
        return self._drawn(likelihood.name, rows)

    def averages(
        self, likelihood: Likelihood, rows: np.ndarray, above: np.ndarray | None = None
    ) -> np.ndarray:
        """The mean of `REPEATS` outcomes at each draw, or their share `above` each value."""
        dim, *others = likelihood.dims
        dist, dims = uncensored(likelihood.dist), (dim, Dim.counted("repeat", REPEATS), *others)
        keys = mix(self._keys(dim)[rows], self._salt(f"`mean {likelihood.name}"))
        runs = self.runs(dist.expressions(), dim, len(rows), size_of(dims[1:]))
        parts = (draw_labels(self, dist, dims, dim, rows[run], keys[run]) for run in runs)
        if above is None:
            return np.hstack([part.mean(2) for part in parts])
        return np.hstack([np.stack([(part > value).mean(2) for value in above], 2) for part in parts])

    def is_fed(self, param: Param) -> bool:
        return param.name in self._lags or (param.name in self._imputed and not self._is_known(param))

    def param_whole(self, param: Param) -> np.ndarray:
        if self._is_known(param):
            return _floats(self._known[param.name])
        if param.name in self._pending:
            message = "a row cannot be drawn from earlier ones through a function of all rows"
            raise SpecError(message, help="use `lag` row by row, outside `cumsum` and the like")
        if (dim := self._free_dim(param)) is None:
            key = int(self._salt(param.name)[0])
            return draw_whole(self, self._priors[param.name].dist, param, key, self._block(param))
        self.refuse_large(param)
        self._pending.add(param.name)
        try:
            return self._new_at(param, dim, np.arange(dim.size))
        finally:
            self._pending.remove(param.name)

    def param_at(self, param: Param, dim: Dim, positions: np.ndarray) -> np.ndarray:
        axis, known = 1 + param.dims.index(dim), self._known.get(param.name)
        if known is not None and self._covers(param, dim, positions):
            if is_large(known.nbytes):
                return _floats(take(known, positions, axis))
            return _floats(np.moveaxis(self._by_label(param.name, axis)[positions], 0, axis))
        is_small = size_of(param.dims) * self.count <= SMALL and not self.is_fed(param)
        if is_small or dim is not self._free_dim(param):
            return self.whole(param).take(positions, axis)
        return self._new_at(param, dim, positions)

    def _is_known(self, param: Param) -> bool:
        return param.name in self._known and self._known[param.name].shape[1:] == shape_of(param.dims)

    def _covers(self, param: Param, dim: Dim, positions: np.ndarray) -> bool:
        needed = (positions.max(initial=-1) + 1 if each is dim else each.size for each in param.dims)
        return all(size >= need for size, need in zip(self._known[param.name].shape[1:], needed, strict=True))

    def _free_dim(self, param: Param) -> Dim | None:
        """The longest dim that has new labels, and along which they are drawn independently."""
        if self.is_fed(param):
            return param.dims[0]
        dist, known = self._priors[param.name].dist, self._known.get(param.name)
        joint = catalog.entry_of(dist).joint_dims(dist)
        sizes = (0,) * len(param.dims) if known is None else known.shape[1:]
        grown = [dim for dim, size in zip(param.dims, sizes, strict=True) if size < dim.size]
        return max((dim for dim in grown if dim not in joint), key=lambda dim: dim.size, default=None)

    def _block(
        self, param: Param, dim: Dim | None = None, positions: np.ndarray | None = None
    ) -> Known | None:
        """What is known of a prior, or of those positions along `dim`, in the shape of all of it."""
        if (known := self._known.get(param.name)) is None or not known.size:
            return None
        places = [positions if each is dim else np.arange(each.size) for each in param.dims]
        grid = np.ix_(*(np.asarray(each) for each in places))
        mask = np.ones([each.size for each in grid], dtype=bool)
        for at, size in zip(grid, known.shape[1:], strict=True):
            mask &= at < size
        clipped = (np.minimum(at, size - 1) for at, size in zip(grid, known.shape[1:], strict=True))
        return mask, _floats(known[(slice(None), *clipped)])

    def _new_at(self, param: Param, dim: Dim, positions: np.ndarray) -> np.ndarray:
        if param.name in self._lags:
            return self._lagged(self._lags[param.name], positions)
        prior, axis, known = self._priors[param.name], 1 + param.dims.index(dim), self._known.get(param.name)
        if param.name in self._imputed:
            return self._cells(prior, positions)
        out = np.empty((self.count, *(len(positions) if each is dim else each.size for each in param.dims)))
        by_label, is_new = np.moveaxis(out, axis, 0), np.ones(len(positions), dtype=bool)
        # Unless another dim has grown too, a label is either wholly fitted or wholly new.
        is_mixed = known is not None and not self._covers(param, dim, positions[:0])
        if known is not None and not is_mixed:
            is_new = positions >= known.shape[axis]
            by_label[~is_new] = np.moveaxis(take(known, positions[~is_new], axis), axis, 0)
        places = np.flatnonzero(is_new)
        for run in self.runs([param, *prior.dist.expressions()], dim, len(places)):
            at = positions[places[run]]
            keys = mix(self._keys(dim)[at], self._salt(param.name))
            block = self._block(param, dim, at) if is_mixed else None
            drawn = draw_labels(self, prior.dist, param.dims, dim, at, keys, block)
            by_label[places[run]] = np.moveaxis(drawn, axis, 0)
        return out

    def _cells(self, prior: Prior, positions: np.ndarray) -> np.ndarray:
        """Empty cells of an outcome that is a predictor too: new ones are that outcome's own draws."""
        name, known = self._imputed[prior.name], self._known.get(prior.name)
        is_new = positions >= (0 if known is None else known.shape[1])
        out = np.empty((self.count, len(positions), *shape_of(prior.dims[1:])))
        out[:, is_new] = self._as_numbers(name, self.lowered.imputed[name].rows[positions[is_new]])
        if known is not None:
            out[:, ~is_new] = known[:, positions[~is_new]]
        return out

    def _lagged(self, lag: Lag, positions: np.ndarray) -> np.ndarray:
        values, rows = lag.node.values[positions], lag.rows[positions]
        out = np.repeat(values[None], self.count, axis=0)
        unknown = np.isnan(values).reshape(*rows.shape, -1).any(axis=-1) & (rows >= 0)
        if unknown.any():
            out[:, unknown] = self._as_numbers(lag.outcome, rows[unknown])
        return out

    def _as_numbers(self, name: str, rows: np.ndarray) -> np.ndarray:
        """An outcome as other entries read it: a category is the number that its label spells."""
        likelihood = self._likelihoods[name]
        values = self.outcomes(likelihood, rows)
        if likelihood.categories is None or (numbers := label_numbers(likelihood.categories.labels)) is None:
            return values
        return np.append(numbers, np.nan)[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def _drawn(self, name: str, rows: np.ndarray) -> np.ndarray:
        likelihood = self._likelihoods[name]
        dist, dims, dim = uncensored(likelihood.dist), likelihood.dims, likelihood.dims[0]
        if dist.over is dim:
            with self.lock:
                if name not in self._joint:
                    self._joint[name] = self._draw_joint(name)
            places, values = self._joint[name]
            return values[:, places[rows]]
        runs = self.runs(dist.expressions(), dim, len(rows), size_of(dims[1:]))
        keys = outcome_keys(self._keys(dim)[rows], name, self._seed)
        stratum = self._repeat[1]._replace(salt=int(self._salt(name)[0])) if self._repeat else None
        parts = [draw_labels(self, dist, dims, dim, rows[run], keys[run], stratum=stratum) for run in runs]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([np.empty((self.count, 0, *shape_of(dims[1:]))), *parts], axis=1)

    def _draw_joint(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A likelihood that is joint over its rows: the place of each row among the draws, and those."""
        likelihood = self._likelihoods[name]
        dim, rows = likelihood.dims[0], rows_of(likelihood)
        rows = rows[np.argsort(self._keys(dim)[rows])]
        places = np.zeros(dim.size, dtype=np.intp)
        places[rows] = np.arange(len(rows))
        own = replace(likelihood, rows=rows).observed()
        key = int(self._salt(f"`outcome {name}")[0]) + (self._repeat[1].place if self._repeat else 0)
        return places, draw_whole(self, own.dist, Param(name, own.dims), key)

    def _lags_of(self, likelihood: Likelihood) -> list[Lag]:
        """The lags that its rows read, and any that an imputed cell may bring with it."""
        names = params_in(*likelihood.dist.expressions())
        own = {name: lag for name, lag in self._lags.items() if lag.node.dims[0] is likelihood.dims[0]}
        return [lag for name, lag in own.items() if name in names or names & self._imputed.keys()]

    def _salt(self, name: str) -> np.ndarray:
        return _salt(self._seed, name)

    def _keys(self, dim: Dim) -> np.ndarray:
        if dim not in self._label_keys:
            self._label_keys[dim] = self._keys_of(dim)
        return self._label_keys[dim]

    def _keys_of(self, dim: Dim) -> np.ndarray:
        table = self.lowered.table_of(dim)
        if table is None or self.lowered.spec.tables[table].key is not None:
            return text_keys(dim.labels.tolist())
        rows, read = self.lowered.rows[table], predictor_columns(getattr(self.lowered, "fit", self.lowered))
        columns = [name for name in read[table] if Key("column", name, table) not in self._ignored]
        return content_keys(self.lowered.tables[table].select(rows.kept), columns, rows.active)


def _floats(draws: np.ndarray) -> np.ndarray:
    """A fit holds a discrete prior's draws as small integers, which would overflow."""
    return draws.astype(np.float64, copy=False)
