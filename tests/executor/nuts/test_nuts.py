"""Whole fits against exact posteriors."""

import numpy as np
import pytest
from scipy import stats

import specc
from specc.resources import EXAMPLES

BACKENDS = ["pymc", pytest.param("pyro", marks=pytest.mark.pyro)]
EFFECTS = np.array([12.0, 3, -5, 9, 0, 4, 15, 7])
ERRORS = np.array([9.0, 11, 14, 10, 8, 12, 10, 16])


def assert_matches(draws, mean, sd):
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - mean) < 0.1 * sd)
    assert draws.std(axis=(0, 1)) == pytest.approx(sd, rel=0.1, abs=0)


def groups(unit=1.0, errors=ERRORS):
    """A centred hierarchy with a funnel, in any units."""
    return specc.load(
        {
            "constants": {"unit": unit},
            "data": {"sites": {"values": {"y": list(unit * EFFECTS), "se": list(unit * errors)}}},
            "priors": {
                "mu": "Normal(0, 5 * unit)",
                "tau": "HalfNormal(8 * unit)",
                "theta[sites]": "Normal(mu, tau)",
            },
            "likelihoods": {"y": "Normal(theta, se)"},
        }
    )


def exact_tau(errors):
    grid = np.linspace(0.005, 60, 6000)
    covariances = [np.diag(errors**2 + tau**2) + 25 for tau in grid]
    logs = [stats.multivariate_normal.logpdf(EFFECTS, cov=each) for each in covariances]
    weights = np.exp(logs) * stats.halfnorm.pdf(grid, scale=8)
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("degree", [4, 10])
def test_a_polynomial_matches_its_exact_posterior(backend, degree):
    x, y = np.loadtxt(EXAMPLES / "data" / "poly.csv", delimiter=",", skiprows=1).T
    stacked = np.vstack([np.vander(x, degree + 1, increasing=True) / 0.2, np.eye(degree + 1) / 10])
    q, r = np.linalg.qr(stacked)
    mean, root = np.linalg.solve(r, q[: len(y)].T @ y / 0.2), np.linalg.inv(r)

    fit = specc.load(EXAMPLES / "poly.yaml", constants={"degree": degree}).fit(
        backend=backend, seed=1, tune=200
    )

    assert fit.diagnostics.ok and not fit.fitted.result.retries
    assert_matches(fit.fitted.values("weight"), mean, np.linalg.norm(root, axis=1))


@pytest.mark.parametrize(
    ("backend", "unit", "precision"),
    [
        *(("pymc", unit, 1) for unit in (1.0, 1e-8, 1e8)),
        ("pymc", 1.0, 100),  # the data fix each group, so non-centring would fail
        pytest.param("pyro", 1.0, 1, marks=pytest.mark.pyro),
    ],
)
def test_a_funnel_matches_quadrature_in_any_units(backend, unit, precision):
    fit = groups(unit, ERRORS / precision).fit(backend=backend, seed=2)

    assert fit.diagnostics.ok
    assert_matches(fit.fitted.values("tau") / unit, *exact_tau(ERRORS / precision))
    assert fit.fitted.result.sample_stats["n_steps"].mean() < 16


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_seed_fixes_the_draws_whatever_the_cores(backend):
    model = groups()
    one, two, other = (
        model.fit(backend=backend, seed=seed, cores=cores, draws=400).fitted.values("theta")
        for seed, cores in ((3, 1), (3, 2), (4, 2))
    )
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)
    assert len({chain.tobytes() for chain in one}) == 4


def test_a_fit_with_too_few_effective_draws_is_repaired_within_the_users_settings():
    fit = groups().fit(seed=6, draws=160, target_accept=0.85, tune=150)
    result = fit.fitted.result

    assert fit.diagnostics.ok and "thinned" in result.retries[-1]
    assert result.draws["tau"].shape == (4, 160)
    assert (result.settings.target_accept, result.settings.tune) == (0.85, 150)


@pytest.mark.slow
def test_the_plain_funnel_diverges_and_says_where():
    with pytest.warns(specc.DiagnosticsWarning):
        fit = groups().fit(seed=6, no_optimize=True, target_accept=0.8)
    assert fit.fitted.result.retries
    assert "`tau`" in " ".join(fit.diagnostics.failures)


@pytest.mark.slow
def test_many_crossed_groups_match_the_exact_posterior():
    """Both effects are too long for dense matrices."""
    rng = np.random.default_rng(0)
    rows, sizes = 6000, (300, 400)
    first, second = (np.append(np.arange(size), rng.integers(size, size=rows - size)) for size in sizes)
    design = np.hstack([np.ones((rows, 1)), np.eye(sizes[0])[first], np.eye(sizes[1])[second]])
    y = design @ rng.normal(size=design.shape[1]) + rng.normal(size=rows)
    covariance = np.linalg.inv(design.T @ design + np.diag([0, *np.ones(sum(sizes))]))
    spec = {
        "data": {"rows": {"dim": "row"}},
        "priors": {"a": "Flat()", "u[g]": "Normal(0, 1)", "v[h]": "Normal(0, 1)"},
        "likelihoods": {"y": "Normal(a + u[g] + v[h], 1)"},
    }

    fit = specc.load(spec, data={"rows": {"y": y, "g": first, "h": second}}).fit(seed=1)

    draws = np.concatenate([fit.fitted.values(name).reshape(4, 1000, -1) for name in "auv"], axis=2)
    assert fit.diagnostics.ok
    assert_matches(draws, covariance @ design.T @ y, np.diag(covariance) ** 0.5)
