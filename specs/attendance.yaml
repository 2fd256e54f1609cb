# Logistic regression on two tables, with crossed effects of people and courses.
# The data are made up: simulate.py holds the true values.
name: attendance
description: Who turns up to class, and what the weather has to do with it.

data:
  people:
    file: data/people.csv
    dim: person
    key: PersonID
    columns:
      Score: Score / 200 # liking for study, from 0 to 1
  records:
    file: data/records.csv
    dim: record
    columns:
      Weather: {map: {A: 0, B: 0.2, C: 1}} # sunny, cloudy, rainy

coords:
  course: CourseID

priors:
  b1: Flat()
  b2: Flat()
  b3: Flat()
  b4: Flat()
  s_P: HalfCauchy(10)
  s_C: HalfCauchy(10)
  b_P[person]: Normal(0, s_P)
  b_C[course]: Normal(0, s_C)

deterministics:
  x_P: b2 * A + b3 * Score + b_P # A is 1 for those who like a part-time job
  x_C: b_C
  x_J: b4 * Weather
  x: b1 + x_P[PersonID] + x_C[CourseID] + x_J

likelihoods:
  Y: Bernoulli(logit=x)
