"""A vector that is integrated out is drawn after sampling, from its conditional posterior."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from specc.catalog.formulas import log, sqrt
from specc.executor.nuts.run import sample
from specc.executor.progress import SILENT
from specc.executor.settings import Settings
from specc.executor.target.prepare import compile_target
from specc.executor.target.tuning import tune
from specc.ir.model import Dist, Factor, Prior
from specc.ir.nodes import Number, Param
from specc.passes.detach import detach
from specc.passes.pipeline import PLAIN, rewrite
from specc.passes.substitute import Substitution, substitute
from tests.lower.helpers import lowered

Y = 2.0
SPEC = """
name: one
data: {t: t.csv}
priors:
  s: HalfNormal(1)
  x: Normal(0, s)
likelihoods:
  y: Normal(x, 1)
"""


def integrated():
    """The model as written, and with `x` integrated out by hand."""
    written = lowered(SPEC, t={"y": [Y]}).model
    s, z = Param("s", ()), Param("z", ())
    shrink = s**2 / (1 + s**2)
    marginal = Factor("y", -0.5 * Y**2 / (1 + s**2) - 0.5 * log(1 + s**2))
    standard = Prior(z, Dist("Normal", {"mu": Number(0.0), "sigma": Number(1.0)}))
    change = Substitution({"x": shrink * Y + sqrt(shrink) * z}, (standard,), (marginal,))
    return written, substitute(replace(written, likelihoods=()), [change])


def test_only_an_unread_standard_normal_of_a_pass_is_detached():
    written, model = integrated()
    assert [prior.name for prior in detach(model).innovations] == ["z"]
    assert detach(model).integrated() == {"x"}
    read = replace(model, factors=(*model.factors, Factor("more", -(model.variables()["x"] ** 2))))
    assert not detach(read).innovations
    assert not detach(written).innovations


def test_the_draws_have_the_joint_posterior():
    written, model = integrated()
    settings = Settings(seed=1)
    target = tune(compile_target(written, detach(rewrite(model, PLAIN[1:])), settings, 0))
    result = sample(target, settings, SILENT)
    assert result.points.shape[-1] == 1
    assert result.diagnostics.ok

    s = np.linspace(0, 8, 4001)
    weights = stats.halfnorm.pdf(s) * stats.norm.pdf(Y, 0, np.hypot(1, s))
    shrink = s**2 / (1 + s**2)
    mean = np.average(shrink * Y, weights=weights)
    sd = np.sqrt(np.average(shrink + (shrink * Y - mean) ** 2, weights=weights))
    assert result.draws["x"].mean() == pytest.approx(mean, abs=0.08)
    assert result.draws["x"].std() == pytest.approx(sd, abs=0.06)
