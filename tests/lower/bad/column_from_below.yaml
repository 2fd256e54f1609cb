data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
    columns: {z: w + 1, w: x}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * z, 1)
