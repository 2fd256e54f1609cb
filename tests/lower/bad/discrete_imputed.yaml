data:
  t:
    values: {n: [1, ""], y: [1, 2]}
priors:
  a: Normal(0, 1)
likelihoods:
  n: Poisson(log=a)
  y: Normal(a * n, 1)
