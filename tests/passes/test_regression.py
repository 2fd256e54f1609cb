import numpy as np
import pytest

import specc
from specc.evaluate.space import FlatSpace
from specc.ir.traverse import params_in
from specc.passes.defer import defer
from specc.passes.detach import detach
from specc.passes.pipeline import rewrite
from specc.passes.regression import WIDE, Regression
from tests.passes.exactness import both_densities
from tests.passes.regressions import model


def integrated(written):
    written = defer(written)
    found = Regression.of(written, written.likelihoods[0])
    return found and found.integrated()


SIGMA, LINE = "s: HalfNormal(1)", "y: Normal(a + sum(b * X, k), s)"
RIDGE = f"{SIGMA}; t: HalfNormal(1); b[k]: Normal(0.5, 2 * t)"


@pytest.mark.parametrize("shape", [(12, 3), (5, 4), (4, 7)], ids=["tall", "square", "wide"])
@pytest.mark.parametrize(
    ("priors", "likelihood", "left"),
    [
        (f"{SIGMA}; a: Normal(1, 3); b[k]: Normal(-1, 2)", LINE, "s"),
        (f"{SIGMA}; a: Flat(); b[k]: Normal(0, s)", LINE, "s"),
        ("a: Flat(); b[k]: Normal(0, 2)", "y: LogNormal(a - sum(X * b, k) / 2 + w, w)", ""),
        (f"{RIDGE}; a: Flat()", LINE, "s t"),
        (f"{RIDGE}; a: Normal(0, 5)", LINE, "s t a"),
        (f"{RIDGE}; a[g]: StudentT(4, 0, 1)", "y: Normal(a[g] * w + sum(b * X, k), s)", "s t a"),
        (f"{SIGMA}; a[g, k]: Normal(1, 2)", "y: Normal(sum(a[g] * X, k) + 3, 2 * s * w)", "s"),
        (f"{SIGMA}; a: Normal(0, 2); b[k]: Normal(0, 1)", "gaps: Normal(a + sum(b * X, k), sqrt(s))", "s"),
        (f"{SIGMA}; a: Flat(); b: Normal(0, 1)", "y: {dist: 'Normal(a + b * x0, s)', weights: n}", "s"),
        (f"{SIGMA}; a: Normal(0, 1); b[k]: Normal(0, 1); c: Normal(a, 1)", LINE, "s a c"),
    ],
)
def test_the_joint_density_is_kept(priors, likelihood, left, shape):
    written = model(priors, likelihood, *shape)
    rewritten = detach(integrated(written))
    assert {prior.name for prior in written.priors} - rewritten.integrated() == set(left.split())
    found, expected = both_densities(written, rewritten, np.random.default_rng(1))
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("priors", "likelihood"),
    [
        (f"{SIGMA}; a: Flat(); b: Flat()", "y: Normal(a * x0 + b * 2 * x0, s)"),
        (f"{SIGMA}; a: Flat(); b: Flat()", "w: Normal(a + b * copy, s)"),
        (f"{SIGMA}; a: Normal(0, 1); b: Normal(0, 1)", "y: Normal(a * b * x0, s)"),
        (f"{SIGMA}; a: Normal(0, 1)", "y: Normal(a, s + w)"),
        ("a: Normal(0, 1)", "y: Normal(a, exp(a))"),
        (f"{SIGMA}; a: Normal(0, 1)", "y: StudentT(4, a, s)"),
        (f"{SIGMA}; a: Normal(0, 1e9); b: Normal(0, 1e9)", "y: Normal(a * 1e9 * x0 + b * 1e9 * x0, s)"),
    ],
    ids=["collinear", "no residual", "product", "sd by row", "sd of the mean", "not Normal", "rounding"],
)
def test_what_is_left_alone(priors, likelihood):
    assert not integrated(model(priors, likelihood))


@pytest.mark.parametrize(("columns", "is_sampled"), [(WIDE - 1, True), (WIDE + 1, False)])
def test_nuts_samples_the_coefficients_only_where_they_are_few(columns, is_sampled):
    written = model(f"{RIDGE}; a: Normal(0, 5)", LINE, 30, columns)
    rewritten = rewrite(written)
    sampled = params_in(*rewritten.density_expressions())
    assert bool(params_in(rewritten.variables()["b"]) <= sampled) == is_sampled
    found, expected = both_densities(written, rewritten, np.random.default_rng(1))
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_ridge_that_is_non_centred_by_hand_is_integrated_out_too():
    priors = f"{SIGMA}; t: HalfNormal(1); z[k]: Normal(0, 2)"
    written = model(priors, "y: Normal(sum(t * z * X, k), s)", 30, WIDE + 1)
    rewritten = rewrite(written)
    assert FlatSpace(rewritten).size == 2
    found, expected = both_densities(written, rewritten, np.random.default_rng(1))
    assert found == pytest.approx(expected, abs=1e-5)


def test_an_optimised_module_draws_what_was_integrated_out():
    values = {f"x{k}": np.random.default_rng(k).normal(size=5).tolist() for k in range(WIDE + 1)}
    spec = {
        "data": {"rows": {"values": values | {"y": [1, 2, 0, 3, 1]}, "columns": {"X[k]": 'columns("x*")'}}},
        "priors": {"s": "HalfNormal(1)", "b[k]": "Normal(0, 1)"},
        "likelihoods": {"y": "Normal(sum(b * X, k), s)"},
    }
    source = specc.load(spec).source(optimize=True)
    assert "y_normal_z = pm.Normal(" in source and "b = pm.Deterministic(" in source
