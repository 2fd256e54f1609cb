data:
  t:
    values: {x: [1, 2, 3], g: [a, b, c], y: [0, 1, 1]}
priors:
  a: Normal(0)
  b: Normal(0, 1, 2)
  c: Normal(0, mu=1)
  d: Normal
likelihoods:
  y: Bernoulli(p=0.5, logit=a)
