"""The compiled kernel and its cache."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

SCRIPT = """
import json, sys
import numpy as np
import specc
from specc import backends
from specc.passes.pipeline import PLAIN, rewrite

sd, y = json.loads(sys.argv[1])
spec = {"data": {"t": {"values": {"y": y}}}, "priors": {"a": f"Normal(0, {sd})"}}
spec["likelihoods"] = {"y": "Normal(a, 1)"}
value, gradient = backends.get("pymc").kernel(rewrite(specc.load(spec).lowered.model, PLAIN))(np.array([0.3]))
print(json.dumps([value, gradient[0], "pymc" in sys.modules or "numba" in sys.modules]))
"""


def start(folder, sd, y):
    command = [sys.executable, "-c", SCRIPT, json.dumps([sd, y])]
    return subprocess.Popen(
        command, env=os.environ | {"SPECC_CACHE_DIR": str(folder)}, stdout=subprocess.PIPE
    )


def has_compiled(process, sd, y):
    """Also checks the value and the gradient."""
    value, gradient, imported_a_compiler = json.loads(process.communicate(timeout=300)[0])
    assert value == pytest.approx(stats.norm.logpdf(0.3, 0, sd) + stats.norm.logpdf(y, 0.3).sum(), rel=1e-12)
    assert gradient == pytest.approx(np.sum(np.array(y) - 0.3) - 0.3 / sd**2, rel=1e-12)
    return imported_a_compiler


@pytest.mark.slow
def test_the_cache_is_right_through_races_edits_and_damage(tmp_path):
    first, second = (100, [1, 2]), (1, [0.5, 7, 3])
    racing = [(start(tmp_path, *each), each) for each in (first, second)]
    assert sum(has_compiled(process, *each) for process, each in racing) == 1
    assert not has_compiled(start(tmp_path, *second), *second)

    for path in [*tmp_path.rglob("*.nb[ci]"), *tmp_path.rglob("kernel")]:
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert has_compiled(start(tmp_path, *first), *first)
    assert not has_compiled(start(tmp_path, *second), *second)
