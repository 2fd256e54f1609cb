"""The generated module in the hands of Pyro's own tools."""

import subprocess
import sys

import numpy as np
import pytest

from specc import backends
from specc.backends import pyro as backend
from specc.errors import SpecError
from specc.evaluate.density import log_density
from tests.executor.small_models import build

PYRO = backends.get("pyro")


def varied():
    """Flat and joint priors, a dim in two positions, and names that the module uses itself."""
    priors = {
        "tensor": "Flat()",
        "sizes": "HalfFlat()",
        "plates[g, k]": "Normal(0, 1)",
        "w[k]": "Dirichlet(2)",
        "lambda[k, g]": "Beta(2, 2)",
        "m[g, k]": "MvNormal(0, sigma=1, corr=R)",
        "R[k, k]": "LKJ(2)",
        "c[k]": "Ordered(Normal(0, 1))",
    }
    likelihoods = {"y": "Normal(tensor + plates[g, 1] + w[2] + lambda[1, g] + m[g, 3], sizes)"}
    columns = {"g": ["a", "b"] * 10, "y": np.random.default_rng(0).normal(size=20)}
    return build(priors, likelihoods, columns, coords={"k": 3}, deterministics={"twice": "2 * w"})


def normal_mean():
    return build({"mu": "Flat()"}, {"y": "Normal(mu, 2)"}, {"y": [1, 2, 3, 6]})


def test_printing_needs_no_torch():
    code = (
        "import sys; from tests.executor.small_models import schools; from specc import backends;"
        "assert 'pyro.plate' in backends.get('pyro').generate(schools()).source;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_extra_names_the_install_line(monkeypatch):
    monkeypatch.setattr(backend, "find_spec", lambda name: None)
    with pytest.raises(SpecError, match="pip install"):
        PYRO.instantiate(normal_mean())


@pytest.mark.pyro
def test_cuda_without_a_gpu_is_refused(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(SpecError, match="cannot use the device `cuda`"):
        PYRO.kernel(normal_mean(), "cuda")


@pytest.mark.pyro
def test_log_density_is_that_of_numpy():
    rng = np.random.default_rng(1)
    values = {
        "tensor": np.array(0.3),
        "sizes": np.array(1.7),
        "plates": rng.normal(size=(2, 3)),
        "w": np.array([0.2, 0.3, 0.5]),
        "lambda": rng.uniform(size=(3, 2)),
        "m": rng.normal(size=(2, 3)),
        "c": np.array([-1, 0.5, 0.6]),
        "R": np.corrcoef(rng.normal(size=(3, 9))),
    }
    (expected,) = log_density(varied(), {name: each[None] for name, each in values.items()})
    assert PYRO.log_density(varied(), values) == pytest.approx(expected, rel=1e-12)


@pytest.mark.pyro
@pytest.mark.parametrize("family", ["meanfield", "lowrank", "fullrank"])
def test_svi_and_predictive_accept_the_guide(family):
    import pyro
    import torch
    from pyro.infer import SVI, Predictive, Trace_ELBO

    program = PYRO.instantiate(varied())

    def guide(*args):
        program.guide(*args, family=family)

    with pyro.get_param_store().scope(), pyro.validation_enabled(True):
        loss = SVI(program.model, guide, pyro.optim.Adam({}), Trace_ELBO()).step(*program.args)
        data, sizes = program.args
        draws = Predictive(program.model, guide=guide, num_samples=5)({**data, "y": None}, sizes)
    assert np.isfinite(loss)
    assert draws["y"].shape == (5, 20)
    assert (draws["y"][0] != draws["y"][1]).all()
    assert {each.dtype for each in draws.values()} == {torch.float64}
    np.testing.assert_allclose(draws["twice"].sum(-1), 2)


@pytest.mark.pyro
def test_mcmc_accepts_flat_priors():
    import torch
    from pyro.infer import MCMC, NUTS

    with torch.random.fork_rng():
        torch.manual_seed(0)
        program = PYRO.instantiate(varied())
        mcmc = MCMC(NUTS(program.model, max_tree_depth=2), 5, 5, disable_progbar=True)
        mcmc.run(*program.args)
    draws = mcmc.get_samples()
    assert (draws["sizes"] > 0).all()
    assert draws["plates"].shape == (5, 2, 3)


@pytest.mark.pyro
def test_a_poisson_mean_of_zero_has_a_gradient():
    model = build({"a": "Flat()"}, {"y": "Poisson(hours * exp(a))"}, {"hours": [0, 2], "y": [0, 5]})
    assert PYRO.kernel(model)(np.zeros(1))[1] == pytest.approx([5 - 2])
