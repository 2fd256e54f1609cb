"""Each kind of node against plain NumPy, with draws on either side."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from specc.evaluate.expressions import Evaluator, constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.nodes import Named, Param, Slice, apply

H, J, K, FIVE, SIX = (Dim.counted(name, size) for name, size in zip("ijkmn", (2, 3, 4, 5, 6), strict=True))
RNG = np.random.default_rng(0)
a, b, c, s = (RNG.normal(size=(7, *shape)) for shape in ((2, 3), (3, 4), (3,), ()))
x, at = RNG.normal(size=(4, 3)), np.array([2, 0, 0, 1])
square = b @ b.swapaxes(1, 2)
root = np.linalg.cholesky(square)
DRAWS = {"a": a, "b": b, "c": c, "s": s, "square": square}
A, B, C, S = Param("a", (H, J)), Param("b", (J, K)), Param("c", (J,)), Param("s", ())
X, AT = build.data("x", (K, J), x), build.positions("at", (K,), at)
ROOT = build.cholesky(Param("square", (J, J.twin)), J)

CASES = {
    "operands line up by name": (B + X, (J, K), b + x.T),
    "outer product": (A * B, (H, J, K), a[..., None] * b[:, None]),
    "conditions are numbers": (-(C > 0) + (C > S), (J,), 1.0 * (c > s[:, None]) - (c > 0)),
    "named": (Named(S * C, "name") / 2, (J,), s[:, None] * c / 2),
    "spread": (build.spread(A, (J, K, H)), (J, K, H), a.swapaxes(1, 2)[:, :, None].repeat(4, 2)),
    "total over a dim that it lacks": (build.total(C, (H, J)), (), 2 * c.sum(1)),
    "sd": (build.over("sd", B, J), (K,), b.std(1, ddof=1)),
    "logsumexp": (build.over("logsumexp", B * 900, K), (J,), special.logsumexp(b * 900, 2)),
    "cumsum": (build.along("cumsum", B, J), (J, K), b.cumsum(1)),
    "softmax": (build.along("softmax", B, J), (J, K), special.softmax(b, 1)),
    "slice": (Slice(B, J, H, 1), (H, K), b[:, 1:]),
    "take": (build.take(A, {J: AT}), (H, K), a[:, :, at]),
    "take a literal": (build.take(B, {K: 1}), (J,), b[:, :, 1]),
    "take row by row": (build.take(B, {J: AT}), (K,), b[:, at, np.arange(4)]),
    "stack": (build.stack([C, 1], H), (J, H), np.stack([c, np.ones_like(c)], -1)),
    "concat": (
        build.concat([(S, None), (build.take(X, {J: 0}), K)], FIVE),
        (FIVE,),
        np.c_[s, np.tile(x[:, 0], (7, 1))],
    ),
    "flatten": (build.flatten(A, (J, H), SIX), (SIX,), a.swapaxes(1, 2).reshape(7, 6)),
    "unflatten": (build.unflatten(build.flatten(A, (H, J), SIX), SIX, (H, J)), (H, J), a),
    "data times draws": (build.dot(X, A, J), (K, H), np.einsum("kj,dij->dki", x, a)),
    "draws times data": (build.dot(C, X, J), (K,), c @ x.T),
    "draws times draws": (build.dot(A, B, J), (H, K), a @ b),
    "vector times matrix": (build.dot(C, B, J), (K,), np.einsum("dj,djk->dk", c, b)),
    "inner product": (build.dot(C, C, J), (), (c * c).sum(1)),
    "diagonal": (build.diagonal(ROOT, J), (J,), np.diagonal(root, axis1=1, axis2=2)),
    "solve a vector": (build.solve_lower(ROOT, C, J), (J,), np.linalg.solve(root, c[..., None])[..., 0]),
    "solve data": (build.solve_lower(ROOT, X, J), (J, K), np.linalg.solve(root, x.T[None])),
    "solve three dims": (
        build.solve_lower(ROOT, A * B, J),
        (H, J, K),
        np.linalg.solve(root[:, None], a[..., None] * b[:, None]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_nodes(case):
    node, dims, expected = CASES[case]
    assert set(node.dims) == set(dims)
    assert_allclose(Evaluator(DRAWS)(node, dims), expected, rtol=1e-10, strict=True)


def test_a_matrix_with_no_root_spoils_only_its_own_draw():
    matrices = square * np.where(np.arange(7) == 4, -1, 1)[:, None, None]
    values = Evaluator(DRAWS | {"square": matrices})(build.solve_lower(ROOT, C, J))
    assert np.isnan(values).any(axis=1).tolist() == [draw == 4 for draw in range(7)]


def test_known_values_override_a_node():
    step = S * 2
    assert_allclose(Evaluator(DRAWS, {step: np.ones(7)})(step + C), 1 + c)


def test_a_sum_of_thousands_of_terms():
    assert constant(build.add_all(range(1, 5001))) == 5000 * 5001 / 2


@pytest.mark.parametrize(
    ("name", "truth", "values"),
    [
        ("softplus", lambda x: -special.log_expit(-x), [-700, -1, 0, 40, 800]),
        ("inv_logit", special.expit, [-800, -700, 0.5, 800]),
        ("logit", special.logit, [1e-300, 0.3, 1 - 1e-15]),
        ("log1mexp", lambda x: [np.log(1e-20), np.log(0.5), -np.exp(-50)], [-1e-20, np.log(0.5), -50]),
    ],
)
def test_functions_at_their_extremes(name, truth, values):
    node = apply(name, build.data("x", (Dim.counted("point", len(values)),), values))
    assert_allclose(constant(node), truth(np.array(values)), rtol=1e-12)
