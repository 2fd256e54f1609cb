data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_patient;
  array[N] int patient_id;
  int n_period;
  array[N] int period_id;
  vector[N] log_weeks;
}
parameters {
  real intercept;
  real b_after;
  real b_treated;
  real b_age;
  real<lower=0> sd_patient;
  real<lower=0> sd_period;
  real<lower=0> alpha;
  vector[n_patient] u_patient;
  vector[n_period] u_period;
}
model {
  vector[K] b = [b_after, b_treated, b_age]';
  intercept ~ normal(1, 2);
  b ~ normal(0, 1);
  sd_patient ~ normal(0, 1);
  sd_period ~ normal(0, 0.5);
  alpha ~ gamma(2, 0.1);
  u_patient ~ normal(0, sd_patient);
  u_period ~ normal(0, sd_period);
  y ~ neg_binomial_2_log_glm(X, intercept + log_weeks + u_patient[patient_id] + u_period[period_id], b, alpha);
}
