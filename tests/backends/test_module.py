"""`specc compile -o DIR` writes a module that works where specc is not installed."""

import subprocess
import sys

import pytest
from scipy import stats

from tests.test_random_specs import BACKENDS

pytestmark = pytest.mark.slow

SPEC = """
name: tiny
data:
  t:
    values: {g: [a, a, b], y: [0.5, 1.5, -1]}
priors:
  u[g]: Normal(0, 2)
likelihoods:
  y: Normal(u[g], 1)
"""
WITHOUT_SPECC = "import runpy, sys; sys.modules['specc'] = None\n"
# Each prints the log density where every sampled value is 0.
AT_ZERO = {
    "pymc": """
import numpy as np
module = runpy.run_path("out/model.py")
model = module["TinyModel"](*module["load_data"]())
point = {each.name: np.zeros(2) for each in model.value_vars}
print(model.compile_logp(mode="FAST_COMPILE")(point))
""",
    "pyro": """
import pyro, torch
module = runpy.run_path("out/model.py")
args = module["arguments"](*module["load_data"]())
sites = pyro.poutine.trace(module["guide"]).get_trace(*args).stochastic_nodes
(name,) = {"u", "coefficients_z"}.intersection(sites)
model = pyro.condition(module["model"], {name: torch.zeros(2, dtype=torch.float64)})
print(float(pyro.poutine.trace(model).get_trace(*args).log_prob_sum()))
""",
}


@pytest.fixture
def run_compiled(cli, tmp_path):
    def run(script, *flags):
        (tmp_path / "tiny.yaml").write_text(SPEC)
        assert cli("compile", "tiny.yaml", "-o", "out", *flags).status == 0
        command = [sys.executable, "-c", WITHOUT_SPECC + script]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_module_gives_the_density(run_compiled, backend):
    expected = 2 * stats.norm(0, 2).logpdf(0) + stats.norm.logpdf([0.5, 1.5, -1]).sum()
    assert float(run_compiled(AT_ZERO[backend], "--backend", backend)) == pytest.approx(expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_optimized_module_is_a_standard_normal_times_the_evidence(run_compiled, backend):
    evidence = stats.multivariate_normal(cov=[[5, 4, 0], [4, 5, 0], [0, 0, 5]]).logpdf([0.5, 1.5, -1])
    found = float(run_compiled(AT_ZERO[backend], "--backend", backend, "--optimize"))
    assert found == pytest.approx(evidence + 2 * stats.norm.logpdf(0), abs=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_module_fits_the_model_when_run(run_compiled, backend):
    printed = run_compiled("runpy.run_path('out/model.py', run_name='__main__')", "--backend", backend)
    means = [float(line.split()[1]) for line in printed.splitlines() if line.lstrip().startswith("u[")]
    assert means == pytest.approx([2 / 2.25, -1 / 1.25], abs=0.2)
