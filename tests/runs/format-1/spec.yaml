name: seedlings
description: Height of seedlings by bed, age and light.

constants:
  spread: 2

data:
  seed trays:
    dim: seedling
    values:
      bed: [P10, P2, "007", Süd, P10, P2, "007", Süd, P10, P2, "007", Süd, P10, P2, "007", Süd]
      age: [12, 15, 9, 20, 18, 11, 16, 14, 21, 19, 13, 10, 8, 22, 17, 23]
      light: [shade, sun, half, sun, half, shade, sun, shade, sun, half, shade, half, sun, shade, half, half]
      h/cm: [3.9, 7.1, 2.6, 8.4, 6.3, 4.4, 5.5, 5.6, 7.2, "", 2.8, 5.1, 4.6, 7.3, 4.7, 8.3]
    columns:
      z: standardize(age)
      lit: {from: light, map: {shade: 0, half: 0.4, sun: 1}}

priors:
  a: Normal(5, spread)
  "`b/age`": Normal(0, spread)
  b_light: Normal(0, spread)
  τ: Gamma(4, 4)
  u[bed]: Normal(0, τ)
  σ: Gamma(4, 8)

deterministics:
  share: τ ** 2 / (τ ** 2 + σ ** 2)

likelihoods:
  "`h/cm`": Normal(a + u[bed] + `b/age` * z + b_light * lit, σ)
