"""A Normal likelihood with group effects, collapsed by QR, against a sum over its rows."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from specc import backends
from specc.evaluate.expressions import Evaluator
from specc.evaluate.space import FlatSpace
from specc.ir.traverse import walk
from specc.passes.collapse import collapse
from specc.passes.pipeline import rewrite
from tests.lower.helpers import lowered
from tests.passes.exactness import both_densities
from tests.passes.models import LKJ, NOISE, notes, spec, tables

PRIORS = f"a: Normal(0, 2); b: Normal(0, 2); s: HalfNormal(1); {NOISE}; u[g]: Normal(0, s)"
V, W = "v[g]: Normal(0, s)", "c[site]: Normal(0, s)"
# Further priors, the likelihood, and the most rows that may be left.
MODELS = {
    "intercepts": ("", "y: Normal(a + b * r + u[g], sigma)", 7),
    "effects alone": (V, "y: Normal(u[g] + v[g] * r, sigma)", 8),
    "slopes": (V, "y: Normal(a + u[g] + (b + v[g]) * r + pos, sigma) | weights: w", 10),
    "correlated": (
        f"{LKJ}; v[g, term]: MvNormal(0, sigma=tau, corr=R)",
        'y: Normal(a + v[g, "level"] + v[g, "slope"] * r, sigma)',
        9,
    ),
    "matrix of slopes": ("v[g, side]: Normal(0, s)", "pos: LogNormal(a + sum(v[g] * Y, side), sigma)", 10),
    "crossed": (W, "gappy: Normal(a + b * r + u[g] + c[site], sigma * pos) | weights: w", 12),
    "crossed slopes": (
        f"{V}; {W}; d[h, side]: Normal(0, s)",
        "pos: LogNormal(u[g] + v[g] * r + c[site] + sum(d[h] * Y, side), sigma)",
        22,
    ),
    "nested": ("v[g, h]: Normal(0, s)", "y: Normal(b * r + u[g] + v[g, h], sigma)", 9),
    "nonlinear": ("", "y: Normal(exp(u[g] * z) * r + b * pos, sigma)", 9),
    "product": ("", "y: Normal(a + r * s * u[g] * (b * pos), sigma)", 6),
    "sigma by group": ("e[g]: HalfNormal(1)", "y: Normal(a + b * r + u[g], e[g]) | weights: w", 16),
    "sigma by another factor": (W, "gappy: Normal(b * r + u[g], exp(c[site]))", 31),
    "sigma by group alone": ("", "y: Normal(a + b * r, exp(u[g]))", 12),
}


def written(name, rows):
    priors, likelihood, _ = MODELS[name]
    return lowered(spec(f"{PRIORS}; {priors}".strip("; "), likelihood), **tables(rows=rows)).model


@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_kept_and_the_rows_are_gone(name):
    model = written(name, 600)
    rewritten = rewrite(model)
    assert "group by group" in notes(rewritten, "collapse")
    sizes = [dim.size for node in walk(rewritten.expressions()) for dim in node.dims if dim.is_rows]
    assert max(sizes) <= MODELS[name][2]
    found, expected = both_densities(model, rewritten, np.random.default_rng(0))
    assert found == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("backend", ["pymc", "pyro"])
@pytest.mark.parametrize("name", ["crossed slopes", "sigma by another factor"])
def test_the_kernel_computes_it_whatever_the_sizes(name, backend):
    pytest.importorskip(backend)
    kernels = []
    for rows in (600, 900):
        space = FlatSpace(rewrite(written(name, rows)))
        kernels.append(kernel := backends.get(backend).kernel(space.model, "cpu"))
        point, step = np.random.default_rng(0).normal(size=(2, space.size)) * [[0.3], [1e-6]]
        behind, at, ahead = space.log_density(np.stack([point - step, point, point + step]))
        value, gradient = kernel(point)
        assert (value, 2 * gradient @ step) == pytest.approx((at, ahead - behind), rel=1e-6)
    assert kernels[0].compiled is kernels[1].compiled


AWKWARD = """
data: {t: {}}
priors: {a: Flat(), b: Flat(), c: Flat(), "u[g]": Flat(), "v[g]": Flat(), "p[h]": Flat(), "q[h]": Flat()}
likelihoods:
  y: Normal(a + b * x + c * z + u[g] + v[g] * x + %s, 1)
"""


def awkward(case, rng, rows=2_000):
    g, h = rng.integers(0, 20, rows), rng.integers(0, 6, rows)
    x, z = rng.normal(size=(2, rows))
    true = {
        name: rng.normal(size=size) for name, size in zip("abcuvpq", [(), (), (), 20, 20, 6, 6], strict=True)
    }
    match case:
        case "large outcome":
            true["a"] += 1e9
        case "large effects":
            true |= {name: 1e8 * values for name, values in true.items()}
        case "year":
            x = 2020 + 5 * x
        case "timestamp":
            x = 1.7e9 + 100 * x
        case "collinear":
            z = 3 * x - 1
        case "nearly collinear":
            z = x + 1e-7 * z
        case "single rows":
            g = np.append(np.arange(10, 20), g[10:] % 10)
        case "disconnected":
            h = h % 3 + 3 * (g % 2)
        case "constant in groups":
            x = rng.normal(size=20)[g]
    return {"g": g, "h": h, "x": x, "z": z}, true


@pytest.mark.parametrize("crossed", ["0", "p[h]", "p[h] + q[h] * x", "p[h] + q[h] * z"])
@pytest.mark.parametrize(
    "case",
    [
        *("large outcome", "large effects", "year", "timestamp", "collinear", "nearly collinear"),
        *("single rows", "disconnected", "constant in groups"),
    ],
)
def test_awkward_columns_keep_their_digits(case, crossed):
    rng = np.random.default_rng(1)
    table, point = awkward(case, rng)
    g, h = table["g"], table["h"]

    def mean(number):
        x, z = number(table["x"]), number(table["z"])
        a, b, c, u, v, p, q = (number(point[name]) for name in "abcuvpq")
        slope = q[h] * (x if "x" in crossed else z) if "q" in crossed else 0
        return a + b * x + c * z + u[g] + v[g] * x + (p[h] if "p" in crossed else 0) + slope

    y = mean(np.asarray) + rng.normal(size=len(g))
    # Far along a direction that the data leave free, where cross-products would cancel.
    point["a"], point["u"] = point["a"] + 1e7, point["u"] - 1e7
    exact = np.vectorize(Fraction, otypes=[object])
    expected = stats.norm.logpdf((exact(y) - mean(exact)).astype(float)).sum()

    model = lowered(AWKWARD % crossed, t=table | {"y": y}).model
    (factor,) = (collapsed := collapse(model)).factors
    assert "group by group" in notes(collapsed, "collapse")
    draws = {prior.name: point[prior.name][None] for prior in model.priors}
    # An ulp of 1e9 is 1e-7, so that no sum over these rows in floats is much closer.
    assert Evaluator(draws)(factor.value)[0] == pytest.approx(expected, abs=2e-4)
