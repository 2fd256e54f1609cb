data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
    columns: {z: a * x}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(z, 1)
