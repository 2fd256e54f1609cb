data {
  int N;
  vector[N] body;
  vector[N] brain;
  int n_empty;
  array[n_empty] int empty_id;
  int n_slept;
  array[n_slept] int slept_id;
  vector[n_slept] rem;
}
parameters {
  real a_brain;
  real b_allometry;
  real a_rem;
  real b_brain;
  real b_body;
  real<lower=0> sigma_brain;
  real<lower=0> sigma_rem;
  vector[n_empty] imputed;
}
model {
  vector[N] filled = brain;
  filled[empty_id] = imputed;
  a_brain ~ normal(-5, 3);
  b_allometry ~ normal(0.75, 0.5);
  sigma_brain ~ exponential(1);
  a_rem ~ normal(0, 3);
  b_brain ~ normal(0, 1);
  b_body ~ normal(0, 1);
  sigma_rem ~ exponential(1);
  filled ~ normal(a_brain + b_allometry * body, sigma_brain);
  rem ~ normal(a_rem + b_brain * filled[slept_id] + b_body * body[slept_id], sigma_rem);
}
