data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real intercept;
  real b_height;
  real b_male;
  real b_height_male;
  real<lower=0> sigma;
}
model {
  y ~ normal_id_glm(X, intercept, [b_height, b_male, b_height_male]', sigma);
}
