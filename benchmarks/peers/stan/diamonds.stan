data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  real intercept;
  vector[7] b;
  vector[4] b_cut;
  vector[6] b_color;
  vector[7] b_clarity;
  real<lower=0> sigma;
}
model {
  vector[K] slopes = append_row(append_row(b, b_cut), append_row(b_color, b_clarity));
  intercept ~ student_t(3, 8, 10);
  slopes ~ normal(0, 1);
  sigma ~ student_t(3, 0, 10);
  y ~ normal_id_glm(X, intercept, slopes, sigma);
}
