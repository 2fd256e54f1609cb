"""Fits with made-up draws, for testing what comes after a fit without compiling anything."""

import numpy as np

from specc import lower
from specc.analysis.fitted import Fitted
from specc.executor.result import Diagnostics, Result
from specc.executor.settings import Settings
from specc.ir.dims import shape_of
from specc.ir.model import Note
from specc.spec import parse_spec

GROUPS = """\
name: groups
constants:
  spread: 2
data:
  rows:
    values:
      g: [b, a, c, a, b, c]
      x: [1, 2, 3, 4, 5, 9]
      y: [0.5, 1.5, "", 2.5, 2, 4]
      unused: [p, q, r, s, t, u]
coords:
  term: [intercept, slope]
priors:
  sigma: HalfNormal(spread)
  b[g, term]: Normal(0, spread)
deterministics:
  mu: b[g, "intercept"] + b[g, "slope"] * standardize(x)
likelihoods:
  y: Normal(mu, sigma)
"""

AWKWARD = r"""
name: ../<b>$x$ 出席
data:
  rows:
    dim: draw
    values:
      g: ["=1+1", "<script>\\N&", "$\\bad{$", "a\nb\e[0m", '"{{ 7 * 7 }}"', 東京]
      a/b: [1, 2, 3, 4, 5, 6]
priors:
  chain: Normal(0, 1)
  σ: HalfNormal(1)
  g[g]: Normal(0, σ)
  出席[draw]: Normal(0, 1)
  "`=a/b 100%`": Normal(0, 1)
likelihoods:
  "`a/b`": Normal(chain + g[rows.g] + 出席 + `=a/b 100%`, σ)
"""


def lowered(text=GROUPS, data=None, **constants):
    return lower.load(parse_spec(text).with_constants(constants), data)


def made_up(model=None, *, chains=2, draws=50, seed=0, keep=(), **fields):
    """Independent normal draws, each element about a positive mean of its own."""
    model, rng = model or lowered(), np.random.default_rng(seed)
    values = {
        prior.name: rng.normal(rng.uniform(2, 4, shape), 0.3, (chains, draws, *shape))
        for prior in model.model.priors
        for shape in [shape_of(prior.dims)]
    }
    defaults = {
        "draws": values,
        "settings": Settings(chains=chains, draws=draws, seed=seed),
        "diagnostics": Diagnostics(max_r_hat=1.002, min_ess_bulk=900.0, divergences=0),
        "source": "raise SystemExit('model.py was run')\n",
        "notes": (Note("collapse", "6 rows became 5"),),
        "seconds": {"compile": 1.0, "sample": 2.0, "total": 3.5},
        "sample_stats": {
            "diverging": rng.random((chains, draws)) < 0.1,
            "energy": rng.normal(size=(chains, draws)),
        },
    }
    return Fitted(model, Result(**defaults | fields), keep)
