"""The sparse change of variables of a large ICAR, against dense linear algebra."""

import numpy as np
import pytest
from scipy import spatial, stats

from specc.catalog.areas import Graph
from specc.evaluate.density import log_density
from specc.evaluate.space import FlatSpace
from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.executor.target.prepare import prepare
from specc.executor.target.tunables import candidate_tunings
from specc.ir.traverse import params_in, walk
from specc.passes import standardise
from specc.passes.noncentre import noncentre
from tests.executor.densities import interpreted_target
from tests.executor.small_models import BACKENDS
from tests.lower.helpers import lowered
from tests.passes.exactness import written_values


def borders(size, islands=(1, 2, 5)):
    """Of a triangulation, from which the first areas are cut off as islands of those sizes."""
    corners = spatial.Delaunay(np.random.default_rng(0).uniform(size=(size - sum(islands), 2))).simplices
    mainland = sum(islands) + np.vstack([corners[:, :2], corners[:, 1:], corners[:, ::2]])
    chains = [(area - 1, area) for area in range(1, sum(islands)) if area not in np.cumsum(islands)]
    return np.unique(np.sort(np.vstack([mainland, *chains]), axis=1), axis=0)


def covariance(size, pairs):
    adjacent = np.zeros((size, size))
    adjacent[pairs[:, 0], pairs[:, 1]] = adjacent[pairs[:, 1], pairs[:, 0]] = 1
    return np.linalg.pinv(np.diag(adjacent.sum(axis=1).clip(1)) - adjacent, 1e-10, hermitian=True)


def on_a_map(size, priors, likelihood, islands=(1, 2, 5)):
    rng, pairs = np.random.default_rng(1), borders(size, islands)
    columns = {"id": np.arange(size), "x": rng.normal(size=size), "y": rng.normal(size=size)}
    columns |= {"error": np.exp(rng.normal(0, 0.5, size)), "n": rng.poisson(3, size)}
    spec = (
        "data: {t: {dim: area, key: id}, edges: edges.csv}\ncoords: {h: 2}\n"
        f"priors: {{a: 'Normal(0, 2)', b: 'Normal(0, 1)', {priors}}}\nlikelihoods: {{{likelihood}}}"
    )
    return lowered(spec, t=columns, edges={"n1": pairs[:, 0], "n2": pairs[:, 1]}).model, columns, pairs


def tuned(model):
    target = interpreted_target(model)
    return target.retuned(next(candidate_tunings(target, target.centre, newton=True)), target.centre)


S, ICAR, LOCAL = "s: HalfNormal(1)", "'u[area]': 'ICAR(n1, n2, s)'", "'v[area]': 'Normal(0, s / 2)'"
CASES = {
    "islands": (f"{S}, {ICAR}", "n: Poisson(log=a + b * x + u)"),
    "one part": (f"{S}, {ICAR}", "n: Poisson(log=a + u)", ()),
    "BYM": (f"{S}, {ICAR}, {LOCAL}, sd: HalfNormal(1)", "y: 'StudentT(5, a + b * x + u + v, sd)'"),
    "BYM2": (
        f"{S}, p: 'Beta(1, 1)', 'u[area]': 'ICAR(n1, n2)', 'v[area]': 'Normal(0, 1)'",
        "n: Poisson(log=a + s * (sqrt(p) * u + sqrt(1 - p) * v))",
    ),
    "two maps": (
        "'s[h]': HalfNormal(1), 'u[h, area]': 'ICAR(n1, n2, s)'",
        "y: 'Normal(u[1, area] + u[2, area] * x, 1)'",
    ),
    "a scale's map": (f"{S}, {ICAR}, 'v[area]': 'Normal(0, exp(u))'", "y: 'Normal(a + v, 1)'"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_density_is_the_written_one_times_the_jacobian(name, monkeypatch):
    monkeypatch.setattr(standardise, "_MOST_AREAS", 1)
    written = on_a_map(16, *CASES[name])[0]
    space = FlatSpace(tuned(written).model)
    (means,) = (
        node for node in walk(space.model.expressions()) if getattr(node, "name", "") == "u_auxiliary"
    )

    def coordinates(points):
        values = [*written_values(written, space, points).values(), *space.evaluate([means], points)]
        return np.hstack([each.reshape(len(points), -1) for each in values])

    point, steps = 0.4 * np.random.default_rng(0).normal(size=(1, space.size)), 1e-5 * np.eye(space.size)
    jacobian = (coordinates(point + steps) - coordinates(point - steps)) / 2e-5
    expected = log_density(written, written_values(written, space, point))[0]
    expected += stats.norm.logpdf(space.evaluate([means], point)[0]).sum()
    expected += np.log(np.linalg.svd(jacobian, compute_uv=False)).sum()
    assert space.log_density(point)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.03, 1, 30])
def test_the_effects_stay_well_conditioned_as_the_scale_moves(noise):
    priors = f"s: 'LogNormal(0, 0.1)', {ICAR}, {LOCAL}"
    model = on_a_map(200, priors, f"y: 'Normal(a + b * x + u + v, {noise} * error)'")[0]
    target = prepare(model, Settings())
    effects = np.r_[target.space.slices["u_z"], target.space.slices["v_z"]]
    for step in (-1, 0, 1):
        point = target.centre.copy()
        point[target.space.slices["scales_z"]] += step
        gradients = np.array([target.kernel(point + each)[1] for each in np.eye(len(point))[effects]])
        assert np.linalg.cond((gradients - target.kernel(point)[1])[:, effects]) < 10


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_posterior_is_that_of_dense_linear_algebra(backend):
    model, columns, pairs = on_a_map(
        200, f"{S}, {ICAR}, {LOCAL}", "y: 'Normal(a + b * x + u + v, error / 2)'"
    )
    result = fit(model, Settings(seed=1, backend=backend))

    x, y, unit = columns["x"], columns["y"], covariance(200, pairs)
    scales, others = np.linspace(0.3, 1.7, 29), 4 + np.outer(x, x) + np.diag(columns["error"] ** 2 / 4)
    totals = [s**2 * (unit + np.eye(200) / 4) + others for s in scales]
    weights = np.exp([stats.multivariate_normal(cov=each).logpdf(y) for each in totals]) * stats.norm.pdf(
        scales
    )
    weights /= weights.sum()
    mean = weights @ [s**2 * unit @ np.linalg.solve(each, y) for s, each in zip(scales, totals, strict=True)]
    u = result.draws["u"].reshape(-1, 200)
    assert result.diagnostics.ok
    assert result.draws["s"].mean() == pytest.approx(weights @ scales, abs=0.01)
    assert (u.mean(axis=0) - mean) / u.std(axis=0) == pytest.approx(0, abs=0.1)


def test_both_scales_of_bym2_count_as_the_effects():
    model = noncentre(on_a_map(16, *CASES["BYM2"])[0])
    assert [params_in(each.scale) for each in model.blocks if each.standard] == [{"s", "p"}] * 2


def test_the_variances_are_those_of_the_pseudo_inverse():
    pairs, areas = borders(30), np.arange(1, 30)
    assert Graph(30, *pairs.T).variances(areas) == pytest.approx(covariance(30, pairs).diagonal()[areas])
