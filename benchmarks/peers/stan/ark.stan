data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real intercept;
  vector[K] phi;
  real<lower=0> sigma;
}
model {
  intercept ~ normal(0, 10);
  phi ~ normal(0, 10);
  sigma ~ cauchy(0, 2.5);
  y ~ normal_id_glm(X, intercept, phi, sigma);
}
