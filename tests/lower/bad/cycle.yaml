data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: Normal(c, 1)
deterministics:
  b: a + 1
  c: 2 * b
likelihoods:
  y: Normal(a, 1)
