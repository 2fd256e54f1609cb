"""Long crossed effects, whose means trade off against each other."""

import numpy as np
import pytest

from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.passes.cross import crossed_blocks
from specc.passes.pipeline import rewrite
from tests.executor.small_models import BACKENDS, build
from tests.passes.exactness import both_densities

STORES, PRODUCTS = 110, 130


def sales(store, product):
    rng = np.random.default_rng(0)
    y = rng.normal(size=STORES)[store] + rng.normal(size=PRODUCTS)[product] + rng.normal(0, 0.1, len(store))
    priors = {
        "a": "Normal(0, 3)",
        "s": "LogNormal(0, 0.5)",
        "u[i]": "Normal(0, s)",
        "v[j]": "Normal(0, s)",
    }
    columns = {"store": store + 1, "product": product + 1, "y": y}
    coords = {"i": STORES, "j": PRODUCTS}
    return build(priors, {"y": "Normal(a + u[store] + v[product], 0.1)"}, columns, coords=coords), y


def crossing(rows):
    rng = np.random.default_rng(1)
    return rng.integers(STORES, size=rows), rng.integers(PRODUCTS, size=rows)


def test_the_map_is_exact_and_spares_nested_effects():
    model, _ = sales(*crossing(300))
    rewritten = rewrite(model)
    assert len(crossed_blocks(rewritten)) == 2
    found, expected = both_densities(model, rewritten, np.random.default_rng(0))
    assert found == pytest.approx(expected, abs=1e-4)
    product = np.arange(300) % PRODUCTS
    assert not crossed_blocks(rewrite(sales(product % STORES, product)[0]))


@pytest.mark.parametrize("backend", BACKENDS)
def test_precise_data_mix_at_the_first_attempt(backend):
    store, product = crossing(5_000)
    model, y = sales(store, product)
    result = fit(model, Settings(seed=1, retries=0, backend=backend))
    assert result.diagnostics.ok

    # Given the scale the posterior is normal, and the scale is known to within 5%.
    design = np.column_stack([np.ones(len(y)), np.eye(STORES)[store], np.eye(PRODUCTS)[product]]) / 0.1
    prior = np.r_[3, np.full(STORES + PRODUCTS, result.draws["s"].mean())]
    covariance = np.linalg.inv(design.T @ design + np.diag(prior**-2))
    mean, sd = covariance @ design.T @ y / 0.1, np.diag(covariance) ** 0.5
    draws = np.hstack([result.draws[name].reshape(4000, -1) for name in "auv"])
    assert (draws.mean(axis=0) - mean) / sd == pytest.approx(0, abs=0.12)
    assert draws.std(axis=0) / sd == pytest.approx(1, abs=0.08)
