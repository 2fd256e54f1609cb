data:
  t:
    values: {ph.ecog: [1], y: [1]}
priors:
  a: Normal(0, 1)
likelihoods:
  y: Normal(a * ph.ecog, 1)
