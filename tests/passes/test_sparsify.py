import numpy as np
import pytest

from specc.passes import rotate, sparsify
from specc.passes.pipeline import rewrite
from tests.lower.helpers import lowered
from tests.passes.exactness import both_densities
from tests.passes.models import notes

SPEC = """
data:
  t:
    columns:
      X[k]: [x, dummies(f), {more}]
priors:
  a: Normal(0, 1)
  b[k]: Normal(0.1, 0.3)
likelihoods:
  n: {{dist: "Poisson(log=a + {design} @ b)", weights: w}}
"""


def model(more="z", design="X", levels=60):
    rng, rows = np.random.default_rng(0), 400
    table = {name: rng.normal(size=rows) for name in "xz"} | {"w": rng.integers(3, size=rows)}
    table |= {name: rng.permutation(np.arange(rows) % levels) for name in "fg"}
    table["n"] = np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(2, rows))
    return lowered(SPEC.format(more=more, design=design), t=table).model


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(sparsify, "_FEWEST_ELEMENTS", 0)


@pytest.mark.parametrize("is_rotated", [False, True])
@pytest.mark.parametrize(("more", "design"), [("z", "X"), ("dummies(g) * z", "center(X)")])
def test_the_density_is_kept(more, design, is_rotated, monkeypatch):
    monkeypatch.setattr(rotate, "MOST_COEFFICIENTS", 4 if is_rotated else 200)
    written = model(more, design)
    rewritten = rewrite(written)
    assert notes(rewritten, "sparsify") and bool(notes(rewritten, "rotate")) == is_rotated
    found, expected = both_densities(written, rewritten, np.random.default_rng(1))
    assert found == pytest.approx(expected, rel=1e-9)


def test_a_factor_with_few_levels_stays_in_the_matrix():
    assert not notes(rewrite(model(levels=12)), "sparsify")
