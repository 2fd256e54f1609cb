import numpy as np
import pytest
from scipy import special

from specc.executor.fit import fit
from specc.executor.settings import Settings
from tests.executor.small_models import BACKENDS, build
from tests.passes.models import notes, optimized


def test_only_an_angle_that_is_read_periodically_is_moved():
    assert notes(optimized("angles"), "encircle").count("in the plane") == 2
    assert not notes(optimized("truncated"), "encircle")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_direction_across_the_cut(backend):
    y = np.array([2.7, -2.9, 3.1, -2.6, 2.9, -3.1])
    model = build({"a": "VonMises(2, 0.5)"}, {"y": "VonMises(a, 4)"}, {"y": y})
    result = fit(model, Settings(backend=backend, seed=0))
    # The prior is conjugate: the posterior's direction and concentration are those of this sum.
    resultant = 0.5 * np.exp(2j) + 4 * np.exp(1j * y).sum()
    kappa, mean = abs(resultant), np.exp(1j * result.draws["a"]).mean()
    assert result.diagnostics.ok
    assert np.angle(mean / resultant) == pytest.approx(0, abs=0.02)
    assert abs(mean) == pytest.approx(special.i1(kappa) / special.i0(kappa), abs=0.003)
