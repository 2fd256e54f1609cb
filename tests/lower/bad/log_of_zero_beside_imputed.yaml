data:
  t:
    values: {x: [1, "", 0], y: [1, 2, 3]}
priors:
  a: Normal(0, 1)
likelihoods:
  x: Normal(a, 1)
  y: Normal(log(x), 1)
