data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
    columns:
      w: {from: g, map: {a: 0, b: 1}}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * w, 1)
