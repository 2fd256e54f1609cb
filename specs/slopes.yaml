# Correlated group effects: height ~ week + (week | plant), in a formula.
name: slopes
description: Each seedling grows along a line of its own, and the tall ones grow faster.

data:
  measurements: data/seedlings.csv

coords:
  term: [start, growth]

priors:
  average[term]: Normal([10, 0], [10, 5]) # a list runs over the last dim on the left
  spread[term]: HalfNormal([5, 2])
  R[term, term]: LKJ(2)
  # `plant` needs no declaring: a dim named like a column takes that column's labels.
  line[plant, term]: MvNormal(average, sigma=spread, corr=R)
  sigma: HalfNormal(3)

deterministics:
  mu: line[plant, "start"] + line[plant, "growth"] * week
  correlation: R["start", "growth"]

likelihoods:
  height: Normal(mu, sigma)
