# Each row belongs to one of several hidden classes, which the likelihood sums out.
name: mixture
description: The lengths of netted fish, which hatched in three different years.

data:
  fish: data/fish.csv

coords:
  age: 3 # labels 1 to 3

priors:
  share[age]: Dirichlet(3)
  size[age]: Ordered(Normal(25, 15)) # the order keeps the classes from swapping labels
  sigma: HalfNormal(5)

likelihoods:
  length: Mixture(share, Normal(size, sigma))
