data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  u[g]: Normal(0, 1)
deterministics:
  mu: u + 2 * x
likelihoods:
  y: Normal(mu, 1)
