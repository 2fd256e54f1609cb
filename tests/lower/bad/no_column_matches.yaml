data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
    columns:
      X[k]: columns("z*")
priors:
  b[k]: Normal(0, 1)
likelihoods:
  y: Normal(X @ b, 1)
