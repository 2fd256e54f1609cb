"""Each pass does what it is for, says so, and leaves numbers and sizes out of the code."""

import re

import numpy as np
import pytest

from specc import backends
from specc.backends.templating import render
from specc.ir.nodes import Cholesky, Dot
from specc.ir.traverse import walk
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from tests.lower.helpers import lowered
from tests.passes.models import SPECS, model_of, spec, tables


def optimized(name, **options):
    return rewrite(model_of(SPECS[name], **options))


def notes(model, stage):
    return " ".join(note.text for note in model.notes if note.stage == stage)


def structure(model, passes=OPTIMIZING):
    return render("pymc", backends.get("pymc").spell(rewrite(model, passes)).program, structure_only=True)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("qr", 3),
        ("qr of matrices", 7),
        ("varying noise", 6),
        ("bernoulli", 12),
        ("guarded", 30),
        ("zeros", 12),
    ],
)
def test_the_work_no_longer_grows_with_the_rows(name, most):
    model = optimized(name, rows=600)
    assert max(dim.size for node in walk(model.expressions()) for dim in node.dims) <= most
    assert "600 rows became" in notes(model, "collapse")


def test_hoist_names_the_predictor():
    assert notes(optimized("bernoulli"), "hoist").startswith("`eta`: 2 terms became one matrix product")
    assert notes(optimized("qr"), "hoist").startswith("The predictor of `y`: 2 terms")
    assert any(isinstance(node, Dot) for node in walk(optimized("sum of products").expressions()))


def test_defer_drops_what_the_density_does_not_need():
    model = optimized("unused")
    assert "d" not in model.variables()
    assert "`d`, `e` and `f`" in notes(model, "defer")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        *((name, ["u"]) for name in ("by hand", "scalar effect", "log-normal effect", "covariance")),
        ("autoregressions", ["u"]),
        *((name, ["u"]) for name in ("walks", "autoregression", "zero sum", "areas", "areas by hand")),
        *((name, []) for name in ("centred", "non-centred")),
        ("gp", ["u_values"]),
        ("crossed", ["v", "u"]),
        ("effect on a scale", ["u"]),
        ("terms", ["v[level]", "v[slope]"]),
        ("correlated", ["v[level]", "v[slope]"]),
    ],
)
def test_effects_become_blocks(name, labels):
    assert [block.label for block in optimized(name).blocks if block.standard is not None] == labels


def test_the_spec_can_fix_the_centring():
    assert "u" in [prior.name for prior in optimized("centred").priors]
    assert "`u` is non-centred" in notes(optimized("non-centred"), "centre")


def test_a_wide_effect_comes_last_and_has_no_basis():
    narrow, coefficients, wide = optimized("wide").blocks
    assert wide.is_wide and "basis" not in wide.weights
    assert wide.given == (narrow.name, coefficients.name)


def test_decorrelate_speaks_in_the_users_names():
    assert notes(optimized("ordinal"), "decorrelate").startswith("`a`, `b` and `c`:")
    assert "`R_free`, `R_cholesky` and `R`" in notes(optimized("taken by a factor"), "decorrelate")


def test_a_correlation_matrix_is_never_factorised_again():
    assert not any(isinstance(node, Cholesky) for node in walk(optimized("correlated").expressions()))


@pytest.mark.parametrize("passes", [PLAIN, OPTIMIZING], ids=["plain", "optimizing"])
@pytest.mark.parametrize("name", [name for name in SPECS if name != "all weights zero"])
def test_other_data_give_the_same_code(name, passes):
    first, second = (model_of(SPECS[name], seed=seed, rows=rows) for seed, rows in ((0, 36), (1, 48)))
    assert structure(first, passes) == structure(second, passes)


EDITED = spec(
    "a: Normal(#, #); c[side]: StudentT(#, [#, #], #); s: Gamma(#, #); u[g]: Normal(#, # * s);"
    "v: Truncated(Normal(#, #), lower=#); p: Beta(#, #); q: Uniform(-#, # + 1)",
    "y: Normal(eta + C @ c, # * s); n: ZeroInflated(p, Poisson(log=eta * # - v / #)); r: Laplace(q + #, #)",
    "eta: # * a + # * x + u[g] * # - #",
)


@pytest.mark.parametrize("passes", [PLAIN, OPTIMIZING], ids=["plain", "optimizing"])
def test_other_numbers_give_the_same_code(passes):
    def edited(numbers):
        return structure(model_of(re.sub("#", lambda _: next(numbers), EDITED)), passes)

    rng = np.random.default_rng(0)
    wanted = edited(iter(["2"] * 99))
    assert edited(iter(["1"] * 99)) == wanted
    assert edited(iter(rng.uniform(0.1, 3, 99).astype(str))) == wanted
    # The places at which a zero is valid.
    zeros = {0, 3, 4, 8, 10, 12, 15, 16, 17, 18, 19, 20, 22, 24}
    assert edited("0" if place in zeros else "2" for place in range(99)) == wanted


def test_the_sizes_of_coefficients_stay_out_of_the_code():
    text = spec("a: Flat(); c[g]: Normal(0, 2); d[h]: Normal(0, 2)", "hit: Bernoulli(logit=a + c[g] + d[h])")
    more = tables()
    more["t"]["g"][0], more["t"]["h"][0] = "e", "r"
    assert structure(lowered(text, **more).model) == structure(model_of(text))
