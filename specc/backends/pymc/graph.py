"""From a generated `pm.Model` to PyTensor functions. Importing this imports PyMC."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.compile import SharedVariable, get_mode
from pytensor.graph import ancestors, graph_replace, rewrite_graph

from specc import private
from specc.backends.program import Program
from specc.backends.pymc.ops import numba_njit, with_fast_ops

_FLOAT64 = {"cast_policy": "numpy+floatX", "floatX": "float64"}


def evaluate(instance: pm.Model, sites: Mapping[str, np.ndarray]) -> float:
    """The joint log density, interpreted: one value is not worth compiling for."""
    with (
        pytensor.config.change_flags(cxx="", **_FLOAT64),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        model = remove_value_transforms(instance)
        mode = pytensor.compile.Mode(linker="py", optimizer=get_mode("FAST_COMPILE").provided_optimizer)
        # NumPy sums them, since the interpreter cannot add more than 32 terms.
        terms = pt.stack([term.sum() for term in model.logp(sum=False)])
        function = model.compile_fn(
            _stable(terms), inputs=model.value_vars, mode=mode, on_unused_input="ignore"
        )
        return float(function({value.name: sites[value.name] for value in model.value_vars}).sum())


def _stable(logp: Any) -> Any:
    """PyMC 5's own order of rewrites hides log(1 - sigmoid(x)) before it is made stable."""
    return private.pymc_before_gradient(rewrite_graph(logp, include=("stabilize",)))


def density_function(instance: pm.Model, program: Program, reuse_operations: bool = True) -> Any:
    """A numba function of the priors' unbounded values, the data and the dims' sizes.

    It returns the log density, then its gradient for each prior.
    """
    with (
        pytensor.config.change_flags(cxx="", numba__cache=reuse_operations, **_FLOAT64),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of loops left unfused, which no user can act on
        values = [
            instance.rvs_to_values[instance[program.sites[prior.name]]] for prior in program.model.priors
        ]
        logp, inputs = _lift_shared(instance.logp(), instance, program)
        logp = _stable(logp)
        gradients = pt.grad(logp, values, disconnected_inputs="ignore", return_disconnected="zero")
        # `guard` has added the checks of arguments that can fail.
        mode = with_fast_ops(get_mode("NUMBA")).including(
            "local_remove_all_assert", "local_remove_check_parameter"
        )
        function = pytensor.function(
            [*values, *inputs], [logp, *gradients], mode=mode, on_unused_input="ignore"
        )
    # Without the wrapper for calls from Python, which is slow to compile.
    return numba_njit(private.pytensor_python_function(function))


def _lift_shared(logp: Any, instance: pm.Model, program: Program) -> tuple[Any, list[Any]]:
    """Makes arguments of the data and the sizes, so that the compiled code holds neither."""
    inputs = [
        pt.tensor(
            dtype="int32" if each.node.values.dtype.kind == "i" else "float64", shape=(None,) * len(each.dims)
        )
        for each in program.inputs
    ]
    sizes = [pt.lscalar() for _ in program.dims]
    by_name = {each.site: variable for each, variable in zip(program.inputs, inputs, strict=True)}
    lengths = {
        instance.dim_lengths[name]: size for name, size in zip(program.dims.values(), sizes, strict=True)
    }
    swaps = {
        shared: (lengths[shared] if shared in lengths else by_name[shared.name]).astype(shared.dtype)
        for shared in ancestors([logp])
        if isinstance(shared, SharedVariable)
    }
    return graph_replace(logp, swaps) if swaps else logp, inputs + sizes
