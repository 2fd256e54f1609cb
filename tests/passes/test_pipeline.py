"""Together, the passes leave data, numbers and sizes out of the code."""

import re

import numpy as np
import pytest

from specc import backends
from specc.backends.templating import render
from specc.passes.pipeline import OPTIMIZING, PLAIN, rewrite
from tests.lower.helpers import lowered
from tests.passes.models import SPECS, model_of, spec, tables


def structure(model, passes=OPTIMIZING):
    return render("pymc", backends.get("pymc").spell(rewrite(model, passes)).program, structure_only=True)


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
