data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: HSGP(x, ExpQuad(1, 1) * Matern32(1, 1))
likelihoods:
  y: Normal(a, 1)
