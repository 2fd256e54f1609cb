data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  k: [a, b]
priors:
  p[k]: Dirichlet(1)
likelihoods:
  g: Categorical(p)
