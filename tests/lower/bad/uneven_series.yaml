data:
  t:
    values: {day: [1, 2, 4], y: [1, 2, 3]}
    key: day
priors:
  a[t]: RandomWalk(1)
likelihoods:
  y: Normal(a, 1)
