data:
  t:
    values: {x: [1, inf], y: [1, 2]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * x, 1)
