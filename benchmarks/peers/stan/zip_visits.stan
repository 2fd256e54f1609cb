data {
  int N;
  int K;
  matrix[N, K] X;
  array[N] int y;
  int n_none;
  array[n_none] int none_id;
  int n_some;
  array[n_some] int some_id;
}
transformed data {
  matrix[n_none, K] X_none = X[none_id];
  matrix[n_some, K] X_some = X[some_id];
  array[n_some] int y_some = y[some_id];
  array[n_some] int stayed_away = rep_array(0, n_some);
}
parameters {
  real a_never;
  real a_rate;
  vector[K] b_never;
  vector[K] b_rate;
}
model {
  vector[n_none] never = a_never + X_none * b_never;
  a_never ~ logistic(0, 1);
  b_never ~ normal(0, 2);
  a_rate ~ normal(1, 2);
  b_rate ~ normal(0, 1);
  target += sum(log(exp(never) + exp(-exp(a_rate + X_none * b_rate))) - log1p_exp(never));
  stayed_away ~ bernoulli_logit_glm(X_some, a_never, b_never);
  y_some ~ poisson_log_glm(X_some, a_rate, b_rate);
}
