import ctypes

import numba
import numpy as np

from specc.backends.pymc.machine import MachineCode


def test_machine_code_computes_and_frees_its_arrays():
    import psutil

    function = numba.cfunc("float64(int64)")(lambda size: np.ones(size)[1:].sum())
    code = MachineCode.of(function)
    call = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)(code.address)
    before = psutil.Process().memory_info().rss
    assert {call(10**6) for _ in range(100)} == {10**6 - 1}
    assert psutil.Process().memory_info().rss - before < 2e8
