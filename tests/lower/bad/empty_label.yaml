data:
  t:
    values: {g: [a, ""], y: [1, 2]}
priors:
  u[g]: Normal(0, 1)
likelihoods:
  y: Normal(u[g], 1)
