data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_option;
}
parameters {
  vector[n_option - 1] a;
  matrix[n_option - 1, K] b;
}
model {
  a ~ normal(0, 2.5);
  to_vector(b) ~ normal(0, 2.5);
  y ~ categorical_logit_glm(X, append_row(0, a), append_col(rep_vector(0, K), b'));
}
