# Each entry uses something that release 0.2 added to the language.
data:
  d: {file: d.csv, order: hours}
functions:
  saturate(x, half): x / (x + half)
priors:
  spread: HalfNormal(0.5)
  log_rate[patient]: Normal(-1.7, spread)
  decay: Beta(2, 2)
  prone[patient]: Bernoulli(0.4)
dynamics:
  body:
    time: hours
    by: patient
    states:
      blood: {initial: 0, add: mg, rate: "-exp(log_rate[patient]) * blood"}
deterministics:
  relief: saturate(blood, 50) + decay * lag(relief, fill=0, by=patient)
likelihoods:
  measured: LogNormal(log(blood / 10), 0.1)
  pain: Normal(5.5 - 1.5 * relief, 0.6)
  event: Bernoulli(0.05 + 0.4 * prone[patient])
