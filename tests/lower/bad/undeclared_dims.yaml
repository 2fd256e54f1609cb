data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  k: 2
priors:
  b[k]: Normal(0, 1)
deterministics:
  mu: b * x
likelihoods:
  y: Normal(sum(mu, k), 1)
