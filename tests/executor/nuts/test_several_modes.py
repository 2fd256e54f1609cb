"""Whole fits of posteriors with several modes, against quadrature and closed forms."""

import numpy as np
import pytest
from scipy import stats

import specc
from benchmarks.awkward import KINDS
from benchmarks.quadrature import judge
from specc.executor.target.modes import ModeSearch

SEEDS = [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 9))]
CLOSE = 10 + 0.3 * stats.norm.ppf((np.arange(14) + 0.5) / 14)


def model(priors, likelihood, y, **sections):
    data = {"d": {"values": {"y": list(map(float, y))}}}
    return specc.load({"data": data, "priors": priors, "likelihoods": {"y": likelihood}, **sections})


def passed(loaded, seed, **flags):
    fit = loaded.fit(seed=seed, cores=1, **flags)
    assert fit.diagnostics.ok
    return fit.fitted


def moments(grid, log_density):
    weights = np.exp(log_density - log_density.max()).reshape(len(grid), -1).sum(axis=1)
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5


@pytest.mark.parametrize("seed", SEEDS)
def test_a_far_mode_with_nearly_all_the_mass_is_found(seed):
    y, grid = np.r_[0:4, 100:106], np.linspace(-20, 130, 5000)
    exact = moments(grid, stats.norm.logpdf(grid, 0, 100) + stats.cauchy.logpdf(y, grid[:, None]).sum(axis=1))
    a = passed(model({"a": "Normal(0, 100)"}, "Cauchy(a, 1)", y), seed).values("a")
    assert np.quantile(a, 0.001) > 90 and a.mean() == pytest.approx(exact[0], abs=0.15)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_ordered_mixture_gives_each_cluster_a_component(seed):
    normal = stats.norm.ppf((np.arange(40) + 0.5) / 40)
    y = np.r_[10 + normal, 16 + normal, np.tile(45 + normal, 4)]
    priors = {"w[k]": "Dirichlet(3)", "m[k]": "Ordered(Normal(25, 15))", "sigma": "HalfNormal(5)"}
    fitted = passed(model(priors, "Mixture(w, Normal(m, sigma))", y, coords={"k": 3}), seed)
    assert fitted.values("m").mean(axis=(0, 1)) == pytest.approx([10, 16, 45], abs=0.05)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_spike_gets_its_share(seed):
    spiked = model({"a": "Mixture([0.5, 0.5], [Normal(0, 1e-6), Normal(0, 1)])"}, "Normal(a, 0.1)", [0.2])
    fitted, masses = passed(spiked, seed), stats.norm.pdf(0.2, 0, np.hypot([1e-6, 1], 0.1)) / 2
    a, share = fitted.values("a"), masses[0] / masses.sum()
    assert (np.abs(a) < 1e-5).mean() == pytest.approx(share, abs=0.015)
    assert a.mean() == pytest.approx((1 - share) * 0.2 / 1.01, abs=0.012)
    assert fitted.result.evidence.value == pytest.approx(np.log(masses.sum()), abs=0.03)


def conflict():
    """Either `mu` is far out in its prior, or `tau` is large. With the mean and sd of `mu`."""
    priors = {"mu": "Normal(0, 1)", "tau": "HalfCauchy(1)", "th[d]": "Normal(mu, tau)"}
    mu, tau = np.linspace(-5, 12, 600), np.geomspace(1e-4, 1e3, 400)
    logs = sum(stats.norm.logpdf(y, mu[:, None], np.hypot(tau, 0.3)) for y in CLOSE)
    logs += stats.norm.logpdf(mu[:, None]) + stats.halfcauchy.logpdf(tau) + np.log(tau)
    return model(priors, "Normal(th, 0.3)", CLOSE), moments(mu, logs)


@pytest.mark.parametrize("seed", SEEDS)
def test_both_ends_of_a_hierarchy_in_conflict_are_weighed(seed):
    loaded, exact = conflict()
    mu = passed(loaded, seed).values("mu")
    assert (mu.mean(), mu.std()) == pytest.approx(exact, abs=0.2)


def test_a_mode_that_only_the_chains_find_is_weighed(monkeypatch):
    monkeypatch.setattr(ModeSearch, "_search", lambda search: None)
    two = specc.load({"priors": {"a": "Mixture([0.7, 0.3], [Normal(0, 1), Normal(3, 0.05)])"}})
    fits = [passed(two, seed, target_accept=0.85) for seed in range(3)]  # NUTS, which visits more points
    assert [each.values("a").mean() for each in fits] == pytest.approx([0.9] * 3, abs=0.15)
    assert any("a mode that those draws led to" in text for each in fits for text in each.result.retries)


@pytest.mark.slow
def test_a_heavy_tail_is_visited_as_often_as_it_should_be():
    """Each visit is rare and long, so it takes many fits to count them."""
    heavy = specc.load({"coords": {"i": 2}, "priors": {"z[i]": "Normal(0, 1)", "t": "StudentT(3, 0, 1)"}})
    t = np.array([heavy.fit(seed=seed, cores=1).fitted.values("t") for seed in range(60)])
    assert 0.0005 < (np.abs(t) > stats.t.ppf(0.9995, 3)).mean() < 0.002


@pytest.mark.filterwarnings("ignore::specc.DiagnosticsWarning")
def test_a_hard_change_point_names_its_cause_and_both_remedies():
    x = np.arange(60.0)
    y = np.random.default_rng(0).normal(1.5 * (x > 25))
    spec = {
        "data": {"d": {"values": {"x": x.tolist(), "y": y.tolist()}}},
        "priors": {"at": "Uniform(0, 60)", "b": "Normal(0, 3)"},
        "likelihoods": {"y": "Normal(b * (x > at), 1)"},
    }
    found = specc.load(spec).fit(seed=1, cores=1, retries=0).diagnostics
    words = " ".join(found.remarks)
    assert not found.ok and "`at` passes a threshold" in words
    assert "`DiscreteUniform`" in words and "inv_logit" in words


# A funnel's neck that chains pass by, or are turned back from; a tail that a wider mode would claim;
# a neck, a thin arm and a tail beyond a valley that only importance sampling shows.
HARD = (201, 329, 2057, 264, 2137, 2207, 5001)
# Of the first of each kind, 12 and 14 pass only once their modes are divided anew.


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(len(KINDS)), *HARD])
def test_random_awkward_models_match_quadrature(seed):
    verdict, words = judge(seed)
    assert verdict == "right", words


@pytest.mark.slow
def test_an_arm_too_thin_for_the_smallest_steps_never_passes_wrongly():
    """Its last attempts diverge about as often as is allowed, so it may be right or fail."""
    verdict, words = judge(399)
    assert verdict != "wrong", words
