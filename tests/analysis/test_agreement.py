import json
from importlib.util import find_spec

import pytest

import specc
from specc import backends
from specc.backends.base import Kernel
from tests.fits import GROUPS


class Skewed(Kernel):
    def __init__(self, kernel, shift, factor):
        self.kernel, self.shift, self.factor, self.size = kernel, shift, factor, kernel.size

    def __call__(self, point):
        density, gradient = self.kernel(point)
        gradient[-1] *= self.factor
        return density + self.shift, gradient

    def with_values(self, values):
        return Skewed(self.kernel.with_values(values), self.shift, self.factor)


class Wrong:
    """PyMC with a fault, so that these tests need no torch."""

    def __init__(self, written=0.0, shift=0.0, factor=1.0):
        self.right, self.written, self.fault = backends.get("pymc"), written, (shift, factor)

    def log_density(self, model, values):
        return self.right.log_density(model, values) + self.written

    def kernel(self, model, device="cpu"):
        return Skewed(self.right.kernel(model), *self.fault)


@pytest.fixture(autouse=True)
def spec(tmp_path):
    (tmp_path / "m.yaml").write_text(GROUPS)
    return tmp_path / "m.yaml"


@pytest.mark.pyro
def test_the_backends_agree(spec):
    found = specc.load(spec).check_backends(seed=3)
    assert found.ok, found.differences
    assert len(found.differences) == 9


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        ({}, set()),
        ({"written": 1e-4}, {"log density as written"}),
        ({"shift": 1e-4}, {"log density as fitted"}),
        ({"factor": 1.01}, {"gradient", "gradient, by differences"}),
    ],
)
def test_a_wrong_backend_is_caught(cli, monkeypatch, fault, failing):
    known = {"pymc": backends.get("pymc"), "pyro": Wrong(**fault)}
    monkeypatch.setattr(backends, "get", known.get)
    done = cli("check", "m.yaml", "--backends", "--json")
    printed = json.loads(done.out)
    assert {each["quantity"] for each in printed["backends"] if not each["ok"]} == failing
    assert (done.status, printed["ok"]) == (len(failing) > 0, not failing)
    if "shift" in fault:
        assert "`pyro` is the odd one out" in cli("check", "m.yaml", "--backends").out


@pytest.mark.skipif(bool(find_spec("torch") and find_spec("pyro")), reason="Pyro is installed")
def test_without_pyro_the_error_says_what_to_install(cli):
    done = cli("check", "m.yaml", "--backends")
    assert (done.status, "pip install" in done.err) == (2, True)
