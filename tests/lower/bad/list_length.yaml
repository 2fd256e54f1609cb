data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  k: 3
priors:
  b[k]: Normal([0, 1], 1)
likelihoods:
  y: Normal(sum(b), 1)
