import numpy as np
from scipy import special

from specc.evaluate.expressions import Evaluator
from tests.lower.helpers import lowered

X, W, Y = np.array([-1.0, -0.4, 0.1, 0.3, 1.0]), np.array([0.0, 1, 0.5, -1, 0]), np.array([1.0, 2, 0, -1, 1])
TABLE = {"x": X, "w": W, "y": Y}
DISTANCE = np.abs(X[:, None] - X)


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
    ("x", "ExpQuad(2, 0.5)", 4 * np.exp(-2 * DISTANCE**2)),
    ("x", "Matern32(2, 0.5)", 4 * matern(1.5, 2 * DISTANCE)),
    ("x", "Matern52(1, 0.7)", matern(2.5, DISTANCE / 0.7)),
    ("x", "Periodic(2, 0.3, 0.9)", 4 * np.exp(-2 * np.sin(np.pi * DISTANCE / 0.9) ** 2 / 0.09)),
    (
        "x",
        "ExpQuad(1, 1) + Periodic(1, 1, 2) + Matern52(1, 0.5)",
        np.exp(-(DISTANCE**2) / 2)
        + np.exp(-2 * np.sin(np.pi * DISTANCE / 2) ** 2)
        + matern(2.5, 2 * DISTANCE),
    ),
    (
        "x",
        "Matern52(1, 0.7) + ExpQuad(1, 0.5) * ExpQuad(2, 1)",
        matern(2.5, DISTANCE / 0.7) + 4 * np.exp(-2.5 * DISTANCE**2),
    ),
    (
        "x",
        "ExpQuad(2, 1) * Periodic(1, 1, 2)",
        4 * np.exp(-(DISTANCE**2) / 2 - 2 * np.sin(np.pi * DISTANCE / 2) ** 2),
    ),
    ("X", "ExpQuad(1, 0.5)", np.exp(-2 * (DISTANCE**2 + (W[:, None] - W) ** 2))),
    ("X", "Matern52(1, [0.8, 1])", matern(2.5, np.hypot(DISTANCE / 0.8, W[:, None] - W))),
]
