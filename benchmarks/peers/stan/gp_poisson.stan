data {
  int N;
  array[N] real x;
  array[N] int y;
}
parameters {
  real<lower=0> lengthscale;
  real<lower=0> amplitude;
  vector[N] z;
}
transformed parameters {
  vector[N] f = cholesky_decompose(add_diag(gp_exp_quad_cov(x, amplitude, lengthscale), 1e-10)) * z;
}
model {
  lengthscale ~ gamma(25, 4);
  amplitude ~ normal(0, 2);
  z ~ std_normal();
  y ~ poisson_log(f);
}
