data {
  int N;
  int K;
  matrix[N, K] X;
  vector[N] y;
}
parameters {
  vector[K] weight;
}
model {
  weight ~ normal(0, 10);
  y ~ normal_id_glm(X, 0, weight, 0.2);
}
