data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real intercept;
  real b_hs;
  real b_iq;
  real b_hs_iq;
  real<lower=0> sigma;
}
model {
  sigma ~ cauchy(0, 2.5);
  y ~ normal_id_glm(X, intercept, [b_hs, b_iq, b_hs_iq]', sigma);
}
