data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  i: 100000
  j: 100000
priors:
  a: Normal(0, 1)
  b[i, j]: Normal(0, 1)
likelihoods:
  y: Normal(a, 1)
