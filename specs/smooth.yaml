# An additive model: one curve is a penalised spline, and the other an approximate Gaussian process.
name: smooth
description: Bicycles hired in an hour, by the temperature and the time of day.

data:
  hires: data/hires.csv

priors:
  a: Normal(3, 1)
  sd_weather: HalfNormal(1)
  weather: Spline(celsius, sd_weather, k=8)
  amplitude: HalfNormal(1)
  lengthscale: LogNormal(1, 0.4) # in hours
  rhythm: HSGP(hour, ExpQuad(amplitude, lengthscale), m=20)
  alpha: LogNormal(2, 1)

deterministics:
  log_mean: a + weather + rhythm

likelihoods:
  bicycles: NegativeBinomial(log=log_mean, alpha=alpha)
