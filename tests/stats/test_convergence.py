import arviz
import numpy as np
import pytest

from specc.stats.convergence import FIGURES, convergence, e_bfmi, ess_of_mean
from specc.stats.intervals import estimates


def series(chains, draws, seed=0):
    """Independent, slow, antithetic, skewed, tied, repeating, and stuck in different places."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(chains, draws, 7))
    for step in range(1, draws):
        values[:, step, 1:3] += [0.95, -0.6] * values[:, step - 1, 1:3]
        values[:, step, 5] = np.where(rng.random(chains) < 0.3, values[:, step - 1, 5], values[:, step, 5])
    values[..., 3] = np.exp(2 * values[..., 3])
    values[..., 4] = values[..., 4].round()
    values[..., 6] += 3 * np.arange(chains)[:, None]
    return values


def reference(function, values, **options):
    posterior = arviz.convert_to_dataset({"x": values})
    return function(posterior, **options)["x"].to_numpy()


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (2, 333), (3, 20), (4, 9), (1, 200)])
def test_convergence_agrees_with_arviz(chains, draws):
    values = series(chains, draws)
    found = convergence(values)
    np.testing.assert_allclose(found["ess_bulk"], reference(arviz.ess, values, method="bulk"))
    tails = reference(arviz.ess, values, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(found["ess_tail"], tails)
    np.testing.assert_allclose(found["mcse_mean"], reference(arviz.mcse, values, method="mean"))
    if chains > 1:
        np.testing.assert_allclose(found["r_hat"], reference(arviz.rhat, values))


@pytest.mark.parametrize("draws", [200, 201])
def test_zeros_and_ones_get_the_figures_of_any_two_values(draws):
    walks = np.random.default_rng(0).normal(size=(4, draws, 1)).cumsum(axis=1) % 3
    binary = (walks < np.array([-1, 0.03, 0.15, 1, np.median(walks), 2.85, 2.97, 4])).astype(np.int8)
    found, shifted = convergence(binary), convergence(binary + 5.0)
    for figure in FIGURES:
        np.testing.assert_allclose(found[figure], shifted[figure], rtol=1e-9)


def test_values_that_differ_only_in_their_last_bits_keep_their_ranks():
    ranks = series(4, 200).reshape(800, -1).argsort(axis=0).argsort(axis=0).reshape(4, 200, -1)
    close = np.where(ranks == 0, -1.0, 1 + 2.0**-50 * ranks)
    np.testing.assert_allclose(convergence(close)["ess_bulk"], reference(arviz.ess, ranks, method="bulk"))


def test_the_ess_of_the_mean_agrees_with_arviz():
    values = series(3, 201)
    np.testing.assert_allclose(ess_of_mean(values), reference(arviz.ess, values, method="mean"))


def test_one_chain_is_judged_by_its_halves():
    steady = np.random.default_rng(1).normal(size=(1, 1000))
    assert convergence(steady)["r_hat"] < 1.05
    assert convergence(steady + np.linspace(0, 5, 1000))["r_hat"] > 1.2


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**-27, 2.0**27, 2.0**600])
def test_scale_changes_nothing_but_the_error(scale):
    values = series(4, 200)
    plain, scaled = convergence(values), convergence(values * scale)
    scaled["mcse_mean"] /= scale
    for name in FIGURES:
        np.testing.assert_allclose(scaled[name], plain[name])


def test_elements_without_information_get_nan_and_spare_the_others():
    values = series(4, 100)
    values[..., 0], values[1, 5, 1], values[2, 7, 2] = 0.1, np.nan, np.inf
    found, alone = convergence(values), convergence(values[..., 3:])
    for name in FIGURES:
        assert np.isnan(found[name][:3]).all()
        np.testing.assert_allclose(found[name][3:], alone[name])
        assert np.isnan(convergence(values[:, :3])[name]).all()


def test_chains_that_never_move_have_a_large_r_hat():
    assert convergence(np.repeat([[1.0], [2.0]], 50, axis=1))["r_hat"] > 100


def test_the_trailing_shape_is_kept_across_blocks():
    values = np.random.default_rng(2).normal(size=(4, 1000, 9, 11))
    found = convergence(values)
    for name, value in convergence(values[:, :, 8, 3]).items():
        assert found[name].shape == (9, 11)
        assert found[name][8, 3] == pytest.approx(value)


def test_e_bfmi_of_an_autoregression_is_its_closed_form():
    values = series(4, 5000)
    np.testing.assert_allclose(e_bfmi(values[..., 0]), 2, rtol=0.05)
    np.testing.assert_allclose(e_bfmi(values[..., 1]), 2 * (1 - 0.95), rtol=0.3)


def test_values_that_differ_only_by_rounding_are_a_constant():
    angle = np.random.default_rng(0).normal(size=(4, 500))
    ones = np.sin(angle) ** 2 + np.cos(angle) ** 2
    assert np.ptp(ones) > 0
    assert list(estimates(ones).values()) == [1, 0, 1, 1, 1]
    assert np.isnan(list(convergence(ones).values())).all()
    assert estimates(1 + 1e-12 * angle)["sd"] == pytest.approx(1e-12, rel=0.1, abs=0)
