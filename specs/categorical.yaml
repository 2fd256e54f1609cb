# A choice among labels that have no order.
name: categorical
description: How people get to work, by how far it is and whether it rains.

data:
  trips: data/trips.csv

coords:
  rival: without(mode, "bus") # the bus scores 0, and the others are compared with it

priors:
  a[rival]: Normal(0, 2.5)
  b_km[rival]: Normal(0, 2)
  b_rain[rival]: Normal(0, 2)

deterministics:
  score[trips, rival]: a + b_km * log(km / 4) + b_rain * rain

likelihoods:
  mode: Categorical(logit=score, base="bus")
