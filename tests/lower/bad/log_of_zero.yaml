data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
    columns: {z: log(y)}
priors:
  a: Normal(0, 1)
likelihoods:
  z: Normal(a, 1)
