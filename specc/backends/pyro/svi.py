"""The generated guide under Pyro's SVI. Importing this imports Pyro."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import pyro
import torch
from pyro.infer import SVI, Trace_ELBO
from pyro.optim import PyroOptim

from specc.backends.base import Module
from specc.backends.pyro.kernel import one_thread
from specc.backends.variational import BETAS, EPSILON, LARGEST_GRADIENT, Gaussian, Optimiser


@contextmanager
def optimiser(module: Module, family: str, start: Gaussian, seed: int, device: str) -> Iterator[Optimiser]:
    """With a param store and random numbers of its own."""
    gpus = [torch.cuda.current_device()] if device == "cuda" else []
    with (
        pyro.get_param_store().scope(),
        pyro.validation_enabled(False),
        pyro.poutine.block(),
        torch.random.fork_rng(gpus),
        torch.device(device) if gpus else nullcontext(),
        torch.enable_grad(),
        one_thread(),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Encountered NaN")
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield _GuideOptimiser(module, family, start)


class _GuideOptimiser(Optimiser):
    def __init__(self, module: Module, family: str, start: Gaussian) -> None:
        loaded = module.load()
        self._args = loaded.arguments(module.data, module.coords)
        options = {"family": family, "centre": torch.tensor(start.mean), "unit": torch.tensor(start.scale)}
        self._approximation = partial(loaded.approximation, self._args[1], **options)
        self._adam = PyroOptim(_adam, {})
        self._svi = SVI(loaded.model, partial(loaded.guide, **options), self._adam, Trace_ELBO())

    def step(self, rate: float) -> float:
        for adam in self._adam.optim_objs.values():
            adam.param_groups[0]["lr"] = rate
        try:
            return self._svi.step(*self._args)
        except torch.linalg.LinAlgError:
            return float("nan")

    def current(self) -> Gaussian:
        with torch.no_grad():
            return Gaussian(*(each if each is None else each.cpu().numpy() for each in self._approximation()))


def _adam(parameters: list[Any]) -> Any:
    """A bad draw neither spoils the parameters nor throws them far."""
    for parameter in parameters:
        parameter.register_hook(_tame)
        parameter.grad = _tame(parameter.grad)
    return torch.optim.Adam(parameters, lr=0.0, betas=BETAS, eps=EPSILON)


def _tame(gradient: Any) -> Any:
    return gradient.nan_to_num(0.0, 0.0, 0.0).clamp(-LARGEST_GRADIENT, LARGEST_GRADIENT)
