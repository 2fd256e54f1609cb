data:
  people:
    values: {id: [p1, p2], age: [30, 40]}
    dim: person
    key: id
  records:
    values: {who: [p2, p3], y: [0, 1]}
    dim: record
priors:
  u[person]: Normal(0, 1)
likelihoods:
  y: Normal(u[who], 1)
