# A distribution that specc lacks, written out as its log density: here Rayleigh's.
name: custom
description: Wind speed, which grows as a power of the height of the mast.

data:
  readings: data/wind.csv

priors:
  at_10m: LogNormal(1.5, 1)
  shear: Normal(0.15, 0.2)

deterministics:
  scale: at_10m * (metres / 10) ** shear

likelihoods:
  # It can be fitted and compared, but not drawn from.
  speed: LogDensity(log(speed) - 2 * log(scale) - speed ** 2 / (2 * scale ** 2), lower=0)
