import numpy as np
import pytest

import specc
from benchmarks.bench import Bench
from benchmarks.scale import MODELS, truth_misses
from benchmarks.workloads import written


@pytest.mark.parametrize("name", [name for name in MODELS if not name.endswith(("_x10", "_1e7"))])
def test_each_true_value_has_the_shape_of_its_prior(tmp_path, name):
    tables, spec, truth = MODELS[name][1](20 if name == "predictors" else 200, np.random.default_rng(1))
    variables = specc.load(written(Bench(tmp_path), name, spec, tables)).lowered.model.variables()
    for prior, value in truth.items():
        assert tuple(dim.size for dim in variables[prior].dims) == np.shape(value)


@pytest.mark.parametrize(("shift", "width", "is_right"), [(0, 1, True), (6, 1, False), (0, 2, False)])
def test_a_posterior_that_is_off_or_too_wide_misses_the_truth(shift, width, is_right):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=2_000)
    draws = rng.normal(rng.normal(truth + shift), width, size=(2, 100, len(truth)))
    assert (not list(truth_misses({"u": draws}, {"u": truth}))) == is_right
