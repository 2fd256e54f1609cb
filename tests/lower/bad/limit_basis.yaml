data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: HSGP(x, ExpQuad(1, 1), m=1e9)
likelihoods:
  y: Normal(a, 1)
