data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  cut: 3
priors:
  c[cut]: Ordered(Normal(0, 1))
likelihoods:
  x: OrderedLogistic(0, c)
