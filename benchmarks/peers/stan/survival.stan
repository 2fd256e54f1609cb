data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
  int n_dead;
  array[n_dead] int dead_id;
  int n_alive;
  array[n_alive] int alive_id;
}
parameters {
  real intercept;
  real b_age;
  real b_female;
  real b_ecog;
  real<lower=0> shape;
}
model {
  vector[K] b = [b_age, b_female, b_ecog]';
  vector[N] scale = exp(intercept + X * b);
  intercept ~ normal(6, 2);
  b ~ normal(0, 1);
  shape ~ gamma(2, 1);
  y[dead_id] ~ weibull(shape, scale[dead_id]);
  target += weibull_lccdf(y[alive_id] | shape, scale[alive_id]);
}
