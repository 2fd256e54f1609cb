data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  group: g
priors:
  a: Normal(0, 1)
  u[grop]: Normal(0, 1)
likelihoods:
  y: Normal(a, 1)
