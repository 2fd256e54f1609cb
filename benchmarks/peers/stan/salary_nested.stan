data {
  int N;
  int n_company;
  array[N] int company_id;
  int n_industry;
  array[n_company] int industry_id;
  vector[N] x;
  vector[N] y;
}
transformed data {
  array[N] int sector_id = industry_id[company_id];
}
parameters {
  real a_all;
  real b_all;
  real<lower=0> sd_a_industry;
  real<lower=0> sd_b_industry;
  real<lower=0> sd_a_company;
  real<lower=0> sd_b_company;
  vector[n_industry] a_industry;
  vector[n_industry] b_industry;
  vector[n_company] a;
  vector[n_company] b;
  vector<lower=0>[n_industry] sigma;
}
model {
  a_all ~ normal(400, 200);
  b_all ~ normal(0, 30);
  sd_a_industry ~ normal(0, 200);
  sd_b_industry ~ normal(0, 15);
  sd_a_company ~ normal(0, 100);
  sd_b_company ~ normal(0, 10);
  sigma ~ normal(0, 100);
  a_industry ~ normal(a_all, sd_a_industry);
  b_industry ~ normal(b_all, sd_b_industry);
  a ~ normal(a_industry[industry_id], sd_a_company);
  b ~ normal(b_industry[industry_id], sd_b_company);
  y ~ normal(a[company_id] + b[company_id] .* x, sigma[sector_id]);
}
