data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: Poisson(3)
likelihoods:
  y: Normal(a, 1)
