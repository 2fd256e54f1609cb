"""Hand-written NumPyro."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.distributions import HalfCauchy, HalfNormal, Normal, constraints


def _dense(model):
    """Marks a small model with correlated priors, for which a dense mass matrix is the better setting."""
    model.dense_mass = True
    return model


def _flat(support=constraints.real, shape=()):
    return dist.ImproperUniform(support, (), shape)


def _each(names, distribution):
    return jnp.stack([sample(name, distribution) for name in names.split()])


def _normals(name, mean, sd, *shape):
    return sample(name, Normal(mean, sd).expand(shape))


def _non_centred(name, mean, sd, *shape):
    return deterministic(name, mean + sd * _normals(f"{name}_z", 0, 1, *shape))


def _ordered_normal(name, sd, size):
    values = sample(name, _flat(constraints.ordered_vector, (size,)))
    factor(f"{name}_prior", Normal(0, sd).log_prob(values).sum())
    return values


@_dense
def ark(d):
    mu = sample("intercept", Normal(0, 10)) + d.X @ _normals("phi", 0, 10, d.K)
    sample("y", Normal(mu, sample("sigma", HalfCauchy(2.5))), obs=d.y)


def attendance(d):
    b1, b2, b3, b4 = _each("b1 b2 b3 b4", _flat())
    b_P = _normals("b_P", 0, sample("s_P", HalfCauchy(10)), d.n_person)
    b_C = _normals("b_C", 0, sample("s_C", HalfCauchy(10)), d.n_course)
    x_P = b1 + b2 * d.A + b3 * d.score + b_P
    sample("y", dist.BernoulliLogits(x_P[d.person_id] + b_C[d.course_id] + b4 * d.weather), obs=d.y)


@_dense
def blr_correlated(d):
    sample("y", Normal(d.X @ _normals("b", 0, 10, d.K), sample("sigma", HalfNormal(10))), obs=d.y)


def bym(d):
    spatial = sample("spatial", _flat(constraints.zero_sum(1), (d.N,)))
    factor("icar", -0.5 * jnp.sum((spatial[d.from_id] - spatial[d.to_id]) ** 2))
    local = _non_centred("local", 0, sample("sd_local", HalfNormal(1)), d.N)
    trend = sample("intercept", Normal(0, 2)) + sample("b_outdoor", Normal(0, 1)) * d.X[:, 0]
    log_risk = trend + sample("sd_spatial", HalfNormal(1)) * spatial + local
    sample("y", dist.Poisson(jnp.exp(d.log_expected + log_risk)), obs=d.y)


@_dense
def category(d):
    a, b = _normals("a", 0, 2.5, d.n_option - 1), _normals("b", 0, 2.5, d.n_option - 1, d.K)
    sample("y", dist.CategoricalLogits(jnp.pad(a + d.X @ b.T, ((0, 0), (1, 0)))), obs=d.option_id)


def conc_nonlinear(d):
    def by_patient(name, typical):
        mean, sd = sample(f"mu_{name}", Normal(jnp.log(typical), 1)), sample(f"sd_{name}", HalfNormal(1))
        return sample(name, dist.LogNormal(mean, sd).expand([d.n_patient]))[d.patient_id]

    mu = by_patient("plateau", 10) * (1 - jnp.exp(-by_patient("rate", 0.3) * d.hours))
    sample("y", Normal(mu, sample("sigma", dist.Exponential(0.5))), obs=d.y)


@_dense
def diamonds(d):
    sizes = {"b": 7, "b_cut": 4, "b_color": 6, "b_clarity": 7}
    slopes = jnp.concatenate([_normals(name, 0, 1, size) for name, size in sizes.items()])
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("y", Normal(sample("intercept", dist.StudentT(3, 8, 10)) + d.X @ slopes, sigma), obs=d.y)


@_dense
def earnings_log(d):
    mu = sample("intercept", _flat()) + d.X @ _each("b_height b_male b_height_male", _flat())
    sample("y", Normal(mu, sample("sigma", _flat(constraints.positive))), obs=d.y)


def eight_schools(d):
    theta = _non_centred("theta", sample("mu", Normal(0, 5)), sample("tau", HalfCauchy(5)), d.N)
    sample("y", Normal(theta, d.se), obs=d.y)


def election88(d):
    def effect(name, *shape):
        normals = _normals if name == "state" else _non_centred
        return normals(f"a_{name}", 0, sample(f"s_{name}", dist.Uniform(0, 100)), *shape)

    b = _each("b_black b_female b_black_female b_prev", Normal(0, 100))
    place = effect("state", d.n_state) + effect("region", d.n_region)[d.region_id]
    cohort = effect("age", d.n_age)[:, None] + effect("edu", d.n_edu) + effect("age_edu", d.n_age, d.n_edu)
    eta = sample("intercept", Normal(0, 100)) + d.X @ b + place[d.state_id] + cohort[d.age_id, d.edu_id]
    sample("y", dist.BernoulliLogits(eta), obs=d.y)


def epilepsy(d):
    line = sample("intercept", Normal(1, 2)) + d.X @ _each("b_after b_treated b_age", Normal(0, 1))
    u_patient = _normals("u_patient", 0, sample("sd_patient", HalfNormal(1)), d.n_patient)
    u_period = _normals("u_period", 0, sample("sd_period", HalfNormal(0.5)), d.n_period)
    mean = jnp.exp(line + u_patient[d.patient_id] + u_period[d.period_id] + d.log_weeks)
    sample("y", dist.NegativeBinomial2(mean, sample("alpha", dist.Gamma(2, 0.1))), obs=d.y)


def gauss_mix(d):
    w, sigma = sample("w", dist.Dirichlet(jnp.full(2, 5.0))), sample("sigma", HalfNormal(2).expand([2]))
    parts = Normal(_ordered_normal("mu", 2, 2), sigma)
    sample("y", dist.MixtureSameFamily(dist.Categorical(w), parts), obs=d.y)


def _cholesky(x, diagonal):
    distance = (x[:, None] - x) / sample("lengthscale", dist.Gamma(25, 4))
    covariance = sample("amplitude", HalfNormal(2)) ** 2 * jnp.exp(-0.5 * distance**2)
    return jnp.linalg.cholesky(covariance + diagonal * jnp.eye(len(x)))


def gp_poisson(d):
    f = deterministic("f", _cholesky(d.x, 1e-10) @ _normals("z", 0, 1, d.N))
    sample("y", dist.Poisson(jnp.exp(f)), obs=d.y)


def gp_regr(d):
    scale = _cholesky(d.x, sample("noise_var", HalfNormal(1)))
    sample("y", dist.MultivariateNormal(jnp.zeros(d.N), scale_tril=scale), obs=d.y)


def impute(d):
    sigma_brain, sigma_rem = _each("sigma_brain sigma_rem", dist.Exponential(1))
    filled = jnp.asarray(d.brain).at[d.empty_id].set(sample("imputed", _flat(shape=(d.n_empty,))))
    mean = sample("a_brain", Normal(-5, 3)) + sample("b_allometry", Normal(0.75, 0.5)) * d.body
    sample("brain", Normal(mean, sigma_brain), obs=filled)
    b_brain, b_body = _each("b_brain b_body", Normal(0, 1))
    mu = sample("a_rem", Normal(0, 3)) + b_brain * filled + b_body * d.body
    sample("rem", Normal(mu[d.slept_id], sigma_rem), obs=d.rem)


def irt_2pl(d):
    s_ability, s_slope, s_difficulty = _each("s_ability s_discrimination s_difficulty", HalfCauchy(2))
    ability = _normals("ability", 0, s_ability, d.n_person)
    slope = sample("discrimination", dist.LogNormal(0, s_slope).expand([d.n_item]))
    difficulty = _normals("difficulty", sample("mu_difficulty", Normal(0, 5)), s_difficulty, d.n_item)
    sample(
        "y", dist.BernoulliLogits(slope[d.item_id] * (ability[d.person_id] - difficulty[d.item_id])), obs=d.y
    )


@_dense
def kidiq_interaction(d):
    mu = sample("intercept", _flat()) + d.X @ _each("b_hs b_iq b_hs_iq", _flat())
    sample("y", Normal(mu, sample("sigma", HalfCauchy(2.5))), obs=d.y)


@_dense
def mesquite_log(d):
    mu = sample("intercept", _flat()) + d.X @ sample("b", _flat(shape=(d.K,)))
    sample("y", Normal(mu, sample("sigma", _flat(constraints.positive))), obs=d.y)


nes2000 = mesquite_log


@_dense
def ordinal(d):
    u = _normals("u", 0, sample("sd_judge", HalfNormal(2)), d.n_judge)
    eta = d.X @ _each("b_warm b_contact", Normal(0, 2.5)) + u[d.judge_id]
    sample("y", dist.OrderedLogistic(eta, _ordered_normal("cuts", 5, d.n_rating - 1)), obs=d.rating_id)


@_dense
def poly(d):
    sample("y", Normal(d.X @ _normals("weight", 0, 10, d.K), 0.2), obs=d.y)


def radon_slopes(d):
    a = _non_centred("a", sample("mu_a", Normal(0, 10)), sample("sigma_a", HalfNormal(1)), d.n_county)
    b = _non_centred("b", sample("mu_b", Normal(0, 10)), sample("sigma_b", HalfNormal(1)), d.n_county)
    sample("y", Normal(a[d.county_id] + b[d.county_id] * d.x, sample("sigma", HalfNormal(1))), obs=d.y)


def salary_nested(d):
    def nested(name, top, between, within):
        spread = sample(f"sd_{name}_industry", HalfNormal(between))
        industry = _normals(f"{name}_industry", sample(f"{name}_all", top), spread, d.n_industry)
        return sample(name, Normal(industry[d.industry_id], sample(f"sd_{name}_company", HalfNormal(within))))

    a, b = nested("a", Normal(400, 200), 200, 100), nested("b", Normal(0, 30), 15, 10)
    sigma = sample("sigma", HalfNormal(100).expand([d.n_industry]))[d.industry_id[d.company_id]]
    sample("y", Normal(a[d.company_id] + b[d.company_id] * d.x, sigma), obs=d.y)


def shogi(d):
    skill = _normals("skill", 0, sample("sd_skill", HalfNormal(1)), d.n_player)
    sample("y", dist.BernoulliLogits(skill[d.winner_id] - skill[d.loser_id]), obs=jnp.ones(d.N))


def sleepstudy(d):
    beta = sample("beta", Normal(jnp.array([250.0, 0.0]), jnp.array([100.0, 25.0])))
    tau, L = sample("tau", HalfNormal(jnp.array([50.0, 15.0]))), sample("L", dist.LKJCholesky(2, 2.0))
    deterministic("R", L @ L.T)
    b = sample("b", dist.MultivariateNormal(beta, scale_tril=tau[:, None] * L).expand([d.n_subject]))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 50)))
    sample("y", Normal(b[d.subject_id, 0] + b[d.subject_id, 1] * d.x, sigma), obs=d.y)


@_dense
def survival(d):
    scale = jnp.exp(sample("intercept", Normal(6, 2)) + d.X @ _each("b_age b_female b_ecog", Normal(0, 1)))
    shape = sample("shape", dist.Gamma(2, 1))
    sample("y", dist.Weibull(scale[d.dead_id], shape), obs=d.y[d.dead_id])
    factor("alive", -jnp.sum((d.y[d.alive_id] / scale[d.alive_id]) ** shape))


def trend(d):
    level = sample("level", _flat(shape=(d.n_day,)))
    sample("steps", Normal(0, sample("sd_level", HalfNormal(1))), obs=jnp.diff(level))
    sample("y", Normal(level[d.day_id], sample("sd_noise", HalfNormal(1))), obs=d.y)


@_dense
def zip_visits(d):
    never = sample("a_never", dist.Logistic(0, 1)) + d.X @ _normals("b_never", 0, 2, d.K)
    log_rate = sample("a_rate", Normal(1, 2)) + d.X @ _normals("b_rate", 0, 1, d.K)
    sample("y", dist.ZeroInflatedPoisson(jax.nn.sigmoid(never), jnp.exp(log_rate)), obs=d.y)


def _large_line(d):
    return sample("intercept", Normal(0, 2)) + d.X @ _normals("b", 0, 1, d.K)


def _large_effect(name, group, ids, size):
    return _normals(name, 0, sample(f"sd_{group}", HalfNormal(1)), size)[ids]


def large_linear(d):
    sample("y", Normal(_large_line(d), sample("sigma", HalfNormal(2))), obs=d.y)


def large_crossed(d):
    shop = _large_effect("u_shop", "shop", d.shop_id, d.n_shop)
    week = _large_effect("u_week", "week", d.week_id, d.n_week)
    sample("y", dist.BernoulliLogits(_large_line(d) + shop + week), obs=d.y)


def large_bernoulli(d):
    eta = _large_line(d) + _large_effect("u", "group", d.group_id, d.n_group)
    sample("y", dist.BernoulliLogits(eta), obs=d.y)


def large_poisson(d):
    eta = _large_line(d) + _large_effect("u", "group", d.group_id, d.n_group)
    sample("y", dist.Poisson(jnp.exp(eta)), obs=d.y)
