import numpy as np
import pytest

from specc.passes.pipeline import rewrite
from tests.lower.helpers import lowered
from tests.passes.exactness import both_densities
from tests.passes.models import notes

SPEC = """
data: {{t: {{dim: row}}}}
priors:
  a: Normal(0, 1)
  s[g]: HalfNormal(1)
  sigma: HalfNormal(1)
  f[{dims}]: {curve}
likelihoods:
  y: {{dist: "Normal(a + z * f[{at}], sigma)", weights: w}}
"""


@pytest.mark.parametrize(("dims", "at"), [("row, g", ":, g"), ("g, row", "g")])
@pytest.mark.parametrize("curve", ["Spline(x, s, k=6)", "HSGP(x, ExpQuad(s, 1), m=5)"])
def test_curves_by_group_collapse_and_keep_the_density(curve, dims, at):
    rng, rows = np.random.default_rng(0), 200
    table = {name: rng.normal(size=rows) for name in "xyz"}
    table |= {name: rng.integers(3, size=rows) for name in "gw"}
    table["y"][:5] = np.nan
    written = lowered(SPEC.format(curve=curve, dims=dims, at=at), t=table).model
    rewritten = rewrite(written)
    assert "QR" in notes(rewritten, "collapse")
    found, expected = both_densities(written, rewritten, rng)
    assert found == pytest.approx(expected, rel=1e-9)
