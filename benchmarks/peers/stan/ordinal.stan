data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_judge;
  array[N] int judge_id;
  int n_rating;
}
parameters {
  ordered[n_rating - 1] cuts;
  real b_warm;
  real b_contact;
  real<lower=0> sd_judge;
  vector[n_judge] u;
}
model {
  vector[K] b = [b_warm, b_contact]';
  cuts ~ normal(0, 5);
  b ~ normal(0, 2.5);
  sd_judge ~ normal(0, 2);
  u ~ normal(0, sd_judge);
  y ~ ordered_logistic(X * b + u[judge_id], cuts);
}
