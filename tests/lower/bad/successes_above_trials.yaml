data:
  t:
    values: {n: [3, 3], y: [1, 4]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Binomial(n, logit=a)
