data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
coords:
  x: 0..4
priors:
  w[x]: Normal(0, 1)
likelihoods:
  y: Normal(sum(w * 2 ** x, x), 1)
