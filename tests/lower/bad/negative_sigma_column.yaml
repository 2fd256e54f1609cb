data:
  t:
    values: {se: [1, -2], y: [1, 2]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a, se)
