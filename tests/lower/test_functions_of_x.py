import numpy as np
import pytest
from scipy import special, stats
from scipy.interpolate import BSpline

from specc.errors import DataError
from specc.evaluate.expressions import Evaluator
from specc.lower.splines import b_splines
from tests.lower.helpers import argument, logp, lowered, predicted, value, variable

X, W, Y = np.array([-1.0, -0.4, 0.1, 0.3, 1.0]), np.array([0.0, 1, 0.5, -1, 0]), np.array([1.0, 2, 0, -1, 1])
TABLE = {"x": X, "w": W, "y": Y}
D = np.abs(X[:, None] - X)


def matern(nu, r):
    """From the general form, with its Bessel function."""
    s = np.sqrt(2 * nu) * np.maximum(r, 1e-9)
    return 2 ** (1 - nu) / special.gamma(nu) * s**nu * special.kv(nu, s)


def with_prior(prior, table=TABLE):
    spec = "data:\n  t:\n    columns:\n      X[k]: [x, w]\n"
    spec += f"priors:\n  f: {prior}\nlikelihoods:\n  y: Normal(f, 1)"
    return lowered(spec, t=table)


def basis_of(result):
    """`f` for each unit vector of its hidden prior, as (rows, basis)."""
    size = result.model.priors[0].dims[0].size
    return Evaluator({"f_z": np.eye(size)})(result.model.variables()["f"]).T


KERNELS = [
    ("x", "ExpQuad(2, 0.5)", 4 * np.exp(-2 * D**2)),
    ("x", "Matern32(2, 0.5)", 4 * matern(1.5, 2 * D)),
    ("x", "Matern52(1, 0.7)", matern(2.5, D / 0.7)),
    ("x", "Periodic(2, 0.3, 0.9)", 4 * np.exp(-2 * np.sin(np.pi * D / 0.9) ** 2 / 0.09)),
    (
        "x",
        "ExpQuad(1, 1) + Periodic(1, 1, 2) + Matern52(1, 0.5)",
        np.exp(-(D**2) / 2) + np.exp(-2 * np.sin(np.pi * D / 2) ** 2) + matern(2.5, 2 * D),
    ),
    (
        "x",
        "Matern52(1, 0.7) + ExpQuad(1, 0.5) * ExpQuad(2, 1)",
        matern(2.5, D / 0.7) + 4 * np.exp(-2.5 * D**2),
    ),
    ("x", "ExpQuad(2, 1) * Periodic(1, 1, 2)", 4 * np.exp(-(D**2) / 2 - 2 * np.sin(np.pi * D / 2) ** 2)),
    ("X", "ExpQuad(1, 0.5)", np.exp(-2 * (D**2 + (W[:, None] - W) ** 2))),
    ("X", "Matern52(1, [0.8, 1])", matern(2.5, np.hypot(D / 0.8, W[:, None] - W))),
]


@pytest.mark.parametrize(("x", "kernel", "cov"), KERNELS)
def test_gp_covariance(x, kernel, cov):
    prior = with_prior(f"GP({x}, {kernel}, jitter=0.1)").model.priors[0]
    assert prior.name == "f"
    np.testing.assert_allclose(value(prior.dist.args["cov"]), cov + 0.1 * np.eye(5), atol=1e-8)


@pytest.mark.parametrize(("x", "kernel", "cov"), KERNELS)
def test_hsgp_approaches_the_gp(x, kernel, cov):
    count = 40 if x == "X" or "*" in kernel else 100
    basis = basis_of(with_prior(f"HSGP({x}, {kernel}, m={count}, c=4)"))
    np.testing.assert_allclose(basis @ basis.T, cov, atol=5e-3)


def test_equal_x_share_one_value():
    result = with_prior("GP(x, ExpQuad(1, 1))", TABLE | {"x": [2, 1, 2, 3, 1]})
    assert result.order == ("f", "f_values")
    assert list(variable(result, "f", f_values=[20, 10, 30])) == [20, 10, 20, 30, 10]


def test_a_gp_runs_over_a_dim_of_its_own_name():
    spec = "priors:\n  f[x]: GP(x, ExpQuad(1, 1))\nlikelihoods:\n  y: Normal(f[x], 1)"
    assert list(lowered(spec, t={"x": [2, 1, 2], "y": [0, 0, 0]}).model.priors[0].dims[0].labels) == [1, 2]


def test_a_predicted_gp_has_the_fitted_points_and_then_the_new_ones():
    new = predicted(with_prior("GP(x, ExpQuad(1, 1))"), t={"x": [5, 0.1, 5], "w": [0, 0, 0]})
    assert (new.fitted["f_values"].name, new.fitted["f_values"].shape) == ("f", (5,))
    assert list(argument(new, "mu", f_values=np.arange(6))) == [5, 2, 5]


@pytest.mark.parametrize("gap", [False, True])
def test_a_gp_likelihood_is_marginal_in_the_fit_and_conditional_in_prediction(gap):
    seen = np.arange(5) != (1 if gap else -1)
    fit = lowered(
        "priors:\n  u[g]: Flat()\nlikelihoods:\n  y: GP(x, ExpQuad(1, 0.5), mu=u[g], noise=0.2)",
        t={"x": np.where(seen, X, np.nan), "g": ["a"] * 5, "y": np.where(seen, Y, np.nan)},
    )
    x = np.append(X[seen], [0.2, 2])
    cov, n = np.exp(-2 * (x[:, None] - x) ** 2) + 0.04 * np.eye(len(x)), seen.sum()
    assert logp(fit, u=[1]) == pytest.approx(stats.multivariate_normal.logpdf(Y[seen] - 1, cov=cov[:n, :n]))
    new, gain = predicted(fit, t={"x": x[n:], "g": ["a", "b"]}), cov[n:, :n] @ np.linalg.inv(cov[:n, :n])
    np.testing.assert_allclose(argument(new, "mu", u=[1, 7]), [1, 7] + gain @ (Y[seen] - 1))
    np.testing.assert_allclose(argument(new, "cov", u=[1, 7]), cov[n:, n:] - gain @ cov[:n, n:])


@pytest.mark.parametrize("prior", ["HSGP(x, Matern32(1, 1), m=9)", "Spline(x, 2)"])
def test_a_basis_is_replayed_for_one_row(prior):
    fit, z = with_prior(prior), np.arange(9)
    new = predicted(fit, t={"x": X[3:4], "w": [0]})
    assert argument(new, "mu", f_z=z) == pytest.approx(argument(fit, "mu", f_z=z)[3])


def test_no_prediction_past_the_boundary_of_an_hsgp():
    with pytest.raises(DataError, match=r"past the boundary of the `HSGP`, -1\.5 to 1\.5"):
        predicted(with_prior("HSGP(x, ExpQuad(1, 1))"), t={"x": [1.6], "w": [0]})


def test_b_splines_match_scipy_and_go_on_in_lines():
    reference = BSpline(np.arange(-3.0, 8), np.eye(7), 3)
    x = np.linspace(0, 4, 23)
    np.testing.assert_allclose(b_splines(x, np.arange(5.0)), reference(x), atol=1e-12)
    beyond = reference(4) + 2 * reference(4, nu=1)
    np.testing.assert_allclose(b_splines(np.array([6.0]), np.arange(5.0))[0], beyond, atol=1e-12)


def test_a_spline_is_centred_and_spans_every_cubic():
    x = np.linspace(0, 3, 40)
    basis = basis_of(with_prior("Spline(x, 2)", {"x": x, "w": x, "y": x}))
    np.testing.assert_allclose(basis.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(basis[:, 0], 2 * stats.zscore(x), atol=1e-12)
    cubic = x**3 - np.mean(x**3)
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, cubic)[0], cubic, atol=1e-9)


def test_horseshoe():
    result = lowered("priors:\n  b[t]: Horseshoe(0.1)\nlikelihoods:\n  y: Normal(b, 1)", t=TABLE)
    local = np.arange(1.0, 6)
    expected = stats.halfcauchy.logpdf(local) + stats.norm.logpdf(W) + stats.norm.logpdf(Y, 0.1 * local * W)
    assert logp(result, b_local=local, b_z=W) == pytest.approx(expected.sum())
