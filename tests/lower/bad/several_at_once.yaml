data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  sigma: HalfNormal(-1)
  b: Nromal(0, 1)
  c: Normal(0, sd=1)
likelihoods:
  y: Normal(b * xx + expp(c), sigam)
