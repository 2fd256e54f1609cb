data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_group;
  array[N] int group_id;
}
parameters {
  real intercept;
  vector[K] b;
  real<lower=0> sd_group;
  vector[n_group] u;
}
model {
  vector[n_group] by_group = intercept + u;
  intercept ~ normal(0, 2);
  b ~ normal(0, 1);
  sd_group ~ normal(0, 1);
  u ~ normal(0, sd_group);
  y ~ poisson_log_glm(X, by_group[group_id], b);
}
