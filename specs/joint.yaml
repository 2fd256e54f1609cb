# Several likelihoods share parameters. The tables are small enough to stand in the spec.
name: joint
description: How common an infection is, given a test that errs both ways.

data:
  known_ill:
    values: {ill: [60, 85], detected: [52, 71]}
  known_well:
    values: {well: [220, 310, 140], cleared: [213, 302, 136]}
  survey:
    key: town
    values:
      town: [Ashby, Brook, Carr]
      tested: [400, 650, 300]
      positive: [29, 84, 58]

priors:
  sensitivity: Beta(4, 1)
  specificity: Beta(20, 1)
  prevalence[survey]: Beta(1, 4)

deterministics:
  apparent: prevalence * sensitivity + (1 - prevalence) * (1 - specificity)

likelihoods:
  detected: Binomial(ill, sensitivity)
  cleared: Binomial(well, specificity)
  positive: Binomial(tested, apparent)
