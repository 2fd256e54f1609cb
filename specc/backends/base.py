"""What the executor needs from a backend."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from specc.backends.export import export
from specc.backends.module import Module
from specc.backends.printer import Dialect
from specc.backends.program import plan
from specc.backends.tidy import with_short_sums
from specc.backends.variational import Gaussian, Optimiser
from specc.ir.model import Model
from specc.ir.nodes import Data
from specc.passes.guard import guard

# nutpie will not start where a gradient is exactly zero, so this stands in for it, as in kernel.ll.
TINY_GRADIENT = 1e-100


class Kernel(ABC):
    """A compiled log density over the model's `FlatSpace`, Jacobians included."""

    size: int
    work: int = 1_000_000  # of one call, in the units of `loops/work.py`; this is for one that runs in Python

    @abstractmethod
    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient, which are not finite where the density is not defined."""

    @abstractmethod
    def with_values(self, values: Mapping[Data, np.ndarray]) -> Self:
        """The same code on other values of some of the model's data, in the same shapes."""

    def callback(self, threads: int) -> tuple[int, int, int, object] | None:
        """If it needs no Python: the addresses of nutpie's two C functions and their data, and its owner."""
        return None


class Backend(ABC):
    dialect: Dialect

    def generate(self, model: Model) -> Module:
        """A module for the backend's own samplers and predictive tools."""
        program = export(model, self.dialect)
        return Module(
            self.dialect.name, program, tuple(filter(program.sites.__contains__, _summarised(model)))
        )

    def spell(self, model: Model, *, bounded: bool = True) -> Module:
        """The module for a kernel. Unless `bounded`, formulas leave their variables free."""
        model = model.marginal()
        return Module(self.dialect.name, plan(model, self.dialect, bounded=bounded), _summarised(model))

    def log_density(self, model: Model, values: Mapping[str, np.ndarray]) -> float:
        """The generated module's joint log density: constants included, no Jacobian."""
        module = self.spell(with_short_sums(guard(replace(model, deterministics=()))), bounded=False)
        sites = {
            module.program.sites[name]: np.asarray(value, dtype=np.float64) for name, value in values.items()
        }
        return self.evaluate(module, sites)

    def instantiate(self, model: Model) -> Any:
        """The generated model, for the backend's own tools."""
        return self.build(self.generate(model))

    @abstractmethod
    def build(self, module: Module) -> Any:
        """The module's model on the module's data."""

    @abstractmethod
    def evaluate(self, module: Module, sites: Mapping[str, np.ndarray]) -> float:
        """The module's joint log density at the given values of its sample sites."""

    @abstractmethod
    def kernel(self, model: Model, device: str = "cpu") -> Kernel:
        """Compiled, or from the cache. `model` has been through `constrain`."""

    @abstractmethod
    def variational(
        self, model: Model, kernel: Kernel, family: str, start: Gaussian, seed: int, device: str = "cpu"
    ) -> AbstractContextManager[Optimiser]:
        """The backend's own variational fit of `model`, whose kernel is `kernel`."""


def _summarised(model: Model) -> tuple[str, ...]:
    """The user's priors. Where passes have put flat ones in their place, they are the deterministics."""
    own = [prior for prior in model.priors if prior.origin is None]
    replaced = model.deterministics if len(own) < len(model.priors) else ()
    return (*(prior.name for prior in own), *(node.name for node in replaced))
