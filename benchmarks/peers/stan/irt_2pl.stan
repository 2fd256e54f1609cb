data {
  int N;
  int n_person;
  array[N] int person_id;
  int n_item;
  array[N] int item_id;
  array[N] int y;
}
parameters {
  real mu_difficulty;
  real<lower=0> s_ability;
  real<lower=0> s_discrimination;
  real<lower=0> s_difficulty;
  vector[n_person] ability;
  vector<lower=0>[n_item] discrimination;
  vector[n_item] difficulty;
}
model {
  s_ability ~ cauchy(0, 2);
  s_discrimination ~ cauchy(0, 2);
  s_difficulty ~ cauchy(0, 2);
  mu_difficulty ~ normal(0, 5);
  ability ~ normal(0, s_ability);
  discrimination ~ lognormal(0, s_discrimination);
  difficulty ~ normal(mu_difficulty, s_difficulty);
  y ~ bernoulli_logit(discrimination[item_id] .* (ability[person_id] - difficulty[item_id]));
}
