"""The density that every method works on."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from specc.backends.base import Backend, Kernel
from specc.evaluate.space import FlatSpace
from specc.executor.result import Diagnostics, Result
from specc.executor.settings import Settings
from specc.ir.model import Model, Prior
from specc.ir.nodes import Data, Expr
from specc.ir.traverse import Rewriter
from specc.passes.blocks import Warped

# Values for the tunables of the blocks. Any values give the same posterior.
Tuning = Mapping[Data, np.ndarray]

_ENTROPY = (1 + math.log(math.tau)) / 2  # of a standard normal, which `Target.elbo` leaves out


@dataclass(frozen=True, eq=False)
class Target:
    """A rewritten model's posterior under one tuning, and a normal approximation of where it lies."""

    written: Model
    backend: Backend
    space: FlatSpace  # its tunables have their first values, so evaluate it with `tuning`
    kernel: Kernel
    centre: np.ndarray  # near the mode
    scales: np.ndarray  # rough sds
    tuning: Tuning = field(default_factory=dict)
    elbo: float = -math.inf  # of independent normals with that centre and those sds, less a constant
    compile_seconds: float = 0.0

    @property
    def model(self) -> Model:
        """The rewritten model that the kernel computes."""
        return with_tuning(self.space.model, {node.name: values for node, values in self.tuning.items()})

    @property
    def log_mass(self) -> float:
        """Roughly, of the mode at the centre. It is exact for independent normals."""
        return self.elbo + _ENTROPY * len(self.centre)

    @property
    def explored(self) -> list[Prior]:
        """The priors as written that a point fixes: all but those that were integrated out."""
        integrated = self.space.model.integrated()
        return [prior for prior in self.written.priors if prior.name not in integrated]

    def retuned(self, tuning: Tuning, centre: np.ndarray) -> Target:
        kernel = self.kernel.with_values(tuning)
        return replace(self, kernel=kernel, tuning={**self.tuning, **tuning}, centre=centre)

    def user_draws(self, points: np.ndarray, rng: np.random.Generator | None = None) -> dict[str, np.ndarray]:
        """The priors as written, at points of the shape (..., size). `rng` draws the innovations."""
        names = [prior.name for prior in self.written.priors]
        listed = points.reshape(math.prod(points.shape[:-1]), points.shape[-1])
        # The fit's seed fixes the points, and no two attempts share them, so they serve as a seed.
        rng = rng or np.random.default_rng([zlib.crc32(each.tobytes()) for each in (listed[:1], listed[-1:])])
        flat = self.space.variables(names, listed, self.tuning, rng)
        return {name: values.reshape(*points.shape[:-1], *values.shape[1:]) for name, values in flat.items()}

    def result(self, points: np.ndarray, settings: Settings, stats: Mapping[str, np.ndarray]) -> Result:
        """Of points (chain, draw, size), yet to be checked."""
        started = time.perf_counter()
        source = self.backend.spell(self.model).source
        compiling = self.compile_seconds + time.perf_counter() - started
        return Result(
            draws=self.user_draws(points),
            settings=settings,
            diagnostics=Diagnostics(),
            source=source,
            notes=self.space.model.notes,
            seconds={"compile": compiling, "check": 0.0},
            sample_stats=stats,
            points=points,
            tuning={node.name: values for node, values in self.tuning.items()},
        )


def with_tuning(model: Model, tuning: Mapping[str, np.ndarray]) -> Model:
    """A rewritten model with the given values of its tunables, by name."""
    nodes = [node for block in model.blocks for node in block.tunables.values()]
    nodes += [node for response in model.responses for node in (response.value, response.weight)]
    nodes += [node for prior in model.priors if isinstance(prior, Warped) for node in prior.tunables.values()]
    tuned = {
        node: replace(node, values=np.asarray(tuning[node.name])) for node in nodes if node.name in tuning
    }
    swaps: dict[Expr, Expr] = dict(tuned.items())
    model = model.map(Rewriter(swaps=swaps))
    blocks = [
        replace(block, tunables={role: tuned.get(node, node) for role, node in block.tunables.items()})
        for block in model.blocks
    ]
    return replace(model, blocks=tuple(blocks))
