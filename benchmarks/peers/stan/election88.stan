data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_age;
  array[N] int age_id;
  int n_edu;
  array[N] int edu_id;
  int n_state;
  array[N] int state_id;
  int n_region;
  array[n_state] int region_id;
}
transformed data {
  array[N] int cohort_id;
  for (n in 1:N) cohort_id[n] = age_id[n] + n_age * (edu_id[n] - 1);
}
parameters {
  real intercept;
  real b_black;
  real b_female;
  real b_black_female;
  real b_prev;
  real<lower=0, upper=100> s_age;
  real<lower=0, upper=100> s_edu;
  real<lower=0, upper=100> s_age_edu;
  real<lower=0, upper=100> s_state;
  real<lower=0, upper=100> s_region;
  vector<multiplier=s_age>[n_age] a_age;
  vector<multiplier=s_edu>[n_edu] a_edu;
  matrix<multiplier=s_age_edu>[n_age, n_edu] a_age_edu;
  vector[n_state] a_state;
  vector<multiplier=s_region>[n_region] a_region;
}
model {
  vector[K] b = [b_black, b_female, b_black_female, b_prev]';
  vector[n_state] place = intercept + a_state + a_region[region_id];
  vector[n_age * n_edu] cohort = to_vector(a_age_edu + rep_matrix(a_age, n_edu) + rep_matrix(a_edu', n_age));
  intercept ~ normal(0, 100);
  b ~ normal(0, 100);
  a_age ~ normal(0, s_age);
  a_edu ~ normal(0, s_edu);
  to_vector(a_age_edu) ~ normal(0, s_age_edu);
  a_state ~ normal(0, s_state);
  a_region ~ normal(0, s_region);
  y ~ bernoulli_logit_glm(X, place[state_id] + cohort[cohort_id], b);
}
