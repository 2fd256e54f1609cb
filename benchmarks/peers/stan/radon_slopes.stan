data {
  int N;
  int n_county;
  array[N] int county_id;
  vector[N] x;
  vector[N] y;
}
parameters {
  real mu_a;
  real mu_b;
  real<lower=0> sigma_a;
  real<lower=0> sigma_b;
  real<lower=0> sigma;
  vector<offset=mu_a, multiplier=sigma_a>[n_county] a;
  vector<offset=mu_b, multiplier=sigma_b>[n_county] b;
}
model {
  mu_a ~ normal(0, 10);
  mu_b ~ normal(0, 10);
  sigma_a ~ normal(0, 1);
  sigma_b ~ normal(0, 1);
  sigma ~ normal(0, 1);
  a ~ normal(mu_a, sigma_a);
  b ~ normal(mu_b, sigma_b);
  y ~ normal(a[county_id] + b[county_id] .* x, sigma);
}
