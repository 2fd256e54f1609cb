"""Every private or experimental name of another library that specc imports or reads.

`pyproject.toml` bounds each library's version, and `tests/test_private.py` holds what is assumed of it.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType
from typing import Any


@contextmanager
def dataclasses_compiled_by(compiled: Callable[[str], CodeType]) -> Iterator[None]:
    """`dataclasses` makes its methods by calling `exec` on their source, so a global of that name sees it."""
    vars(dataclasses)["exec"] = lambda source, *scopes: exec(compiled(source), *scopes)
    try:
        yield
    finally:
        del vars(dataclasses)["exec"]


def nutpie_extension() -> Any:
    """nutpie's extension module, loaded without its package.

    The public way compiles its own callbacks on every run, and the package imports ArviZ. Together those
    take longer than most fits.
    """
    if "nutpie._lib" not in sys.modules:
        sys.modules["nutpie._lib"] = _extension("nutpie._lib")
    return sys.modules["nutpie._lib"]


@cache
def scipy_routine(name: str) -> int:
    """The address of a routine of SciPy's BLAS or LAPACK, without `scipy.linalg`, a third of a small fit."""
    import ctypes

    module = _unlisted_extension(f"scipy.linalg.cython_{'lapack' if name == 'dpotrf' else 'blas'}")
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = module.__pyx_capi__[name]
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule))


def scipy_special(name: str) -> Any:
    """A ufunc of `scipy.special`, without that package, which is as slow to import."""
    return getattr(_unlisted_extension("scipy.special._special_ufuncs"), name)


def pymc_before_gradient(logp: Any) -> Any:
    """The rewrites that PyMC makes before it differentiates."""
    import pytensor
    from pymc.pytensorf import rewrite_pregrad

    if pytensor.__version__.startswith("2."):  # The same, less one that rewrites 0 / x without end.
        return pytensor.graph.rewrite_graph(logp, ("canonicalize", "stabilize"), exclude=("local_zero_div",))
    return rewrite_pregrad(logp)


def pymc_advi_parameters(approximation: Any) -> dict[str, Any]:
    """`mu`, and `rho` or the rows of `L_tril`. Scales are stored before a softplus."""
    return approximation.groups[0].shared_params


def pymc_advi_draw(approximation: Any) -> tuple[Any, Any]:
    """The symbolic point of the first draw, and the standard normal noise that it is made from."""
    (group,) = approximation.groups
    return group.symbolic_random[0], group.symbolic_initial[0]


def nutpie_has_exact_normal() -> bool:
    """0.16.8, the last version for Python 3.11, has just the leapfrog."""
    return hasattr(nutpie_extension().PyNutsSettings, "update")


def nutpie_exact_normal(settings: Any, longest_step: float) -> None:
    """Has each step integrate the Gaussian part of the Hamiltonian exactly, so that only the rest errs."""
    settings.update({"exact_normal_trajectory": True, "max_step_size": longest_step})


def is_pyro_deterministic(site: Mapping[str, Any]) -> bool:
    """Whether `pyro.deterministic` made this sample site."""
    return bool(site["infer"].get("_deterministic"))


def torch_dispatch_mode() -> Any:
    """The base of a context that sees every operator, below autograd. It does not import Dynamo."""
    from torch.utils._python_dispatch import TorchDispatchMode

    return type("Mode", (TorchDispatchMode,), {"_should_skip_dynamo": classmethod(lambda cls: False)})


def torch_without_modes() -> Any:
    """A context that no dispatch mode sees into."""
    import torch

    return torch._C._DisableTorchDispatch()


def torch_storage(tensor: Any) -> int:
    """The identity of a tensor's storage, which holds even where it has no memory."""
    return tensor.untyped_storage()._cdata


def torch_trace(function: Any, *inputs: Any) -> Any:
    """`function` as a graph of torch's operators, for inputs of these sizes."""
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function)(*inputs)


@cache
def _unlisted_extension(name: str) -> Any:
    import scipy  # noqa: F401  On Windows it adds the folder of the libraries that its extensions link to.

    if (module := sys.modules.get(name)) is None:
        module = _extension(name)
        # Its package, if it is imported later, has to find it missing and attach it.
        sys.modules.pop(name, None)
    return module


def _extension(name: str) -> Any:
    """A compiled module, without the packages around it."""
    top, *between, _ = name.split(".")
    package = find_spec(top)
    assert package is not None and package.origin is not None
    spec = PathFinder.find_spec(name, [str(Path(package.origin).parent.joinpath(*between))])
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
