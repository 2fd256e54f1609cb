data:
  t:
    values: {x: [1, 1], y: [1, 2]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * standardize(x), 1)
