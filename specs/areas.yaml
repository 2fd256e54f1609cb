# Neighbouring areas are alike. A second table lists the borders.
name: areas
description: Burglaries in the wards of a town, relative to their households.

data:
  wards:
    file: data/wards.csv
    dim: ward
    key: name
  borders: data/borders.csv

priors:
  a: Normal(-4, 2)
  b_rented: Normal(0, 2)
  sd_place: HalfNormal(1)
  place[ward]: ICAR(one, other, sd_place) # sums to zero, so that `a` keeps its meaning

deterministics:
  log_rate: a + b_rented * (rented - 0.4) + place

likelihoods:
  burglaries: Poisson(log=log_rate + log(households))
