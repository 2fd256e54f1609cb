# An autoregression. Prediction for later days feeds each day's draws into the next.
name: series
description: The level of a river, from its last few days and yesterday's rain.

constants:
  order: 2 # try: specc run series.yaml --sweep order=1..4

data:
  days:
    file: data/river.csv
    key: day

coords:
  back: 1..order

priors:
  a: Normal(0, 2)
  rho[back]: Normal(0, 0.5)
  b_rain: Normal(0, 0.1)
  sigma: HalfNormal(0.5)

deterministics:
  mu: a + sum(rho * lag(level, back), back) + b_rain * lag(rain)

likelihoods:
  level: Normal(mu, sigma) # the first days have no lag, and are left out
