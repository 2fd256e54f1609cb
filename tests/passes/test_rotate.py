import numpy as np
import pytest
from scipy import special

from specc.evaluate.expressions import constant
from specc.executor.fit import fit
from specc.executor.settings import Settings
from specc.ir.nodes import Dot
from specc.ir.traverse import walk
from specc.passes import rotate
from specc.passes.pipeline import rewrite
from tests.executor.small_models import BACKENDS
from tests.passes.exactness import both_densities
from tests.passes.regressions import model

COUNTS = "n: Poisson(exp(a + sum(b * X, k) / 5))"


@pytest.fixture
def few_are_many(monkeypatch):
    monkeypatch.setattr(rotate, "MOST_COEFFICIENTS", 4)


@pytest.mark.parametrize("rows", [12, 4])
@pytest.mark.parametrize(
    ("priors", "likelihood", "needs_rows"),
    [
        ("a: Normal(1, 3); b[k]: Normal(-1, 2)", COUNTS, False),
        ("t: HalfNormal(1); a: Normal(0, 1); b[k]: Normal(0.5, 2 * t)", COUNTS, False),
        ("t: HalfNormal(1); a: Flat(); b[k]: Laplace(0.5, t)", COUNTS, True),
        ("nu: Gamma(2, 1); a: StudentT(nu, 0, 1); b[k]: Normal(0, 2)", COUNTS, True),
        ("t: HalfNormal(1); z[k]: Normal(0, 1)", "n: Poisson(exp(sum(t * z * X, k)))", False),
        ("b[k]: Normal(0, 1)", "gaps: StudentT(4, sum(b * X, k) + w, exp(b['x0']))", False),
    ],
)
def test_the_density_is_kept(priors, likelihood, needs_rows, rows, few_are_many, monkeypatch):
    monkeypatch.setattr("specc.passes.recentre.WIDE", 4)
    written = model(priors, likelihood, rows, 6)
    rewritten = rewrite(written)
    assert ("rotate" in {note.stage for note in rewritten.notes}) == (rows == 12 or not needs_rows)
    found, expected = both_densities(written, rewritten, np.random.default_rng(1))
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_gradient_makes_one_product_with_orthogonal_columns():
    rewritten = rewrite(model("a: Normal(0, 3); b[k]: Normal(0, 1)", COUNTS, 700, 300))
    products = [node for node in walk(rewritten.density_expressions()) if isinstance(node, Dot)]
    (design,) = (constant(each) for node in products for each in node.operands if len(each.dims) == 2)
    squares = design.T @ design
    np.testing.assert_allclose(squares, np.diag(np.diag(squares)), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_correlated_predictors_of_a_binary_outcome_take_few_steps(backend):
    written = model(
        "a: Normal(0, 0.1); b[k]: Normal(0, 0.1)", "hit: Bernoulli(logit=a + sum(b * X, k))", 600, 260
    )
    result = fit(written, Settings(seed=1, backend=backend))
    assert result.diagnostics.ok and result.sample_stats["n_steps"].mean() < 16
    # The score has a mean of zero under the posterior, and its covariance with b is minus the identity.
    (likelihood,) = written.likelihoods
    (x,) = (
        constant(node) for node in walk(likelihood.dist.expressions()) if node.is_data and len(node.dims) == 2
    )
    a, b = result.draws["a"].reshape(-1, 1), result.draws["b"].reshape(-1, 260)
    score = (constant(likelihood.value) - special.expit(a + b @ x.T)) @ x - b / 0.1**2
    assert np.abs(score.mean(axis=0) / score.std(axis=0)).max() < 0.1
    assert np.mean(score * (b - b.mean(axis=0))) == pytest.approx(-1, abs=0.02)
