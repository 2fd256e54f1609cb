data {
  int N;
  int n_day;
  array[N] int day_id;
  vector[N] y;
}
parameters {
  real<lower=0> sd_level;
  real<lower=0> sd_noise;
  vector[n_day] level;
}
model {
  sd_level ~ normal(0, 1);
  sd_noise ~ normal(0, 1);
  level[2:n_day] ~ normal(level[1:(n_day - 1)], sd_level);
  y ~ normal(level[day_id], sd_noise);
}
