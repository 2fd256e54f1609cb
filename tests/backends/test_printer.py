"""Printed expressions read well, and mean what the nodes do."""

import numpy as np
import pytest

from specc import backends
from specc.evaluate.density import log_density
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Factor, Likelihood, Model, Prior
from specc.ir.nodes import Number, Param, apply
from specc.passes.pipeline import rewrite
from tests.lower.helpers import lowered
from tests.passes.models import SPECS, model_of, spec
from tests.test_random_specs import BACKENDS, check_backend


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("a - (b - a)", "a - (b - a)"),
        ("a / (b * a)", "a / (b * a)"),
        ("(-a) ** 2 - b ** 2", "(-a) ** 2 - b**2"),
        ("a ** b ** -1", "a ** (b ** (-1.0))"),
        ("(a - 0) / 1 + 1 * b", "a + b"),
        ("0 - a * b", "-(a * b)"),
        ("a * log(1 + 1)", "a * 0.6931471805599453"),
        ("3", "pt.constant(3.0)"),
        ("inf", "inf"),
    ],
)
def test_an_expression_has_only_the_brackets_and_steps_that_it_needs(written, printed):
    model = model_of(spec("a: Flat(); b: Flat(); inf: Flat()", "", f"d: {written}"))
    assert f'pm.Deterministic("d", {printed})' in backends.get("pymc").generate(model).source


def agrees(backend, model, **point):
    draws = {name: np.asarray(value, dtype=float)[None] for name, value in point.items()}
    return backends.get(backend).log_density(model, point) == pytest.approx(log_density(model, draws)[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_operands_line_up_by_dim_whatever_their_order(backend):
    rng = np.random.default_rng(0)
    i, j, k = (Dim.counted(name, 3) for name in "ijk")
    u, v = Param("u", (k, i, j)), Param("v", (j, i))
    weights, at = build.data("w", (j, k, i), rng.random((3, 3, 3))), build.positions("at", (k,), [2, 0, 0])
    terms = [
        u * v,
        build.take(u, {j: at}),
        build.take(v, {i: at}),
        build.stack([v, Number(2.0)], Dim.counted("s", 2)),
    ]
    terms += [build.dot(v, build.take(u, {j: 1}), i), build.along("cumsum", u, i), build.spread(v, (i, k, j))]
    priors = (Prior(v, Dist("Flat")), Prior(u, Dist("Normal", {"mu": v, "sigma": weights})))
    factors = tuple(Factor("f", apply("sin", term * weights)) for term in terms)
    model = Model("axes", priors, factors=factors)
    assert agrees(backend, model, u=rng.normal(size=(3, 3, 3)), v=rng.normal(size=(3, 3)))


@pytest.mark.parametrize("backend", BACKENDS)
def test_two_likelihoods_may_observe_one_array(backend):
    a, y = Param("a", ()), build.data("y", (Dim.counted("row", 3),), [1, 2, 4])
    dists = [Dist(family, {"mu": a, "sigma": Number(2.0)}) for family in ("Normal", "Laplace")]
    model = Model("twice", (Prior(a, Dist("Flat")),), (), tuple(Likelihood(d.family, y, d) for d in dists))
    assert agrees(backend, model, a=0.3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_a_long_sum(backend, count):
    rng = np.random.default_rng(0)
    columns = {f"x{n}": rng.normal(size=3) for n in range(count)}
    total = " + ".join(f"b[{n + 1}] * x{n}" for n in range(count))
    text = f"coords:\n  k: {count}\npriors:\n  b[k]: Normal(0, 1)\nlikelihoods:\n  y: Laplace({total}, 1)"
    model = lowered(text, t={**columns, "y": [1, 2, 3]}).model
    assert agrees(backend, model, b=rng.normal(size=count))
    assert agrees(backend, rewrite(model), **{rewrite(model).priors[0].name: rng.normal(size=count)})


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", SPECS)
def test_every_rewrite_prints_correctly(name, backend):
    check_backend(backend, model_of(SPECS[name]), np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_pymc_builds_each_model_as_written(name):
    written = model_of(SPECS[name])
    instance = backends.get("pymc").instantiate(written)
    assert written.variables().keys() <= instance.named_vars.keys()
    assert instance.logp().ndim == 0
