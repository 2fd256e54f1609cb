"""Simulated hierarchies, each of which is sampled worse without one of the tuning's safeguards."""

import numpy as np
import pytest

from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.executor.target.modes import find_modes
from specc.executor.target.prepare import prepare
from specc.executor.target.tunables import candidate_tunings
from specc.executor.target.tuning import tune, with_elbo
from tests.executor.densities import normal, plain_target
from tests.executor.simulated import curves, items, lines
from tests.executor.small_models import build


def test_the_centre_sds_and_elbo_of_independent_normals():
    mean, sd = np.array([3, -2e5]), np.array([1e-3, 1e4])
    target = tune(plain_target(normal(mean, np.diag(sd**-2)), [0, 0]))
    assert (target.centre - mean) / sd == pytest.approx(0, abs=0.05)
    assert target.scales == pytest.approx(sd)
    assert target.elbo == pytest.approx(np.log(sd).sum() - 1, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("simulate", "seed", "most"),
    [
        pytest.param(curves, 1, 12, id="a start far from precise data"),
        pytest.param(curves, 3, 25, id="a Newton step that misleads"),
    ],
)
def test_a_draw_takes_few_gradients(simulate, seed, most):
    result = fit(simulate(seed), Settings(seed=1, draws=100))  # too few draws for a retry
    assert result.sample_stats["n_steps"].mean() < most


@pytest.mark.slow
def test_where_effects_multiply_each_more_cautious_tuning_has_a_higher_elbo():
    target = prepare(items(6), Settings())
    centre = target.centre.copy()
    for block in target.space.model.blocks:
        centre[target.space.slices[block.name]] = 0
    tunings = candidate_tunings(target, target.centre, newton=True)
    whole, shrunk, without_step = (with_elbo(target.retuned(each, centre)).elbo for each in tunings)
    assert whole + 20 < shrunk < without_step


@pytest.mark.slow
def test_a_round_that_runs_away_is_discarded():
    """The best round has an ELBO of about -300, and the last of about -440."""
    assert prepare(items(6), Settings()).elbo > -370


def in_extreme_units():
    x = np.linspace(-1, 1, 20)
    y = 3 + 2 * x + np.random.default_rng(1).normal(size=20)
    priors = {"a": "Flat()", "b": "Flat()", "sigma": "HalfFlat()"}
    return build(priors, {"y": "Normal(a + b * x, sigma)"}, {"x": 1e8 * (x + 100), "y": 1e-8 * y})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "most"), [(lambda: items(3), 30_000), (lambda: lines(5), 2_000), (in_extreme_units, 1_500)]
)
def test_few_gradients_are_spent_before_sampling(model, most, monkeypatch):
    kind, calls = type(prepare(model(), Settings()).kernel), []
    evaluate = kind.__call__
    monkeypatch.setattr(kind, "__call__", lambda *arguments: calls.append(1) or evaluate(*arguments))
    find_modes(prepare(model(), Settings()), np.random.default_rng(1))
    assert len(calls) < most


@pytest.mark.slow
def test_a_spike_of_the_joint_density_is_no_second_mode():
    modes = find_modes(prepare(lines(5), Settings()), np.random.default_rng(1))
    assert len(modes) == 1
