data {
  int N;
  array[N] real x;
  vector[N] y;
}
parameters {
  real<lower=0> lengthscale;
  real<lower=0> amplitude;
  real<lower=0> noise_var;
}
model {
  matrix[N, N] L = cholesky_decompose(add_diag(gp_exp_quad_cov(x, amplitude, lengthscale), noise_var));
  lengthscale ~ gamma(25, 4);
  amplitude ~ normal(0, 2);
  noise_var ~ normal(0, 1);
  y ~ multi_normal_cholesky(rep_vector(0, N), L);
}
