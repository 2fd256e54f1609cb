# An exact Gaussian process. As a likelihood, it integrates the function out.
name: gp
description: Salinity along an estuary, which changes smoothly but follows no formula.

data:
  samples: data/estuary.csv

priors:
  level: Normal(20, 10)
  amplitude: HalfNormal(6)
  lengthscale: LogNormal(1.5, 0.7) # in km
  noise: HalfNormal(1)

likelihoods:
  salinity: GP(km, Matern52(amplitude, lengthscale), mu=level, noise=noise)
