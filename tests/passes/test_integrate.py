import numpy as np
import pandas as pd
import pytest
from scipy import stats

import specc
from specc.passes import affine
from specc.passes.integrate import NoClosedForm, integrate
from tests.evidence import SPECS, poly_evidence
from tests.fits import lowered

RNG = np.random.default_rng(0)
X, Y, SE, G = RNG.normal(size=9), RNG.normal(3, 1, 9), RNG.uniform(0.5, 2, 9), np.arange(9) % 3
SAME = np.equal.outer(G, G)
NOISE = np.diag(SE**2)


def model(priors, likelihood):
    text = f"data: {{rows: rows.csv}}\npriors:\n  {priors}\nlikelihoods:\n  y: {likelihood}\n"
    return lowered(text, {"rows": pd.DataFrame({"x": X, "y": Y, "se": SE, "g": G})}).model


@pytest.mark.parametrize("degree", range(1, 11))
def test_the_polynomial_at_every_degree(degree):
    poly = specc.load(SPECS / "poly.yaml", constants={"degree": degree}).lowered.model
    assert integrate(poly) == pytest.approx(poly_evidence(degree), abs=1e-6)


@pytest.mark.parametrize(
    ("priors", "likelihood", "mean", "cov"),
    [
        (
            "m: Normal(1, 2)\n  u[g]: Normal(m / 2 + 1, 3)\n  b: Normal(-m, 0.5)",
            "Normal(u[g] + b * x + 4, se)",
            5.5 - X,
            4 * np.outer(0.5 - X, 0.5 - X) + 9 * SAME + 0.25 * np.outer(X, X) + NOISE,
        ),
        ("u[g]: ZeroSumNormal(2)", "Normal(u[g], se)", 0, 4 * (SAME - 1 / 3) + NOISE),
        ("u[g]: AR(rho=0.6, sigma=0.8)", "Normal(u[g], se)", 0, 0.6 ** abs(G - G[:, None]) + NOISE),
        ("u[g]: Normal(0, 1)", "Normal((u - mean(u, g))[g], se)", 0, SAME - 1 / 3 + NOISE),
        ("a: Normal(0, 2)", "Normal(where(x > 0, a, 1), se)", X <= 0, 4 * np.outer(X > 0, X > 0) + NOISE),
        (
            "a: Normal(0, 2)",
            "GP(x, ExpQuad(1, 1), mu=a, noise=0.5)",
            0,
            4 + np.exp(-0.5 * (X - X[:, None]) ** 2) + np.eye(9) / 4,
        ),
    ],
)
@pytest.mark.parametrize("chunk", [10**6, 4])
def test_it_is_the_marginal_normal_density(priors, likelihood, mean, cov, chunk, monkeypatch):
    monkeypatch.setattr(affine, "_CHUNK", chunk)
    monkeypatch.setattr(affine, "_ROWS_PER_COLUMN", 1)
    expected = stats.multivariate_normal.logpdf(Y - mean, cov=cov)
    assert integrate(model(priors, likelihood)) == pytest.approx(expected, abs=1e-8)


def test_a_lognormal_outcome_keeps_its_jacobian():
    expected = stats.multivariate_normal.logpdf(np.log(Y), cov=4 + NOISE) - np.log(Y).sum()
    assert integrate(model("a: Normal(0, 2)", "LogNormal(a, se)")) == pytest.approx(expected)


def test_a_weight_counts_a_row_that_often():
    weighted = model("a: Normal(0, 2)", "{dist: 'Normal(a, 1)', weights: g}")
    expected = stats.multivariate_normal.logpdf(np.repeat(Y, G), cov=4 + np.eye(G.sum()))
    assert integrate(weighted) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("priors", "likelihood", "name"),
    [
        ("a: Normal(0, 1)\n  s: HalfNormal(1)", "Normal(a, s)", "s"),
        ("a: StudentT(3, 0, 1)", "Normal(a, 1)", "a"),
        ("a: Normal(0, 1)\n  b: Normal(0, 1)", "Normal(a * b, 1)", "y"),
        ("a: Normal(0, 1)", "Normal(a ** 2, 1)", "y"),
        ("a: Normal(0, 1)", "Normal(1, exp(a))", "y"),
        ("a: Normal(0, 1)", "Normal(where(a > 0, a, 0), 1)", "y"),
        ("a: Normal(0, 1)", "Truncated(Normal(a, 1), lower=0)", "y"),
    ],
)
def test_anything_else_is_named(priors, likelihood, name):
    with pytest.raises(NoClosedForm, match=f"`{name}` is not Normal"):
        integrate(model(priors, likelihood))
