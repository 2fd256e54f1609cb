"""Distributions on the whole line."""

import math

from specc.catalog.domains import POSITIVE
from specc.catalog.entry import Parameter
from specc.catalog.formulas import log, log_normal_cdf
from specc.catalog.scalar import Scalar

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
MU, SIGMA = Parameter("mu"), Parameter("sigma", POSITIVE)

ENTRIES = (
    Scalar(
        name="Flat",
        meaning="improper: adds 0 to the log density",
        logp=lambda x: 0,
        pymc="pm.Flat()",
    ),
    Scalar(
        name="Normal",
        meaning="mean `mu`, standard deviation `sigma`",
        parameters=(MU, SIGMA),
        location_scale=True,
        logp=lambda x, mu, sigma: -0.5 * ((x - mu) / sigma) ** 2 - log(sigma) - LOG_SQRT_2PI,
        logcdf=lambda x, mu, sigma: log_normal_cdf((x - mu) / sigma),
        logccdf=lambda x, mu, sigma: log_normal_cdf((mu - x) / sigma),
        expected=lambda mu, sigma: mu,
        random=lambda rng, shape, mu, sigma: mu + sigma * rng.standard_normal(shape),
        pymc="pm.Normal(mu={mu}, sigma={sigma})",
        pyro="dist.Normal({mu}, {sigma})",
    ),
)
