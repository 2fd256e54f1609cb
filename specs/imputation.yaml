# A predictor with empty cells. Given a likelihood of its own, those cells become parameters.
name: imputation
description: The yield of plots by the nitrogen in their soil, where the lab lost some samples.

data:
  plots: data/plots.csv

priors:
  mean_n: Normal(20, 10)
  b_clay: Normal(0, 1)
  sd_n: HalfNormal(10)
  a: Normal(5, 5)
  b_n: Normal(0, 0.5)
  sigma: HalfNormal(2)

likelihoods:
  nitrogen: Normal(mean_n + b_clay * (clay - 30), sd_n) # the summary has nitrogen[row] for each gap
  yield: Normal(a + b_n * (nitrogen - 20), sigma)
