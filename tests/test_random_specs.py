"""On random specs, NumPy, PyMC and Pyro agree, with the passes on and off."""

import numpy as np
import pytest

from specc import backends
from specc.evaluate.density import log_density
from specc.evaluate.space import FlatSpace
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from tests.passes.exactness import both_densities, randomly_weighted, written_values
from tests.passes.models import model_of
from tests.random_specs import random_spec

BACKENDS = ["pymc", pytest.param("pyro", marks=pytest.mark.pyro)]


def check_passes(written, rng):
    for passes in (PLAIN, OPTIMIZING):
        found, expected = both_densities(written, rewrite(written, passes), rng)
        assert np.isfinite(expected)
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-4)


def check_backend(backend, written, rng):
    space = FlatSpace(randomly_weighted(rewrite(written), rng))
    point = 0.4 * rng.normal(size=(1, space.size))
    for model in (written, space.model):
        values = written_values(model, space, point)
        found = backends.get(backend).log_density(model, {name: each[0] for name, each in values.items()})
        assert found == pytest.approx(log_density(model, values)[0], rel=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_the_passes_keep_the_density(seed):
    check_passes(model_of(random_spec(seed)), np.random.default_rng(seed))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(n, marks=pytest.mark.slow) for n in range(5, 40))]
)
def test_the_backends_agree_with_numpy(seed, backend):
    check_backend(backend, model_of(random_spec(seed)), np.random.default_rng(seed))
