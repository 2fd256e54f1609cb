"""What the executor needs from a backend."""

from __future__ import annotations

import linecache
import types
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from specc import catalog
from specc.backends.printer import Dialect
from specc.backends.program import Program, plan
from specc.backends.templating import render
from specc.backends.tidy import with_short_sums
from specc.backends.variational import Gaussian, Optimiser
from specc.ir.model import Model
from specc.ir.nodes import Data
from specc.passes.constrain import constrain
from specc.passes.guard import guard

# nutpie will not start where a slope is exactly zero, so this stands in for it.
LEVEL = 1e-100


@dataclass(frozen=True, eq=False)
class Module:
    """Generated source, with the program that it spells."""

    source: str
    program: Program

    @property
    def data(self) -> dict[str, np.ndarray]:
        return {each.identifier: each.node.values for each in self.program.inputs if each.node.dims}

    @property
    def coords(self) -> dict[str, np.ndarray]:
        return {
            name: dim.labels.astype(str) if dim.labels.dtype == object else dim.labels
            for dim, name in self.program.dims.items()
        }

    def write(self, folder: Path) -> None:
        """Writes `model.py` and `data.npz`."""
        arrays: dict[str, Any] = {f"data.{name}": values for name, values in self.data.items()}
        arrays |= {f"coords.{name}": labels for name, labels in self.coords.items()}
        (folder / "model.py").write_text(self.source, encoding="utf-8")
        np.savez(folder / "data.npz", **arrays)

    def load(self) -> types.ModuleType:
        """Runs the source, which holds only checked identifiers and escaped text."""
        module = types.ModuleType("model")
        module.__file__ = name = f"<specc model {hash(self.source):x}>"
        linecache.cache[name] = (len(self.source), None, self.source.splitlines(keepends=True), name)
        exec(compile(self.source, name, "exec"), module.__dict__)
        return module


class Kernel(ABC):
    """A compiled log density over the model's `FlatSpace`, Jacobians included."""

    size: int
    # Where the kernel needs no Python: the addresses of nutpie's two C functions, and of their data.
    callback: tuple[int, int, int] | None = None

    @abstractmethod
    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient, which are not finite where the density is not defined."""

    @abstractmethod
    def with_values(self, values: Mapping[Data, np.ndarray]) -> Self:
        """The same code on other values of some of the model's data, in the same shapes."""


class Backend(ABC):
    dialect: Dialect

    def generate(self, model: Model) -> Module:
        """The module for `model`. The backend's own classes keep the constraints that they can."""
        native = self.dialect.spelling
        return self.spell(
            constrain(model, keep=lambda prior: native(catalog.entry_of(prior.dist)) is not None)
        )

    def spell(self, model: Model, *, bounded: bool = True) -> Module:
        """The module for exactly these priors. Unless `bounded`, formulas leave their variables free."""
        program = plan(model, self.dialect, bounded=bounded)
        return Module(render(self.dialect.name, program), program)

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
