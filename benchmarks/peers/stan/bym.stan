data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  vector[N] log_expected;
  int n_edge;
  array[n_edge] int from_id;
  array[n_edge] int to_id;
}
parameters {
  real intercept;
  real b_outdoor;
  real<lower=0> sd_spatial;
  real<lower=0> sd_local;
  sum_to_zero_vector[N] spatial;
  vector<multiplier=sd_local>[N] local;
}
model {
  intercept ~ normal(0, 2);
  b_outdoor ~ normal(0, 1);
  sd_spatial ~ normal(0, 1);
  sd_local ~ normal(0, 1);
  target += -0.5 * dot_self(spatial[from_id] - spatial[to_id]);
  local ~ normal(0, sd_local);
  y ~ poisson_log_glm(X, log_expected + intercept + sd_spatial * spatial + local, [b_outdoor]');
}
