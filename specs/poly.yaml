# Which degree do eight points support? Fit them all, and compare their evidence:
#   specc run poly.yaml --sweep degree=1..10 --out runs/poly
#   specc compare runs/poly --by evidence
name: poly
description: A polynomial through eight points, whose noise is known.

constants:
  degree: 4
  prior_sd: 10

data:
  points: data/poly.csv

coords:
  power: 0..degree # a dim with numeric labels is also a value

priors:
  weight[power]: Normal(0, prior_sd)

deterministics:
  mu: sum(weight * x ** power, power)

likelihoods:
  y: Normal(mu, 0.2)
