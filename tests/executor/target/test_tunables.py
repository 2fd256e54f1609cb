import numpy as np
import pytest

from specc.executor.target.tunables import candidate_tunings
from specc.passes import centre
from tests.executor.densities import interpreted_target
from tests.executor.small_models import build


@pytest.mark.parametrize(("groups", "is_diagonal"), [(6, False), (260, True)])
def test_a_normal_posterior_becomes_a_standard_normal(groups, is_diagonal, monkeypatch):
    monkeypatch.setattr("specc.passes.latent.groups.LEAST_GROUPS", 1_000)  # or they are integrated out
    rng, rows = np.random.default_rng(0), groups + 14
    columns = {"g": np.arange(rows) % groups, "x": rng.normal(5, 1, rows), "y": rng.normal(30, 4, rows)}
    priors = {"a": "Normal(0, 50)", "b": "Flat()", "u[g]": "Normal(0, s)", "s": "HalfNormal(3)"}
    target = interpreted_target(build(priors, {"y": "Normal(a + b * x + u[g], 0.5)"}, columns))
    assert [block.is_diagonal for block in target.space.model.blocks] == [False, is_diagonal]

    kernel = target.kernel.with_values(next(candidate_tunings(target, target.centre, newton=True)))

    places = [target.space.slices[block.name] for block in target.space.model.blocks]
    in_blocks = np.r_[*places]
    point = target.centre.copy()
    point[in_blocks] = rng.normal(size=groups + 2)
    assert kernel(point)[1][in_blocks] == pytest.approx(-point[in_blocks], abs=0.02)


@pytest.mark.parametrize("most_dense", [0, 4])
def test_so_do_long_effects_that_are_nested(most_dense, monkeypatch):
    monkeypatch.setattr(centre, "_MOST_DENSE", most_dense)
    rng, pupil = np.random.default_rng(0), np.arange(40)
    columns = {"room": pupil % 12, "school": pupil % 3, "x": rng.normal(2, 1, 40), "y": rng.normal(3, 2, 40)}
    effects = dict.fromkeys(["u[school]", "v[room]", "w[room]"], "Normal(0, s)")
    priors = {"a": "Normal(0, 5)", "s": "HalfNormal(3)", **effects}
    mean = "a + u[school] + v[room] + w[room] * x"
    target = interpreted_target(build(priors, {"y": f"Normal({mean}, 0.5)"}, columns))
    assert [list(each.parents) for each in target.space.model.blocks[2:]] == [["u"], ["u", "v"]]

    kernel = target.kernel.with_values(next(candidate_tunings(target, target.centre, newton=True)))

    in_blocks = np.r_[*(target.space.slices[block.name] for block in target.space.model.blocks)]
    point = target.centre.copy()
    point[in_blocks] = rng.normal(size=len(in_blocks))
    assert kernel(point)[1][in_blocks] == pytest.approx(-point[in_blocks], abs=0.02)
