"""The map of the scales is exact for any tuning, and the executor's makes them normal."""

import numpy as np
import pytest
from scipy import stats

from specc.executor.target.density import with_tuning
from specc.executor.target.tuning import tune
from specc.executor.target.warping import warped
from specc.passes.blocks import Warped
from specc.passes.pipeline import rewrite
from tests.executor.densities import interpreted_target
from tests.executor.small_models import build
from tests.passes.exactness import both_densities
from tests.passes.models import SPECS, model_of, spec

BOUNDED = spec(
    "top: Gamma(3, 1); s: Uniform(0, top); p: Beta(2, 2); u[g]: Normal(0, s * p)", "y: Normal(u[g], 2)"
)


@pytest.mark.parametrize(
    "text", [SPECS["crossed"], SPECS["correlated"], BOUNDED], ids=["one", "vector", "bounded"]
)
def test_any_increasing_map_keeps_the_density(text):
    written, rng = model_of(text), np.random.default_rng(0)
    model = rewrite(written)
    (nodes,) = (prior.tunables for prior in model.priors if isinstance(prior, Warped))
    bent = with_tuning(
        model, {node.name: rng.uniform(0.1, 0.3, node.values.shape) for node in nodes.values()}
    )
    found, expected = both_densities(written, bent, rng)
    assert found == pytest.approx(expected, abs=1e-5)


def test_the_normal_scores_of_a_scale_map_to_its_quantiles():
    y = np.array([0.3, -1.2, 0.8, 1.5, -0.4, -2.0])
    model = build({"s": "HalfNormal(2)", "u[rows]": "Normal(0, s)"}, {"y": "Normal(u, 1)"}, {"y": y})
    target = warped(tune(interpreted_target(model)))

    scores, grid = np.array([-2.5, -1, 0, 1, 2.5]), np.linspace(0, 12, 20_001)
    points = np.tile(target.centre, (len(scores), 1))
    points[:, target.space.slices["scales_z"]] = scores[:, None]
    density = stats.norm.pdf(y[:, None], scale=np.hypot(1, grid)).prod(axis=0) * stats.norm.pdf(grid, scale=2)
    shares = np.interp(target.user_draws(points)["s"], grid, np.cumsum(density) / density.sum())
    assert stats.norm.ppf(shares) == pytest.approx(scores, abs=0.3)
