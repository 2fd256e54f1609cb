data {
  int N;
  int n_player;
  array[N] int winner_id;
  array[N] int loser_id;
}
transformed data {
  array[N] int won = rep_array(1, N);
}
parameters {
  real<lower=0> sd_skill;
  vector[n_player] skill;
}
model {
  sd_skill ~ normal(0, 1);
  skill ~ normal(0, sd_skill);
  won ~ bernoulli_logit(skill[winner_id] - skill[loser_id]);
}
