"""A compiler for Bayesian models: YAML in, a tuned PyMC or Pyro fit out.

>>> fit = specc.load("specs/attendance.yaml").fit(seed=1)
>>> fit.summary()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from specc.api.comparison import compare
    from specc.api.fit import DiagnosticsWarning, Fit, load_fit
    from specc.api.init import copy_example, init
    from specc.api.model import Model, load
    from specc.api.prediction import predict
    from specc.errors import DataError, SpeccError, SpecError

__all__ = [
    "DataError",
    "DiagnosticsWarning",
    "Fit",
    "Model",
    "SpecError",
    "SpeccError",
    "compare",
    "copy_example",
    "init",
    "load",
    "load_fit",
    "predict",
]

# Each name loads on first use, so that `specc --help` imports next to nothing.
_HOMES = {
    "DataError": "specc.errors",
    "DiagnosticsWarning": "specc.api.fit",
    "Fit": "specc.api.fit",
    "Model": "specc.api.model",
    "SpecError": "specc.errors",
    "SpeccError": "specc.errors",
    "compare": "specc.api.comparison",
    "copy_example": "specc.api.init",
    "init": "specc.api.init",
    "load": "specc.api.model",
    "load_fit": "specc.api.fit",
    "predict": "specc.api.prediction",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("specc")
    if name not in _HOMES:
        raise AttributeError(f"module 'specc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
