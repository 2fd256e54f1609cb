data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real intercept;
  vector[K] b;
  real<lower=0> sigma;
}
model {
  intercept ~ normal(0, 2);
  b ~ normal(0, 1);
  sigma ~ normal(0, 2);
  y ~ normal_id_glm(X, intercept, b, sigma);
}
