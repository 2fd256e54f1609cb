# Groups within groups, from one flat table.
name: nested
description: The share of pupils who pass an exam, in classes within schools within districts.

data:
  classes: data/classes.csv

priors:
  overall: Normal(0, 1.5)
  b_hours: Normal(0, 1)
  sd_district: HalfNormal(1)
  sd_school: HalfNormal(1)
  of_district[district]: Normal(overall, sd_district)
  # per(school, district) is the one district that each school lies in.
  of_school[school]: Normal(of_district[per(school, district)], sd_school)

likelihoods:
  passed: Binomial(pupils, logit=of_school[school] + b_hours * (hours - 4))
