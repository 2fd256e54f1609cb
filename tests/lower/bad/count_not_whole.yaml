data:
  t:
    values: {y: [1, 2.5, 3]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Poisson(log=a)
