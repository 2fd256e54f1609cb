# Counts with more zeros than a count distribution gives, and an exposure.
name: zeros
description: Moths caught in light traps, some of which had a flat battery.

data:
  traps: data/traps.csv

priors:
  a: Normal(0, 2)
  b_warmth: Normal(0, 0.5)
  alpha: LogNormal(1, 1) # the smaller, the more the counts scatter
  dead: Beta(1, 2)

deterministics:
  log_mean: a + b_warmth * (celsius - 15) + log(hours) # an offset is a term with no coefficient

likelihoods:
  moths: ZeroInflated(dead, NegativeBinomial(log=log_mean, alpha=alpha))
