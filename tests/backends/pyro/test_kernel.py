import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from specc import backends
from specc.evaluate.space import FlatSpace
from specc.ir.nodes import Data
from specc.ir.traverse import walk
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from tests.backends.pyro.test_backend import varied
from tests.executor.small_models import build, polynomial, schools

pytestmark = pytest.mark.pyro

PYRO = backends.get("pyro")


def logistic(rows, groups, scale=1):
    rng = np.random.default_rng(rows)
    columns = {"g": np.arange(rows) % groups, "x": rng.normal(size=rows), "y": rng.integers(2, size=rows)}
    priors = {"b": f"Normal(0, {scale})", "s": "HalfCauchy(2)", "u[g]": "Normal(0, s)"}
    return build(priors, {"y": "Bernoulli(logit=b * x + u[g])"}, columns)


def process():
    priors = {"a": "HalfNormal(1)", "l": "Gamma(2, 1)", "noise": "Normal(1, 1)"}
    return build(priors, {"y": "GP(x, ExpQuad(a, l), noise=noise)"}, {"x": [0, 1, 3], "y": [1, 0, 2]})


def assert_is_right(model):
    kernel, space = PYRO.kernel(model), FlatSpace(model)
    point = np.random.default_rng(0).uniform(0.1, 0.9, space.size)
    value, gradient = kernel(point)
    assert value == pytest.approx(space.log_density(point[None])[0], rel=1e-12)
    steps = 1e-6 * np.eye(space.size)[:, None]
    differences = (
        np.ravel([space.log_density(point + h) - space.log_density(point - h) for h in steps]) / 2e-6
    )
    np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-5)


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """Lists the files of an empty cache."""
    monkeypatch.setenv("SPECC_CACHE_DIR", str(tmp_path))
    return lambda: list(tmp_path.glob("pyro/*/*.script"))


@pytest.mark.parametrize("passes", [PLAIN, OPTIMIZING], ids=["plain", "optimizing"])
@pytest.mark.parametrize("model", [varied, schools, process, lambda: logistic(30, 4)])
def test_value_and_gradient_are_those_of_numpy(model, passes):
    assert_is_right(rewrite(model(), passes))


def test_other_sizes_and_literals_compile_nothing(scripts):
    for model in (logistic(6, 6), logistic(40, 3), logistic(9, 2, scale=7)):
        assert_is_right(rewrite(model, PLAIN))
    assert len(scripts()) == 1


def test_a_sweep_of_degrees_shares_one_script(scripts):
    for degree in (1, 3, 7):
        assert_is_right(rewrite(polynomial(degree)[0], OPTIMIZING))
    assert len(scripts()) == 1


@pytest.mark.parametrize("groups", [(1, 3), (3, 1)])
def test_a_dim_of_one_label_gets_its_own_script(scripts, groups):
    for count in groups:
        assert_is_right(rewrite(logistic(6, count), PLAIN))
    assert len(scripts()) == 2


def test_a_damaged_script_is_replaced(scripts):
    model = rewrite(schools(), PLAIN)
    PYRO.kernel(model)
    (path,) = scripts()
    path.write_bytes(path.read_bytes().replace(b"aten.exp", b"aten.sin"))
    assert_is_right(model)


def test_a_cached_kernel_loads_without_pyro():
    PYRO.kernel(rewrite(schools(), PLAIN))
    code = (
        "import sys; from tests.backends.pyro.test_kernel import *;"
        "assert_is_right(rewrite(schools(), PLAIN)); assert 'pyro' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_values_leaves_the_original():
    model, wider = (rewrite(logistic(9, 2, scale), PLAIN) for scale in (1, 5))
    old, new = (
        [node for node in walk(each.expressions()) if isinstance(node, Data)] for each in (model, wider)
    )
    kernel, point = PYRO.kernel(model), np.ones((1, 4))
    changed = kernel.with_values({node: other.values for node, other in zip(old, new, strict=True)})
    assert changed(point[0])[0] == pytest.approx(FlatSpace(wider).log_density(point)[0])
    assert kernel(point[0])[0] == pytest.approx(FlatSpace(model).log_density(point)[0])


def test_threads_and_copies_give_the_same_digits():
    import torch

    threads = torch.get_num_threads()
    kernel = PYRO.kernel(rewrite(polynomial(6)[0], PLAIN))
    points = np.random.default_rng(0).normal(size=(300, kernel.size))
    expected = [np.r_[kernel(point)] for point in points]
    with ThreadPoolExecutor(4) as pool:
        found = [np.r_[each] for each in pool.map(pickle.loads(pickle.dumps(kernel)), points)]
    np.testing.assert_array_equal(found, expected)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("passes", [PLAIN, OPTIMIZING], ids=["plain", "optimizing"])
def test_a_failed_cholesky_is_not_finite(passes):
    kernel = PYRO.kernel(rewrite(process(), passes))
    assert not np.isfinite(kernel(np.array([300.0, 300.0, 0.0]))[0])
