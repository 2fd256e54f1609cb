# An outcome whose labels have an order but no distances.
name: ordinal
description: How guests rate a stay, by its price and the kind of room.

data:
  stays:
    file: data/stays.csv
    columns:
      X[term]:
        price: log2(price / 100) # so that its coefficient is the effect of doubling
        room: dummies(room, base="standard")

coords:
  rating: [poor, fair, good, excellent] # text has to be listed in order
  cut: size(rating) - 1

priors:
  b[term]: Normal(0, 2)
  cuts[cut]: Ordered(Normal(0, 3))

likelihoods:
  rating: OrderedLogistic(X @ b, cuts)
