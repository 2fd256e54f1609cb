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
  y ~ normal_id_glm(X, intercept, b, sigma);
}
