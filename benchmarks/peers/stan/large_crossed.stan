data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_shop;
  array[N] int shop_id;
  int n_week;
  array[N] int week_id;
}
parameters {
  real intercept;
  vector[K] b;
  real<lower=0> sd_shop;
  real<lower=0> sd_week;
  vector[n_shop] u_shop;
  vector[n_week] u_week;
}
model {
  vector[n_shop] by_shop = intercept + u_shop;
  intercept ~ normal(0, 2);
  b ~ normal(0, 1);
  sd_shop ~ normal(0, 1);
  sd_week ~ normal(0, 1);
  u_shop ~ normal(0, sd_shop);
  u_week ~ normal(0, sd_week);
  y ~ bernoulli_logit_glm(X, by_shop[shop_id] + u_week[week_id], b);
}
