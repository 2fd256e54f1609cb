data {
  int N;
  int n_person;
  array[N] int person_id;
  int n_course;
  array[N] int course_id;
  vector[n_person] A;
  vector[n_person] score;
  vector[N] weather;
  array[N] int y;
}
parameters {
  real b1;
  real b2;
  real b3;
  real b4;
  real<lower=0> s_P;
  real<lower=0> s_C;
  vector[n_person] b_P;
  vector[n_course] b_C;
}
model {
  vector[n_person] x_P = b1 + b2 * A + b3 * score + b_P;
  s_P ~ cauchy(0, 10);
  s_C ~ cauchy(0, 10);
  b_P ~ normal(0, s_P);
  b_C ~ normal(0, s_C);
  y ~ bernoulli_logit(x_P[person_id] + b_C[course_id] + b4 * weather);
}
