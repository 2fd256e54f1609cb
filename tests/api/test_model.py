import math

import graphviz
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import specc
from specc.api.point import in_support, read_point
from tests.fits import AWKWARD, lowered

FRAME = pd.DataFrame({"g": ["b", "a", "b"], "y": [1.0, 2.0, 4.0]})
SPEC = {
    "constants": {"scale": 1},
    "data": {"rows": {}},
    "priors": {"sigma": "HalfNormal(scale)", "a[g]": "Normal(0, 3)"},
    "deterministics": {"mu": "a[g]"},
    "likelihoods": {"y": "Normal(mu, sigma)"},
}
BACKENDS = ["pymc", pytest.param("pyro", marks=pytest.mark.pyro)]


@pytest.fixture
def model():
    return specc.load(SPEC, data={"rows": FRAME}, constants={"scale": 2})


@pytest.mark.parametrize("backend", BACKENDS)
def test_logp_is_scipys(model, backend):
    expected = (
        stats.halfnorm.logpdf(1.5, scale=2)
        + stats.norm.logpdf([0.5, 2], 0, 3).sum()
        + stats.norm.logpdf(FRAME["y"], [2, 0.5, 2], 1.5).sum()
    )
    assert model.logp({"sigma": 1.5, "a": [0.5, 2]}, backend=backend) == pytest.approx(expected)
    assert model.logp({"sigma": -1, "a": [0.5, 2]}, backend=backend) == -math.inf


def test_labelled_values_are_read_by_label(model):
    point = read_point(model.lowered.model, {"sigma": 1, "a": pd.Series({"b": 2, "a": 1})})
    assert point["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"sigma": 1}, "no value for `a`"),
        ({"sigam": 1, "a": [1, 2]}, "did you mean `sigma`"),
        ({"sigma": 1, "a": [1, 2], "mu": 3}, "is a deterministic"),
        ({"sigma": 1, "a": 1}, r"shape \(\), not \(2,\)"),
        ({"sigma": "wide", "a": [1, 2]}, "does not consist of numbers"),
        ({"sigma": 1, "a": [1, np.nan]}, "does not consist of numbers"),
    ],
)
def test_wrong_values_are_refused(model, values, words):
    with pytest.raises(specc.SpecError, match=words):
        model.logp(values)


@pytest.mark.parametrize(
    ("prior", "inside", "outside"),
    [
        ("v[k]: Dirichlet(1)", [0.3, 0.7], [0.3, 0.6]),
        ("v[k]: Ordered(Normal(0, 1))", [-1, 1], [1, -1]),
        ("v[k]: ZeroSumNormal(1)", [1e-9, -1e-9], [1e-9, 1e-9]),
        ("v[k, k]: LKJ(1)", [[1, 0.5], [0.5, 1]], [[1, 0.5], [0.4, 1]]),
        ("v[k, k]: LKJ(1)", [[1, 0], [0, 1]], [[1, 2], [2, 1]]),
        ("v[k]: Uniform(0, [1, 2])", [0.5, 1.5], [1.5, 0.5]),
        ("v: Normal(0, 1)", 1e300, np.inf),
    ],
)
def test_supports(prior, inside, outside):
    spec = "data: {t: {values: {y: [1]}}}\ncoords: {k: 2}\nlikelihoods:\n  y: Normal(0, 1)\npriors:\n  "
    model = lowered(spec + prior).model
    assert in_support(model, read_point(model, {"v": inside}))
    assert not in_support(model, read_point(model, {"v": outside}))


def test_the_backends_objects(model):
    import pymc

    assert "import pymc" in model.source()
    assert "import pyro" in model.source("pyro")
    assert isinstance(model.to_pymc(), pymc.Model)
    assert isinstance(model.graph(), graphviz.Digraph)


@pytest.mark.pyro
def test_the_pyro_program_runs(model):
    from pyro.poutine import trace

    program = model.to_pyro()
    assert {"sigma", "a", "y"} <= trace(program.model).get_trace(*program.args).nodes.keys()


def test_display_keeps_text_as_text():
    html = specc.Model(lowered(AWKWARD))._repr_html_()
    assert "&lt;b&gt;" in html
    assert "<b>" not in html


@pytest.mark.parametrize("arguments", [{"spec": 3}, {"spec": SPEC, "data": FRAME}])
def test_load_refuses_other_types(arguments):
    with pytest.raises(specc.SpecError):
        specc.load(**arguments)


def test_every_export_resolves():
    assert [getattr(specc, name).__name__ for name in specc.__all__] == specc.__all__
