import numpy as np
from scipy import special, stats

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
