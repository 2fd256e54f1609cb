data:
  t:
    values: {x: [1, "", 2], y: ["", 2, 3]}
priors:
  a: Normal(0, 1)
likelihoods:
  x: Normal(a * y, 1)
  y: Normal(a * x, 1)
