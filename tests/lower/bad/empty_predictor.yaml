data:
  t:
    values: {x: [1, "", NA], y: [1, 2, 3]}
    columns: {z: 2 * x}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * z, 1)
