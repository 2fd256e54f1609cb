import json
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import specc
from specc.analysis.evidence import evidence
from specc.evaluate.expressions import constant
from specc.executor.result import Diagnostics
from specc.executor.settings import Settings
from specc.runs import Destination, save_run
from tests.evidence import SPECS, poly_evidence
from tests.fits import lowered, made_up

COIN = "data: {rows: {values: {k: [3]}}}\npriors:\n  p: Uniform(0, 1)\nlikelihoods:\n  k: Binomial(10, p)\n"
COUNTS = (
    "data: {rows: {values: {n: [2, 0, 5, 3]}}}\npriors:\n  rate: Gamma(shape=2, rate=0.5)\n"
    "likelihoods:\n  n: Poisson(rate)\n"
)
DICE = """\
data: {rows: {values: {face: [a, b, b, c, c, c, c]}}}
priors:
  p[face]: Dirichlet(2)
likelihoods:
  face: Categorical(p)
"""
SCHOOLS = """\
data:
  schools:
    dim: school
    values: {y: [28, 8, -3, 7, -1, 1, 18, 12], se: [15, 10, 16, 11, 9, 11, 10, 18]}
priors:
  tau: LogNormal(2, 0.4)
  theta[school]: Normal(5, tau)
likelihoods:
  y: Normal(theta, se)
"""
RNG = np.random.default_rng(0)


def exact_fit(text, draws, points, **fields):
    """As if the model as written had been sampled without error."""
    settings = fields.pop("settings", Settings(optimize=False, seed=1))
    fitted = made_up(
        lowered(text), chains=4, draws=1000, settings=settings, points=points.reshape(4, 1000, -1), **fields
    )
    return replace(fitted, result=replace(fitted.result, draws=draws))


def coin(**fields):
    p = np.random.default_rng(0).beta(4, 8, (4, 1000))
    return exact_fit(COIN, {"p": p}, special.logit(p), **fields)


def fitted_to(text, **flags):
    return specc.Model(lowered(text)).fit(seed=1, quiet=True, **flags).fitted


def assert_finds(found, truth):
    assert found.reliable
    assert abs(found.log_evidence - truth) < min(0.05, 5 * found.error)


@pytest.mark.parametrize("method", ["auto", "bridge", "importance", "naive"])
def test_conjugate_models(method):
    assert_finds(evidence(coin(), method), -math.log(11))
    rate = RNG.gamma(12, 1 / 4.5, (4, 1000))
    truth = math.lgamma(12) - 12 * math.log(4.5) + 2 * math.log(0.5) - math.log(2 * 120 * 6)
    assert_finds(evidence(exact_fit(COUNTS, {"rate": rate}, np.log(rate)), method), truth)


def test_the_bridge_error_is_the_spread_between_repeats():
    scores = []
    for seed in range(30):
        p = np.random.default_rng(seed).beta(4, 8, (4, 1000))
        found = evidence(exact_fit(COIN, {"p": p}, special.logit(p)), "bridge", seed)
        scores.append((found.log_evidence + math.log(11)) / found.error)
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.5


@pytest.mark.parametrize("degree", range(1, 11))
def test_the_polynomial_as_written_however_badly_scaled(degree):
    poly = specc.load(SPECS / "poly.yaml", constants={"degree": degree}).lowered
    x, y = poly.tables["points"].numbers("x"), constant(poly.model.likelihoods[0].value)
    q, r = np.linalg.qr(np.vstack([5 * np.vander(x, degree + 1, increasing=True), np.eye(degree + 1) / 10]))
    white = q[:8].T @ (5 * y) + np.random.default_rng(degree).normal(size=(4, 1000, degree + 1))
    weight = np.linalg.solve(r, white[..., None])[..., 0]
    fitted = made_up(poly, settings=Settings(optimize=False, seed=1), points=weight)
    fitted = replace(fitted, result=replace(fitted.result, draws={"weight": weight}))
    assert evidence(fitted).method == "exact"
    for method in ("bridge", "importance"):
        assert_finds(evidence(fitted, method), poly_evidence(degree))
    assert not evidence(fitted, "naive").reliable


@pytest.mark.parametrize("backend", ["pymc", pytest.param("pyro", marks=pytest.mark.pyro)])
def test_a_saved_run_of_degree_ten(backend, cli):
    poly = specc.load(SPECS / "poly.yaml", constants={"degree": 10})
    poly.fit(backend=backend, seed=1).save("run", plots=False)
    for method in ("exact", "bridge", "importance"):
        found = json.loads(cli("evidence", "run", "--method", method, "--json").out)
        assert list(found) == ["log_evidence", "error", "method", "reliable"]
        assert (found["method"], found["reliable"]) == (method, True)
        assert found["log_evidence"] == pytest.approx(poly_evidence(10), abs=0.05)


def test_points_that_no_longer_stand_for_the_draws_are_sampled_again():
    fitted = specc.load(SPECS / "poly.yaml").fit(seed=1, tune=200).fitted
    for change in ({"points": None}, {"points": fitted.result.points + 3}, {"tuning": {}}):
        stale = replace(fitted, result=replace(fitted.result, **change))
        assert_finds(evidence(stale, "bridge"), poly_evidence(4))


@pytest.mark.slow
def test_a_dirichlet_prior():
    truth = special.gammaln([3, 4, 6]).sum() - math.lgamma(13) + math.lgamma(6)
    assert_finds(evidence(fitted_to(DICE), "bridge"), truth)


@pytest.mark.slow
@pytest.mark.parametrize("no_optimize", [False, True])
def test_a_hierarchical_model_against_quadrature(no_optimize):
    table, tau = lowered(SCHOOLS).tables["schools"], np.linspace(0, 80, 4001)
    each = stats.norm.pdf(table.numbers("y"), 5, np.hypot(tau[:, None], table.numbers("se")))
    truth = np.log(np.trapezoid(each.prod(axis=1) * stats.lognorm.pdf(tau, 0.4, scale=math.exp(2)), tau))
    assert_finds(evidence(fitted_to(SCHOOLS, no_optimize=no_optimize)), truth)


def test_an_ordered_prior_is_normalised():
    text = COIN.replace("p: Uniform(0, 1)", "p: Uniform(0, 1)\n  c[three]: Ordered(Normal(0, 1))")
    p, c = RNG.beta(4, 8, (4, 1000)), np.sort(RNG.normal(size=(4, 1000, 3)))
    points = np.dstack([special.logit(p), c[..., 0], np.log(np.expm1(np.diff(c)))])
    assert_finds(evidence(exact_fit(text + "coords: {three: 1..3}", {"p": p, "c": c}, points)), -math.log(11))


def test_improper_priors_are_refused_by_name():
    text = COIN.replace("priors:", "priors:\n  a: Flat()\n  b: LogDensity(-b ** 2)")
    with pytest.raises(specc.SpecError, match="`a` and `b` are improper"):
        evidence(made_up(lowered(text)))


def test_approximate_draws_only_shape_a_proposal():
    points = RNG.normal(-0.5, 0.5, (4, 1000))
    settings = Settings(method="laplace", optimize=False, seed=1)
    fitted = exact_fit(COIN, {"p": special.expit(points)}, points, settings=settings)
    assert evidence(fitted).method == "importance"
    assert_finds(evidence(fitted), -math.log(11))
    with pytest.raises(specc.SpecError, match="--method importance"):
        evidence(fitted, "bridge")


def test_a_proposal_far_from_the_posterior_says_so():
    points = RNG.normal(3, 0.1, (4, 1000))
    assert not evidence(exact_fit(COIN, {"p": special.expit(points)}, points), "importance").reliable


def test_a_failed_fit_is_flagged(cli, tmp_path):
    save_run(
        coin(diagnostics=Diagnostics(failures=("R-hat is 2",))), Destination(tmp_path / "run"), plots=False
    )
    done = cli("evidence", "run")
    assert done.out.endswith("by bridge sampling: NOT reliable\n")
    assert done.err.count("R-hat is 2") == 1


@pytest.mark.parametrize(
    ("method", "fields", "words"),
    [
        ("exact", {}, "no closed form here: `p` is not Normal"),
        ("brige", {}, "did you mean `bridge`"),
        ("auto", {"settings": Settings(method="map")}, "needs posterior draws"),
    ],
)
def test_refusals(method, fields, words):
    with pytest.raises(specc.SpecError, match=words):
        evidence(coin(**fields), method)


def cauchy(y):
    text = f"data: {{d: {{values: {{y: {y}}}}}}}\n"
    text += "priors:\n  a: Normal(0, 100)\nlikelihoods:\n  y: Cauchy(a, 1)\n"
    grid = np.linspace(-500, 500, 200_001)
    density = stats.norm.pdf(grid, 0, 100) * stats.cauchy.pdf(np.array(y), grid[:, None]).prod(axis=1)
    return text, grid, density, np.log(np.trapezoid(density, grid))


@pytest.mark.parametrize("method", ["bridge", "importance"])
@pytest.mark.parametrize("y", [[0, 1, 2, 3, *range(100, 106)], [0, 1, 2, 100, 101, 102]], ids=["far", "two"])
def test_every_mode_counts(y, method):
    text, _, _, truth = cauchy(y)
    assert_finds(evidence(fitted_to(text), method), truth)


@pytest.mark.parametrize("y", [[0, 1, 2, 3, *range(100, 106)], [0, 1, 2, 100, 101, 102]], ids=["far", "two"])
def test_draws_that_missed_a_mode_give_no_reliable_but_wrong_evidence(y):
    text, grid, density, truth = cauchy(y)
    near = np.where(grid < 50, density, 0)
    a = np.random.default_rng(0).choice(grid, (4, 1000), p=near / near.sum())
    fitted = exact_fit(text, {"a": a}, a)
    assert "of the posterior's mass" in evidence(fitted, "bridge").warnings[0]
    found = evidence(fitted)
    assert not found.reliable or found.log_evidence == pytest.approx(truth, abs=0.05)


def test_prior_draws_that_miss_a_narrow_peak_are_not_reliable():
    text = "data: {d: {values: {y: [0.3]}}}\npriors:\n  a: Normal(0, 1)\nlikelihoods:\n"
    text += "  y: Mixture([0.5, 0.5], [Normal(a, 1e-9), Normal(0, 1)])\n"
    found = evidence(made_up(lowered(text)), "naive")
    assert not found.reliable and "of the posterior's mass" in found.warnings[0]
