"""A whole model's density, as written and over its flat space."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from specc.evaluate import density
from specc.evaluate.space import FlatSpace
from specc.ir.build import data
from specc.ir.dims import Dim
from specc.ir.model import Factor, Likelihood, Model, Prior
from specc.ir.nodes import Param
from tests.catalog.table import D

ROW, GROUP = Dim.counted("row", 3), Dim.counted("group", 2)
TOP, SHARE, LOSS = Param("top", ()), Param("share", (GROUP,)), Param("loss", ())
MODEL = Model(
    "bounded",
    priors=(
        Prior(TOP, D("Exponential", rate=2)),
        Prior(SHARE, D("Uniform", lower=0, upper=TOP)),
        Prior(LOSS, D("Truncated", D("Normal", mu=0, sigma=1), upper=0)),
    ),
    likelihoods=(
        Likelihood(
            "y",
            data("y", (ROW,), [0.5, np.nan, -2]),
            D("Normal", mu=LOSS, sigma=TOP),
            weights=data("w", (ROW,), [2, 9, 0.5]),
            rows=np.array([0, 2]),
        ),
    ),
    factors=(Factor("penalty", -SHARE),),
)
POINTS = np.random.default_rng(0).normal(size=(11, 4))
top, loss = np.exp(POINTS[:, 0]), -np.exp(POINTS[:, 3])
fraction = special.expit(POINTS[:, 1:3])
DRAWS = {"top": top, "share": top[:, None] * fraction, "loss": loss}
priors = stats.expon(scale=0.5).logpdf(top) - 2 * np.log(top) + stats.halfnorm.logpdf(-loss)
rows = 2 * stats.norm(loss, top).logpdf(0.5) + 0.5 * stats.norm(loss, top).logpdf(-2)
EXPECTED = priors + rows - DRAWS["share"].sum(axis=1)


def test_the_density_counts_priors_weighted_rows_and_factors():
    assert_allclose(density.log_density(MODEL, DRAWS), EXPECTED)


def test_chunks_do_not_change_it(monkeypatch):
    monkeypatch.setattr(density, "CHUNK", 8)
    assert len(list(density.chunks(DRAWS, [SHARE]))) == 3
    assert_allclose(density.log_density(MODEL, DRAWS), EXPECTED)


def test_the_flat_space_maps_into_bounds_that_depend_on_other_priors():
    space = FlatSpace(MODEL)
    for name, values in space.variables(list(DRAWS), POINTS).items():
        assert_allclose(values, DRAWS[name])
    jacobian = np.log(top * -loss) + np.log(top[:, None] * fraction * (1 - fraction)).sum(axis=1)
    assert_allclose(space.log_density(POINTS), EXPECTED + jacobian)
