"""Hand-written Pyro."""

import pyro.distributions as dist
from pyro import plate, sample


def attendance(d):
    # Pyro starts its chains from draws of the prior, so a flat one is a normal with its density masked.
    b1, b2, b3, b4 = (sample(f"b{k}", dist.Normal(0.0, 1.0).mask(False)) for k in range(1, 5))
    s_P, s_C = sample("s_P", dist.HalfCauchy(10.0)), sample("s_C", dist.HalfCauchy(10.0))
    with plate("person", d.n_person):
        b_P = sample("b_P", dist.Normal(0.0, s_P))
    with plate("course", d.n_course):
        b_C = sample("b_C", dist.Normal(0.0, s_C))
    x_P = b1 + b2 * d.A + b3 * d.score + b_P
    with plate("record", d.N):
        sample("y", dist.Bernoulli(logits=x_P[d.person_id] + b_C[d.course_id] + b4 * d.weather), obs=d.y)


def poly(d):
    weight = sample("weight", dist.Normal(0.0, 10.0).expand([d.K]).to_event(1))
    with plate("point", d.N):
        sample("y", dist.Normal(d.X @ weight, 0.2), obs=d.y)
