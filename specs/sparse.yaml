# Many predictors, of which few matter. The horseshoe shrinks the rest to nearly zero.
name: sparse
description: Which of twenty markers go with a trait.

data:
  animals:
    file: data/markers.csv
    columns:
      X[marker]: columns("m*") # every column whose name matches

priors:
  a: Normal(0, 5)
  tau: HalfNormal(0.1) # the smaller, the fewer coefficients escape
  b[marker]: Horseshoe(tau)
  sigma: HalfNormal(2)

likelihoods:
  trait: Normal(a + X @ b, sigma)

inference:
  target_accept: 0.99 # the horseshoe's narrow neck needs short steps
