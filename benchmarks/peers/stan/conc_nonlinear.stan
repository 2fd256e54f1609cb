data {
  int N;
  int n_patient;
  array[N] int patient_id;
  vector[N] hours;
  vector[N] y;
}
parameters {
  real mu_plateau;
  real mu_rate;
  real<lower=0> sd_plateau;
  real<lower=0> sd_rate;
  real<lower=0> sigma;
  vector<lower=0>[n_patient] plateau;
  vector<lower=0>[n_patient] rate;
}
model {
  mu_plateau ~ normal(log(10), 1);
  mu_rate ~ normal(log(0.3), 1);
  sd_plateau ~ normal(0, 1);
  sd_rate ~ normal(0, 1);
  sigma ~ exponential(0.5);
  plateau ~ lognormal(mu_plateau, sd_plateau);
  rate ~ lognormal(mu_rate, sd_rate);
  y ~ normal(plateau[patient_id] .* (1 - exp(-rate[patient_id] .* hours)), sigma);
}
