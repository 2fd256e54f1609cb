data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Mixture([0.5, 0.6], [Normal(a, 1), Normal(0, 5)])
