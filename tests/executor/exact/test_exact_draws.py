import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, special, stats

import specc
from specc.executor.exact.posteriors import exact_posterior
from specc.executor.fit import fit
from specc.executor.settings import Settings
from tests.executor.small_models import BACKENDS, build, polynomial

RNG = np.random.default_rng(0)
X = RNG.normal(3, 1, 12)
Y = 1 + 2 * X + RNG.normal(0, 0.7, 12)
G = np.arange(12) % 3
COUNTS, TRIALS = RNG.poisson(2, 12), RNG.integers(8, 12, 12)
COLUMNS = {"x": X, "y": Y, "g": G, "k": COUNTS, "n": TRIALS, "hit": COUNTS % 2}
LINE = {"y": "Normal(a + b * x, sigma)"}
FLAT = {"a": "Flat()", "b": "Flat()", "sigma": "HalfFlat()"}
PROPER = {"a": "StudentT(3, 0, 2)", "b": "Normal(0, 5)", "sigma": "HalfNormal(2)"}


def exact(priors, likelihoods, columns=COLUMNS, **sections):
    result = fit(build(priors, likelihoods, columns, **sections), Settings(seed=1, draws=5_000))
    assert result.diagnostics.exact and result.diagnostics.ok
    return result


def assert_follows(draws, cdf):
    assert stats.kstest(draws.ravel(), cdf).pvalue > 0.001


def tabulated(points, density):
    totals = integrate.cumulative_trapezoid(density, points, initial=0)
    return lambda x: np.interp(x, points, totals / totals[-1])


def test_flat_priors_give_the_classical_distributions():
    draws, line = exact(FLAT, LINE).draws, stats.linregress(X, Y)
    assert draws["b"].shape == (4, 5_000)
    squares = np.square(Y - line.intercept - line.slope * X).sum()
    assert_follows(squares / draws["sigma"] ** 2, stats.chi2(9).cdf)
    assert_follows(draws["b"], stats.t(9, line.slope, line.stderr * np.sqrt(10 / 9)).cdf)
    assert_follows(draws["a"], stats.t(9, line.intercept, line.intercept_stderr * np.sqrt(10 / 9)).cdf)


def test_a_polynomial_whose_normal_equations_fail():
    model, mean, sd = polynomial(10)
    result = fit(model, Settings(seed=1))
    assert result.diagnostics.exact
    for element in range(11):
        assert_follows(result.draws["weight"][..., element], stats.norm(mean[element], sd[element]).cdf)


@pytest.mark.parametrize(
    ("prior", "dist", "least_low"),
    [("Normal(-25.5, 3)", stats.norm(-25.5, 3), 0.1), ("StudentT(3, 5, 1)", stats.t(3, 5, 1), 0)],
    ids=["two modes", "rejection"],
)
def test_a_mean_and_its_evidence_against_quadrature(prior, dist, least_low):
    result = exact(
        {"a": prior, "sigma": "HalfCauchy(1)"}, {"y": "Normal(a, sigma)"}, {"y": np.tile(Y, 2)[:20]}
    )
    a, sigma = np.linspace(-45, 20, 1_301), np.geomspace(0.5, 300, 601)
    joint = stats.norm.logpdf(np.tile(Y, 2)[:20, None, None], a[:, None], sigma).sum(axis=0)
    joint = np.exp(joint + dist.logpdf(a)[:, None] + stats.halfcauchy.logpdf(sigma))
    of_a, of_sigma = integrate.trapezoid(joint, sigma), integrate.trapezoid(joint, a, axis=0)
    assert least_low <= tabulated(a, of_a)(-5) < 0.9
    assert_follows(result.draws["a"], tabulated(a, of_a))
    assert_follows(result.draws["sigma"], tabulated(sigma, of_sigma))
    evidence = np.log(integrate.trapezoid(of_a, a))
    assert result.evidence.value == pytest.approx(evidence, abs=4 * result.evidence.error + 1e-4)


@pytest.mark.parametrize(
    ("prior", "sd", "dist"),
    [
        ("Uniform(0.1, 0.6)", lambda s: s, stats.uniform(0.1, 0.5)),
        ("Normal(0, 1)", lambda s: s, stats.halfnorm()),
        ("Gamma(2, 1)", lambda s: 1 / s**0.5, stats.gamma(2)),
    ],
    ids=["against a bound", "cut at zero", "precision"],
)
def test_any_prior_on_the_noise(prior, sd, dist):
    written = "1 / s ** 0.5" if "Gamma" in prior else "s"
    draws = exact({"a": "Flat()", "b": "Flat()", "s": prior}, {"y": f"Normal(a + b * x, {written})"}).draws
    s, squares = np.linspace(1e-3, 20, 200_001), np.polyfit(X, Y, 1, full=True)[1][0]
    assert_follows(draws["s"], tabulated(s, dist.pdf(s) * sd(s) ** -10 * np.exp(-squares / sd(s) ** 2 / 2)))


def by_group(values):
    return np.bincount(G, values)


@pytest.mark.parametrize(
    ("prior", "likelihoods", "posterior"),
    [
        (
            "Uniform(0, 1)",
            {"hit": {"dist": "Bernoulli(p[g])", "weights": "n"}},
            stats.beta(1 + by_group(COUNTS % 2 * TRIALS), 1 + by_group((1 - COUNTS % 2) * TRIALS)),
        ),
        (
            "Beta(mu=0.2, kappa=10)",
            {"k": "Binomial(n, p[g])", "hit": "Bernoulli(p[g])"},
            stats.beta(2 + by_group(COUNTS + COUNTS % 2), 8 + by_group(TRIALS - COUNTS + 1 - COUNTS % 2)),
        ),
        (
            "Gamma(2, 3)",
            {"k": "Poisson(p[g] * x)"},
            stats.gamma(2 + by_group(COUNTS), 0, 1 / (3 + by_group(X))),
        ),
        ("Exponential(2)", {"x": "Exponential(p[g] / 2)"}, stats.gamma(5, 0, 1 / (2 + by_group(X) / 2))),
        ("Dirichlet(2)", {"g": {"dist": "Categorical(p)", "weights": "n"}}, None),
    ],
)
def test_textbook_pairs_by_group(prior, likelihoods, posterior):
    posterior = posterior or stats.beta(2 + by_group(TRIALS), 4 + TRIALS.sum() - by_group(TRIALS))
    for shares in np.moveaxis(posterior.cdf(exact({"p[g]": prior}, likelihoods).draws["p"]), -1, 0):
        assert_follows(shares, stats.uniform.cdf)


def test_two_arms_and_their_evidence():
    result = exact({"p": "Beta(2, 2)", "q": "Beta(1, 3)"}, {"k": "Binomial(n, where(g == 0, p, q))"})
    evidence = np.log(special.comb(TRIALS, COUNTS)).sum()
    for name, rows, (a, b) in (("p", G == 0, (2, 2)), ("q", G > 0, (1, 3))):
        shapes = a + COUNTS[rows].sum(), b + (TRIALS - COUNTS)[rows].sum()
        assert_follows(result.draws[name], stats.beta(*shapes).cdf)
        evidence += special.betaln(*shapes) - special.betaln(a, b)
    assert result.evidence.value == pytest.approx(evidence)


def test_rows_of_counts_by_group():
    values = {"g": G.tolist(), "u": COUNTS.tolist(), "v": TRIALS.tolist()}
    spec = {
        "data": {"rows": {"values": values, "columns": {"y[kind]": ["u", "v"]}}},
        "priors": {"p[g, kind]": "Dirichlet(1)"},
        "likelihoods": {"y": "Multinomial(p[g])"},
    }
    result = specc.load(spec).fit(seed=1).fitted.result
    assert result.diagnostics.exact
    assert_follows(
        result.draws["p"][:, :, 1, 0], stats.beta(1 + by_group(COUNTS)[1], 1 + by_group(TRIALS)[1]).cdf
    )


@pytest.mark.parametrize(
    ("priors", "likelihoods", "rows"),
    [
        (FLAT, LINE, 3),
        (FLAT | {"a": "Laplace(50, 0.01)"}, LINE, 12),
        (FLAT | {"a": "HalfNormal(1)"}, LINE, 12),
        (FLAT, LINE | {"x": "Normal(a, 1)"}, 12),
        ({"p": "Beta(1, 1)"}, {"hit": "Bernoulli(p / 2)"}, 12),
        ({"p": "Beta(1, 1)"}, {"hit": "Bernoulli(where(g == 0, p, 0.5))"}, 12),
        ({"p": "Uniform(0, 0.5)"}, {"hit": "Bernoulli(p)"}, 12),
        ({"p": "Beta(1, 1)"}, {"k": "Poisson(p)"}, 12),
        ({"p": "Gamma(1, 1)"}, {"k": "Poisson(p + 1)"}, 12),
        ({"a": "Gamma(1, 1)", "p[g]": "Gamma(a, 1)"}, {"k": "Poisson(p[g])"}, 12),
    ],
)
def test_what_is_left_to_nuts(priors, likelihoods, rows):
    columns = {name: values[:rows] for name, values in COLUMNS.items()}
    assert exact_posterior(build(priors, likelihoods, columns), Settings()) is None


@pytest.mark.parametrize(
    "asked", [{"tune": 300}, {"target_accept": 0.9}, {"optimize": False}, {"method": "map"}]
)
def test_an_option_of_another_method_asks_for_it(asked):
    assert exact_posterior(build(FLAT, LINE, COLUMNS), Settings(**asked)) is None


def test_the_seed_fixes_the_draws_and_few_draws_pass():
    model = build(PROPER, LINE, COLUMNS)
    first, again, other = (fit(model, Settings(seed=seed, draws=5, chains=2)) for seed in (1, 1, 2))
    assert first.diagnostics.ok
    np.testing.assert_array_equal(first.draws["a"], again.draws["a"])
    assert (first.draws["a"] != other.draws["a"]).all()


@pytest.fixture
def spec(tmp_path):
    values = {"x": X.tolist(), "y": Y.tolist()}
    path = tmp_path / "line.yaml"
    path.write_text(json.dumps({"data": {"rows": {"values": values}}, "priors": PROPER, "likelihoods": LINE}))
    return path


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_says_that_it_is_exact_and_opens(cli, spec, backend):
    done = cli("run", spec, "--backend", backend, "--out", "run", "--no-plots", "--seed", 1)
    assert done.status == 0
    assert "line: exact draws, 4 chains of 1,000" in done.out
    assert "the draws are exact and independent" in cli("summary", "run").out
    assert "NUTS does not run" in cli("explain", spec).out
    assert f"import {backend}" in (spec.parent / "run" / "model.py").read_text()


def test_the_evidence_agrees_with_bridge_sampling_after_nuts(cli, spec):
    cli("run", spec, "--out", "run", "--no-plots", "--seed", 1)
    opened = specc.load_fit("run")
    own, bridge = opened.evidence(), opened.evidence(method="bridge")
    assert (own.method, bridge.method) == ("quadrature", "bridge")
    assert own.log_evidence == pytest.approx(bridge.log_evidence, abs=4 * np.hypot(own.error, bridge.error))


def test_no_sampler_or_compiler_is_imported(spec):
    code = f"import specc, sys; specc.load({str(spec)!r}).fit(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "specc.stats.grid" in loaded.split()
    assert not {"pymc", "nutpie", "llvmlite", "scipy.special", "scipy.linalg", "nlopt"} & set(loaded.split())


def test_draws_that_underflow_are_named_and_fail_where_their_log_is_reported():
    parts = {"p": "Gamma(0.001, 0.001)"}, {"k": "Poisson(p)"}, {"k": [0]}
    (remark,) = exact(*parts).diagnostics.remarks
    share, text = remark.split("% of the draws of ")
    assert float(share) / 100 == pytest.approx(stats.gamma(0.001).cdf(np.finfo(float).tiny), abs=0.02)
    assert text.startswith("`p` are too close to 0")
    assert not fit(build(*parts, deterministics={"d": "log(p)"}), Settings(seed=1)).diagnostics.ok
    (remark,) = exact({"p": "Beta(0.001, 0.001)"}, {"k": "Binomial(10, p)"}, {"k": [10]}).diagnostics.remarks
    assert "too close to 1" in remark
    assert not exact({"p": "Beta(0.5, 0.5)"}, {"k": "Binomial(10, p)"}, {"k": [10]}).diagnostics.remarks
