data {
  int N;
  int n_subject;
  array[N] int subject_id;
  vector[N] x;
  vector[N] y;
}
parameters {
  vector[2] beta;
  vector<lower=0>[2] tau;
  cholesky_factor_corr[2] L;
  array[n_subject] vector[2] b;
  real<lower=0> sigma;
}
model {
  beta ~ normal([250, 0]', [100, 25]');
  tau ~ normal(0, [50, 15]');
  L ~ lkj_corr_cholesky(2);
  b ~ multi_normal_cholesky(beta, diag_pre_multiply(tau, L));
  sigma ~ student_t(3, 0, 50);
  y ~ normal(to_vector(b[:, 1])[subject_id] + to_vector(b[:, 2])[subject_id] .* x, sigma);
}
generated quantities {
  matrix[2, 2] R = multiply_lower_tri_self_transpose(L);
}
