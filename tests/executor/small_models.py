"""Small models with known answers, for the methods other than NUTS."""

import numpy as np
import pytest

from specc.lower import load
from specc.spec import read_spec

BACKENDS = ["pymc", pytest.param("pyro", marks=pytest.mark.pyro)]

X = np.linspace(-4.5, 4.5, 8)
Y = np.sin(X) + np.random.default_rng(0).normal(0, 0.2, 8)


def build(priors, likelihoods, columns, **sections):
    values = {name: np.asarray(column).tolist() for name, column in columns.items()}
    spec = {"data": {"rows": {"values": values}}, "priors": priors, "likelihoods": likelihoods, **sections}
    return load(read_spec(spec)).model


def polynomial(degree):
    """The model, and its posterior means and sds by QR: at degree 10 the normal equations fail."""
    model = build(
        {"weight[power]": "Normal(0, 10)"},
        {"y": "Normal(sum(weight * x ** power, power), 0.2)"},
        {"x": X, "y": Y},
        coords={"power": f"0..{degree}"},
    )
    q, r = np.linalg.qr(np.vstack([np.vander(X, degree + 1, True) / 0.2, np.eye(degree + 1) / 10]))
    return model, np.linalg.solve(r, q[:8].T @ Y / 0.2), np.linalg.norm(np.linalg.inv(r), axis=1)


def schools(tau="HalfCauchy(5)"):
    return build(
        {"mu": "Normal(0, 5)", "tau": tau, "theta[rows]": "Normal(mu, tau)"},
        {"y": "Normal(theta, 10)"},
        {"y": [28, 8, -3, 7, -1, 1, 18, 12]},
    )


def assert_recovers(draws, mean, sd):
    flat = draws.reshape(-1, *np.shape(mean))
    np.testing.assert_allclose((flat.mean(axis=0) - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(flat.std(axis=0) / sd, 1, atol=0.15)
