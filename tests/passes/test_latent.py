"""Series and group effects that are integrated out, against dense linear algebra on the model as written."""

from dataclasses import replace

import numpy as np
import pytest

from specc.evaluate.density import evaluate_all, log_density
from specc.evaluate.space import FlatSpace
from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.executor.target.density import with_tuning
from specc.ir.dims import shape_of, size_of
from specc.ir.model import Dist
from specc.passes.constrain import constrain
from specc.passes.latent import groups, series
from specc.passes.latent.groups import integrate_groups
from specc.passes.latent.series import integrate_series
from specc.passes.latent.totals import by_total_covariance
from specc.passes.pipeline import OPTIMIZING, rewrite
from tests.lower.helpers import lowered
from tests.passes.exactness import both_densities
from tests.passes.models import HEAD, spec

COORDS = "data:\n  t:\n    columns:\n      Z[term]: [one, visit]\ncoords: {term: 2, g: 2, subject: 16}\n"
ROWS = 48


def table():
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    gappy = rng.normal(size=ROWS)
    gappy[[0, 1, 7, 20, 21, 47]] = np.nan
    return {
        "day": row,
        "week": row // 2,
        "uneven": np.cumsum(rng.integers(1, 4, ROWS // 2)).repeat(2),
        "g": 1 + row % 2,
        "subject": 1 + np.minimum(row // 3, 14) * (row != 4),  # one has no rows, and one has lost a visit
        "visit": row % 3,
        "one": np.ones(ROWS),
        "x": rng.normal(size=ROWS),
        "y": rng.normal(size=ROWS),
        "pos": rng.gamma(3, size=ROWS),
        "n": rng.poisson(2, ROWS),
        "w": np.resize([1, 0, 2.5, 1], ROWS),
        "gappy": gappy,
    }


def model_of(priors, likelihoods, deterministics=""):
    text = spec(
        f"a: Normal(0, 1); s: HalfNormal(1); sd: HalfNormal(1); {priors}", likelihoods, deterministics
    )
    return lowered(text.replace(HEAD, COORDS), t=table()).model


RHO = "rho: Beta(2, 2)"
CORRELATED = "tau[term]: HalfNormal(1); R[term, term]: LKJ(2)"
INTEGRATED = {
    "walk": ("u[day]: RandomWalk(s)", "y: Normal(u[day], sd)"),
    "predictors": ("u[day]: RandomWalk(s, first=Normal(a, 2))", "y: Normal(a + s * x + u[day], sd)"),
    "intercept": ("b: StudentT(3, 1, 2); u[day]: AR(0.9, s)", "gappy: Normal(s * x + 2 * b + u[day], sd)"),
    "empty outcomes": ("u[day]: RandomWalk(s)", "gappy: Normal(u[day], sd)"),
    "weights": (f"{RHO}; u[week]: AR(rho, s)", "y: Normal(a + u[week], sd * pos) | weights: w"),
    "gaps": (f'{RHO}; u[uneven]: AR(rho, s, gaps="scale")', "pos: LogNormal(u[uneven], exp(a * x))"),
    "by group": ("rho[g]: Beta(2, 2); u[g, week]: AR(rho, s)", "gappy: Normal(a - u[g, week] / 2, sd)"),
    "walks by group": ("u[g, week]: RandomWalk(s)", "gappy: Normal(u[g, week], sd)"),
    "second order": ("u[g, week]: RandomWalk(s)", "y: Normal(cumsum(u, week)[g, week], sd)"),
    "by hand": ("u[day]: Normal(a, 1)", "y: Normal(cumsum(cumsum(s * u + 1, day), day)[day], sd)"),
    "local linear trend": (
        "u[day]: RandomWalk(s); v[day]: RandomWalk(0.5)",
        "gappy: Normal(cumsum(u, day)[day] + v[day], sd)",
    ),
    "drifting slope": ("u[week]: RandomWalk(s); v[week]: AR(0.5, s)", "y: Normal(u[week] + v[week] * x, sd)"),
    "with white noise": ("u[week]: RandomWalk(s); v[week]: Normal(0, s)", "y: Normal(u[week] + v[week], sd)"),
    "lagged": ("u[day]: AR(0.5, s)", "y: Normal(u[day] + a * lag(u, along=day, fill=0)[day], sd)"),
    "two outcomes": ("u[week]: RandomWalk(s)", "y: Normal(u[week], sd); gappy: Normal(a * u[week], 1)"),
    "intercepts": ("u[subject]: Normal(a, s)", "gappy: Normal(u[subject] + exp(a) * x, sd)"),
    "weighted groups": ("u[subject]: Normal(0, s)", "pos: LogNormal(x + u[subject], 2 * sd) | weights: w"),
    "slopes": (
        "u[subject]: Normal(a, s); v[subject]: Normal(1, 2 * s)",
        "y: Normal(u[subject] + v[subject] * visit, sd)",
    ),
    "correlated": (
        f"{CORRELATED}; b[term]: Normal(0, 1); u[subject, term]: MvNormal(b, sigma=tau, corr=R)",
        "y: Normal(a * x + sum(Z * u[subject], term), sd)",
    ),
    "unstructured": (
        f"{CORRELATED}; u[week, term]: MvNormal(0, sigma=tau, corr=R)",
        "gappy: Normal(a + u[week, 1] * (g == 1) + u[week, 2] * (g == 2) * x, sd)",
    ),
    "two blocks": (
        f"{CORRELATED}; v[subject]: Normal(0, s); u[subject, term]: MvNormal(a, cov=s * R)",
        "y: Normal(v[subject] * (visit == 1) + sum(Z * u[subject], term), sd)",
    ),
}
UNCHANGED = {
    "not Normal": ("u[day]: RandomWalk(s)", "y: StudentT(4, u[day], sd)"),
    "not linear": ("u[day]: RandomWalk(s)", "y: Normal(u[day] * u[day], sd)"),
    "in the sd": ("u[day]: RandomWalk(s)", "y: Normal(u[day], exp(u[day]))"),
    "read by a prior": ("u[day]: RandomWalk(s); b: Normal(u[3], 1)", "y: Normal(u[day], sd)"),
    "heavy start": ("u[day]: RandomWalk(s, first=Cauchy(0, 1))", "y: Normal(u[day], sd)"),
    "not banded": ("u[day]: RandomWalk(s)", "y: Normal(u[day] - u[0], sd)"),
    "improper": ("u[g, week]: RandomWalk(s)", "y: Normal(u[1, week], sd)"),
    "as asked": ("u[day]: RandomWalk(s) | centered: true", "y: Normal(u[day], sd)"),
    "two groups a row": ("u[subject]: Normal(0, s)", "y: Normal(u[subject] + u[1], sd)"),
}


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(series, "LEAST_INTEGRATED", 20)
    monkeypatch.setattr(series, "LEAST_STANDARDISED", 20)
    monkeypatch.setattr(groups, "_is_cheaper", lambda *sizes: True)


def marginalised(written):
    return constrain(rewrite(written, OPTIMIZING[: OPTIMIZING.index(integrate_groups) + 2]))


def split(points, priors, others):
    """Draws of `priors` from the columns of `points`, each beside the one draw of `others`."""
    stops = np.cumsum([size_of(prior.dims) for prior in priors])
    parts = zip(priors, np.split(points, stops[:-1], axis=1), strict=True)
    draws = {prior.name: values.reshape(-1, *shape_of(prior.dims)) for prior, values in parts}
    return draws | {name: values.repeat(len(points), axis=0) for name, values in others.items()}


def dense_conditional(written, others, latent):
    """The log integral over `latent`, and its mean and covariance, from the density's exact differences."""
    size = sum(size_of(prior.dims) for prior in latent)
    axes = np.eye(size + 1, size, -1)
    points = (axes[:, None] + axes).reshape(-1, size)
    table = log_density(written, split(points, latent, others)).reshape(len(axes), -1)
    precision = table[1:, :1] + table[:1, 1:] - table[1:, 1:] - table[0, 0]
    gradient = table[0, 1:] - table[0, 0] + precision.diagonal() / 2
    mean = np.linalg.solve(precision, gradient)
    integral = table[0, 0] + gradient @ mean / 2 - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    return integral, mean, np.linalg.inv(precision)


@pytest.mark.parametrize("name", INTEGRATED)
def test_the_marginal_and_the_conditional_are_those_of_dense_algebra(name, at_any_size):
    written = model_of(*INTEGRATED[name])
    model = marginalised(written)
    latent = [prior for prior in written.priors if prior.name in ("u", "v")]
    assert model.integrated() == {prior.name for prior in latent}
    space = FlatSpace(model)
    point = 0.4 * np.random.default_rng(1).normal(size=(1, space.size))
    others = space.variables([prior.name for prior in written.priors if prior not in latent], point)
    integral, mean, covariance = dense_conditional(written, others, latent)

    kept = {prior.name: space.variables([prior.name], point)[prior.name] for prior in model.priors}
    jacobians = [factor.value for factor in model.factors if factor.is_jacobian]
    found = log_density(model, kept)[0] - sum(each.sum() for each in space.evaluate(jacobians, point))
    assert found == pytest.approx(integral, abs=1e-4 if name == "by hand" else 1e-6)
    axes = np.eye(len(mean) + 1, len(mean), -1)
    draws = evaluate_all(
        [model.variables()[each.name] for each in latent], split(axes, model.innovations, kept)
    )
    centre, *ends = np.hstack([each.reshape(len(each), -1) for each in draws])
    np.testing.assert_allclose(centre, mean, atol=1e-5)
    np.testing.assert_allclose((ends - centre).T @ (ends - centre), covariance, atol=1e-5)


@pytest.mark.parametrize("name", UNCHANGED)
def test_a_model_of_another_form_is_left_alone(name, at_any_size):
    written = model_of(*UNCHANGED[name])
    assert integrate_groups(integrate_series(written)) is written


@pytest.mark.parametrize(("sigma", "integrated"), [("sd", {"u"}), ("pos", set())])
def test_a_few_groups_are_integrated_only_if_they_trade_off_against_the_noise(sigma, integrated):
    priors, likelihood = INTEGRATED["unstructured"]
    model = rewrite(model_of(priors, likelihood.replace("sd)", f"{sigma})")))
    assert model.integrated() == integrated
    assert any("only the covariance" in note.text for note in model.notes) == bool(integrated)


def test_a_series_that_is_the_only_prior_is_still_sampled(at_any_size):
    text = spec("u[day]: RandomWalk(0.3)", "y: Normal(u[day], 1)").replace(HEAD, COORDS)
    assert FlatSpace(rewrite(lowered(text, t=table()).model)).size == ROWS


def test_the_total_covariance_is_a_change_of_variables():
    written = model_of(CORRELATED, "y: Normal(x, sd)")
    effects = model_of(*INTEGRATED["unstructured"]).priors[-1]
    priors = {prior.name: prior.param for prior in written.priors}
    dist = Dist("MvNormal", {"sigma": priors["tau"], "corr": priors["R"]}, over=priors["tau"].dims[0])
    model = by_total_covariance(
        written, replace(effects, dist=dist), priors["sd"], np.array([[2, 1], [0, 0.7]])
    )
    assert "R" not in {prior.name for prior in model.priors}
    found, expected = both_densities(written, model, np.random.default_rng(0))
    assert found == pytest.approx(expected, abs=1e-6)


STANDARDISED = {
    "counts": (f"{RHO}; u[week]: AR(rho, s)", "n: Poisson(exp(a + s * x + u[week])) | weights: w"),
    "heavy tails": ("u[g, week]: RandomWalk(s)", "gappy: StudentT(4, cumsum(u, week)[g, week], sd)"),
    "volatility": ("u[day]: AR(0.9, s); v[day]: RandomWalk(s)", "y: Normal(v[day], exp((a + u[day]) / 2))"),
    "censored": ("u[day]: RandomWalk(s)", "n: Censored(Normal(u[day], sd), left=n == 0)"),
}


@pytest.mark.parametrize("name", STANDARDISED)
def test_a_standardised_series_is_a_change_of_variables_for_any_responses(name, at_any_size):
    written, rng = model_of(*STANDARDISED[name]), np.random.default_rng(0)
    model = rewrite(written)
    nodes = [node for each in model.responses for node in (each.value, each.weight)]
    assert nodes
    model = with_tuning(model, {node.name: rng.uniform(0.5, 2, node.values.shape) for node in nodes})
    found, expected = both_densities(written, model, rng)
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("backend", ["pymc", pytest.param("pyro", marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", ["Normal(", "StudentT(1e6, "])
def test_a_fit_agrees_with_a_dense_gaussian_process(family, backend, at_any_size):
    """The first is integrated out. The second is standardised, and differs from it by nothing to see."""
    if backend == "pyro":
        pytest.importorskip("pyro")
    written = model_of("u[day]: AR(0.9, s)", f"y: {family}a + u[day], 0.8)")
    result = fit(written, Settings(backend=backend, seed=1, cores=1))
    y, lags, sds = table()["y"], abs(np.arange(ROWS) - np.arange(ROWS)[:, None]), np.arange(0.002, 1.5, 0.004)
    priors = sds[:, None, None] ** 2 * 0.9**lags / (1 - 0.9**2)
    totals = priors + 1 + 0.8**2 * np.eye(ROWS)
    solved = np.linalg.inv(totals) @ y
    weights = np.exp(-(sds**2 + solved @ y + np.linalg.slogdet(totals)[1]) / 2)
    weights /= weights.sum()
    assert result.diagnostics.ok
    assert result.draws["s"].mean() == pytest.approx(weights @ sds, abs=0.008)
    assert result.draws["a"].mean() == pytest.approx(weights @ solved.sum(axis=1), abs=0.02)
    expected = weights @ (priors @ solved[..., None])[..., 0]
    np.testing.assert_allclose(result.draws["u"].mean(axis=(0, 1)), expected, atol=0.025)


def test_the_filter_keeps_its_digits_where_either_sd_vanishes(at_any_size):
    """A second-order walk becomes a line through the origin's step, or passes through every point."""
    model = marginalised(model_of("u[day]: RandomWalk(s)", "y: Normal(cumsum(u, day)[day], sd)"))
    (factor,), y, line = model.factors, table()["y"], np.arange(1, ROWS + 1)
    found = FlatSpace(model).evaluate([factor.value], np.array([[0, -20.0, 0], [0, 0, -20]]))[0]
    rest = y - line * (line @ y) / (line @ line)
    expected = [-(rest @ rest + np.log(line @ line)) / 2, -(np.diff([0, *y], 2) ** 2).sum() / 2]
    np.testing.assert_allclose(found + (ROWS - 1) * np.log(2 * np.pi) / 2, expected, rtol=1e-9)
