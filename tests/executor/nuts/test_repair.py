"""Which repair follows which diagnostics, and whole runs that a repair saves."""

from dataclasses import replace

import numpy as np
import pytest

from specc.api.progress import shown_progress
from specc.executor.fit import fit
from specc.executor.nuts import attempts, budget, repair
from specc.executor.nuts.attempts import Attempts
from specc.executor.nuts.budget import Budget
from specc.executor.nuts.cost import run_cost
from specc.executor.nuts.repair import Attempt, Repairs
from specc.executor.nuts.run import sample
from specc.executor.nuts.sampler import Plan
from specc.executor.progress import SILENT
from specc.executor.result import Diagnostics, Result
from specc.executor.settings import Settings
from specc.executor.target.prepare import prepare
from specc.lower import load
from specc.spec import read_spec
from specc.stats.convergence import e_bfmi
from tests.executor.densities import normal, plain_target, undefined
from tests.executor.simulated import rare_counts
from tests.executor.small_models import build

TARGET = plain_target(normal(0, [[1]]), [0])
PLAN = Plan(chains=4, draws=1000, tune=200, target_accept=0.8, max_depth=6, normal_step=1.3)
POINTS = np.random.default_rng(0).normal(size=(4, 1000, 8))


def failed(plan=PLAN, steps=7, target=TARGET, points=POINTS, **figures):
    good = {"max_r_hat": 1.0, "min_ess_bulk": 2000, "min_ess_tail": 2000, "min_e_bfmi": 1, "divergences": 0}
    found = Diagnostics(failures=("It failed.",), **good | figures)
    stats = {"n_steps": np.array([steps])}
    result = Result(draws={}, settings=Settings(), diagnostics=found, source="", sample_stats=stats)
    return Attempt(target, plan, points, result, np.zeros((4, 1000)))


def repairs_with(settings=None, first=0.0):
    """Nothing is charged to its budget."""
    return Repairs(settings or Settings(), Budget(first=first or failed(steps=63).cost))


def plans(settings=None, **figures):
    """The retries of a fit that always fails in the same way."""
    repairs, found = repairs_with(settings), [PLAN]
    while proposed := repairs.after(failed(found[-1], **figures)):
        found.append(proposed.plan)
    return found[1:]


def test_divergences_get_ever_smaller_steps_with_the_leapfrog():
    found = plans(divergences=50)
    assert [plan.target_accept for plan in found[:3]] == [0.9, 0.97, 0.99]
    assert {plan.normal_step for plan in found} == {None}


def test_the_users_settings_are_kept():
    found = plans(Settings(target_accept=0.8, tune=200), divergences=50)
    assert {(plan.target_accept, plan.tune) for plan in found} == {(0.8, 200)}


def test_trajectories_that_reach_their_limit_get_a_higher_one():
    found = repairs_with().after(failed(steps=60, min_ess_bulk=300))
    assert "longer trajectories" in found.changes and found.plan.max_depth == 10


def test_too_few_effective_draws_get_longer_chains():
    assert [plan.thin for plan in plans(min_ess_tail=300)] == [4, 16]


@pytest.mark.parametrize(("gigabytes", "expected"), [("0.001", []), ("0.004", [3]), ("0.013", [4, 12])])
def test_longer_chains_keep_to_the_limit_on_memory(monkeypatch, gigabytes, expected):
    """Each 1,000 steps of these chains take up to 1 MB."""
    monkeypatch.setenv("SPECC_MAX_MEMORY_GB", gigabytes)
    assert [plan.thin for plan in plans(min_ess_tail=300)] == expected


def test_a_change_that_did_harm_is_undone():
    repairs, first = repairs_with(), failed(min_ess_bulk=100)
    plan = repairs.after(first).plan
    assert plan.low_rank
    repairs.after(failed(plan, min_ess_bulk=10))
    third = repairs.after(failed(plan, min_ess_bulk=10))
    assert repairs.best is first
    assert not repairs.after(failed(third.plan, min_ess_bulk=10)).plan.low_rank


@pytest.mark.parametrize(
    ("options", "retries"),
    [({"max_r_hat": 1.5}, 2), ({"steps": 1000}, 1)],
)
def test_retries_end_early_where_they_cannot_help(options, retries):
    assert len(plans(divergences=50, **options)) == retries


def wide(size=3000):
    """A first attempt on a long random walk: every trajectory is cut short, and the chains hardly move."""
    target = plain_target(undefined, np.zeros(size))
    return {"target": target, "points": np.zeros((4, 1, size)), "min_ess_bulk": 10, "max_r_hat": 1.2}


def test_a_repair_that_is_out_of_proportion_is_skipped_unless_the_user_gives_the_retries():
    repairs = repairs_with(first=failed(steps=63, **wide()).cost)
    assert repairs.after(failed(steps=63, **wide())).changes == ["longer trajectories"]
    assert "a low-rank mass matrix was skipped" in repairs.forgone and "--retries" in repairs.forgone
    assert (
        Repairs(Settings(retries=5), Budget(is_limited=False)).after(failed(steps=63, **wide())).plan.low_rank
    )


def test_all_modes_and_restarts_share_one_budget(monkeypatch):
    """Where no chain ever mixes, each mode would use up a budget of its own, after each restart."""
    costs, run_nuts = [], attempts.run_nuts

    def stuck(kernel, plan, *arguments):
        points, stats, energy = run_nuts(kernel, replace(plan, thin=1, most_steps=np.inf), *arguments)
        stats["n_steps"] = np.full_like(stats["n_steps"], 2**plan.max_depth - 1)
        costs.append(run_cost(kernel, plan, 2**plan.max_depth - 1))
        return np.sort(points, axis=1), stats, energy

    monkeypatch.setattr(attempts, "run_nuts", stuck)
    monkeypatch.setattr(budget, "_LEAST", 0)
    spec = {"priors": {"a": "Mixture([0.5, 0.5], [Normal(-9, 1), Normal(9, 1)])"}}
    result = fit(load(read_spec(spec)).model, Settings(seed=1, chains=2, draws=200, target_accept=0.9))
    assert result.retries and "was skipped" in result.diagnostics.remarks[-1]
    assert sum(costs) < 50 * costs[0]


def test_a_retry_that_overruns_is_stopped_and_the_best_attempt_is_kept(monkeypatch):
    monkeypatch.setattr(budget, "_OVERRUN", 0.01)
    stopped, first = (run(steep_wall(), chains=2, draws=300, retries=each) for each in (None, 0))
    assert len(stopped.retries) == 1 and "was stopped" in stopped.diagnostics.remarks[-1]
    assert np.array_equal(stopped.points, first.points) and not stopped.diagnostics.ok


def test_the_estimate_is_shown_but_not_recorded(capsys):
    with shown_progress() as progress:
        result = sample(steep_wall(), Settings(seed=1, cores=1, chains=2, draws=300, retries=1), progress)
    assert capsys.readouterr().err.startswith(f"note: {result.retries[0]} That should take ")


def test_divergences_that_only_longer_chains_find_get_smaller_steps():
    repairs = repairs_with()
    longer = repairs.after(failed(min_ess_tail=300)).plan
    assert repairs.after(failed(longer, divergences=50)).plan.target_accept == 0.9


def test_so_few_draws_that_no_repair_could_pass_get_none():
    assert repairs_with().after(failed(replace(PLAN, draws=100), min_ess_bulk=50)) is None


def run(target, **settings):
    return sample(target, Settings(seed=1, cores=1, **settings), SILENT)


def test_a_ridge_gets_a_low_rank_mass_matrix_from_the_start():
    covariance = np.array([[1, 0.9999], [0.9999, 1]])
    result = run(plain_target(normal(0, np.linalg.inv(covariance)), [0, 0], 0.014), chains=2)
    assert result.diagnostics.ok and not result.retries
    assert np.cov(result.points.reshape(-1, 2).T) == pytest.approx(covariance, abs=0.15)
    assert result.sample_stats["n_steps"].mean() < 15


def passes(model, seeds, **settings):
    """How many fits pass. A single one could go either way on another machine."""
    return sum(fit(model, Settings(seed=seed, chains=2, **settings)).diagnostics.ok for seed in range(seeds))


@pytest.mark.slow
def test_a_large_skewed_posterior_needs_a_centring_measured_from_its_draws(monkeypatch):
    monkeypatch.setattr(attempts, "_thinned", lambda plan, kernel: plan)  # which would mend it too
    mended = passes(rare_counts(1), 3, retries=1)
    monkeypatch.setattr(repair, "tuned_at", lambda target, point, newton: target)
    assert mended > passes(rare_counts(1), 3, retries=1)


@pytest.mark.slow
def test_a_thin_curved_ridge_is_one_mode_and_needs_longer_trajectories(monkeypatch):
    ridge = build({"a[k]": "Gamma(2, 1)"}, {"y": "Normal(sum(a, k), 0.02)"}, {"y": [16.0]}, coords={"k": 8})
    mended = passes(ridge, 3)
    monkeypatch.setattr(repair, "FULL_DEPTH", 6)
    assert mended >= 2 > passes(ridge, 3)


@pytest.mark.slow
def test_a_process_with_a_long_lengthscale_needs_plain_non_centring(monkeypatch):
    """The scales of its weights change by many orders of magnitude from draw to draw."""
    x = np.linspace(0, 100, 120)
    priors = {"amp": "HalfNormal(2)", "len": "LogNormal(4, 0.5)", "sigma": "HalfNormal(1)"}
    priors["f"] = "HSGP(x, ExpQuad(amp, len), m=30, c=9)"
    model = build(
        priors, {"y": "Normal(f, sigma)"}, {"x": x, "y": np.random.default_rng(0).normal(x / 20, 0.2)}
    )

    def best_ess():
        return max(fit(model, Settings(seed=seed, retries=2)).diagnostics.min_ess_bulk for seed in (1, 2, 3))

    mended = best_ess()
    monkeypatch.setattr(repair, "non_centred", lambda target: target)
    assert mended > 1.5 * best_ess()


def test_the_energy_of_a_thinned_run_is_judged_by_successive_transitions():
    """In a centred funnel the energy changes slowly, which thinning would hide."""
    priors = {"v": "Normal(0, 1.5)", "x[k]": {"dist": "Normal(0, exp(v / 2))", "centered": True}}
    settings = Settings(seed=1, chains=2, draws=300, optimize=False)
    target = prepare(load(read_spec({"coords": {"k": 20}, "priors": priors})).model, settings)
    plan = Plan(chains=2, draws=300, tune=300, target_accept=0.9, thin=16)
    result = Attempts(settings, np.random.default_rng(1), SILENT)._run(target, plan, ()).result
    assert result.diagnostics.min_e_bfmi < 0.3 < e_bfmi(result.sample_stats["energy"]).min()


def steep_wall():
    @np.errstate(over="ignore")
    def density(x):
        return float(-(x[0] ** 2) / 2 - np.exp(6 * x[0])), -x - 6 * np.exp(6 * x)

    return plain_target(density, [-0.5], 0.3)


def test_a_steep_wall_is_mended_by_smaller_steps():
    result = run(steep_wall(), chains=2)
    assert result.diagnostics.ok and "smaller steps" in result.retries[0]


def test_chains_start_within_a_narrow_support():
    def density(x):
        return normal(0, [[1e12]])(x) if abs(x[0]) < 1e-5 else undefined(x)

    assert run(plain_target(density, [0]), chains=1).points.std() == pytest.approx(1e-6, rel=0.15)
