data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  cut: 2
priors:
  c[cut]: Ordered(Normal(0, 1))
likelihoods:
  g: OrderedLogistic(0, c)
