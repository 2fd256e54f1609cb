# Censoring: a pump that still ran when the test ended tells only that it lasts at least so long.
name: survival
description: The life of pumps, by their load and the kind of seal.

data:
  pumps:
    file: data/pumps.csv
    columns:
      ceramic: {from: seal, map: {rubber: 0, ceramic: 1}}

priors:
  a: Normal(6, 2)
  b_load: Normal(0, 3)
  b_ceramic: Normal(0, 1)
  shape: LogNormal(0, 1) # above 1, pumps wear out

deterministics:
  scale: exp(a + b_load * (load - 0.7) + b_ceramic * ceramic)
  gain:
    value: exp(b_ceramic)
    description: How many times as long a pump lasts with a ceramic seal.

likelihoods:
  days: Censored(Weibull(shape, scale), right=status == "running")
