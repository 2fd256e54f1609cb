"""Hand-written PyMC. Each function runs inside a `pm.Model`."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def _each(distribution, names, *arguments):
    return [distribution(name, *arguments) for name in names.split()]


def _non_centred(name, mean, sd, *shape):
    return pm.Deterministic(name, mean + sd * pm.Normal(f"{name}_z", shape=shape))


def ark(d):
    mu = pm.Normal("intercept", 0, 10) + d.X @ pm.Normal("phi", 0, 10, shape=d.K)
    pm.Normal("y", mu, pm.HalfCauchy("sigma", 2.5), observed=d.y)


def attendance(d):
    b1, b2, b3, b4 = _each(pm.Flat, "b1 b2 b3 b4")
    b_P = pm.Normal("b_P", 0, pm.HalfCauchy("s_P", 10), shape=d.n_person)
    b_C = pm.Normal("b_C", 0, pm.HalfCauchy("s_C", 10), shape=d.n_course)
    x_P = b1 + b2 * d.A + b3 * d.score + b_P
    pm.Bernoulli("y", logit_p=x_P[d.person_id] + b_C[d.course_id] + b4 * d.weather, observed=d.y)


def blr_correlated(d):
    pm.Normal("y", d.X @ pm.Normal("b", 0, 10, shape=d.K), pm.HalfNormal("sigma", 10), observed=d.y)


def bym(d):
    # An exact zero sum samples far better than the soft one of pm.ICAR.
    spatial = pm.Flat(
        "spatial", shape=d.N, default_transform=pm.distributions.transforms.ZeroSumTransform([-1])
    )
    pm.Potential("icar", -0.5 * pt.sum((spatial[d.from_id] - spatial[d.to_id]) ** 2))
    local = _non_centred("local", 0, pm.HalfNormal("sd_local", 1), d.N)
    trend = pm.Normal("intercept", 0, 2) + pm.Normal("b_outdoor", 0, 1) * d.X[:, 0]
    log_risk = trend + pm.HalfNormal("sd_spatial", 1) * spatial + local
    pm.Poisson("y", pt.exp(d.log_expected + log_risk), observed=d.y)


def category(d):
    a = pm.Normal("a", 0, 2.5, shape=d.n_option - 1)
    b = pm.Normal("b", 0, 2.5, shape=(d.n_option - 1, d.K))
    scores = pt.concatenate([np.zeros((d.N, 1)), a + d.X @ b.T], axis=1)
    pm.Categorical("y", logit_p=scores, observed=d.option_id)


def conc_nonlinear(d):
    sd_plateau, sd_rate = _each(pm.HalfNormal, "sd_plateau sd_rate", 1)
    plateau = pm.LogNormal("plateau", pm.Normal("mu_plateau", np.log(10), 1), sd_plateau, shape=d.n_patient)
    rate = pm.LogNormal("rate", pm.Normal("mu_rate", np.log(0.3), 1), sd_rate, shape=d.n_patient)
    mu = plateau[d.patient_id] * (1 - pt.exp(-rate[d.patient_id] * d.hours))
    pm.Normal("y", mu, pm.Exponential("sigma", 0.5), observed=d.y)


def diamonds(d):
    sizes = {"b": 7, "b_cut": 4, "b_color": 6, "b_clarity": 7}
    slopes = pt.concatenate([pm.Normal(name, 0, 1, shape=size) for name, size in sizes.items()])
    mu = pm.StudentT("intercept", nu=3.0, mu=8.0, sigma=10.0) + d.X @ slopes
    pm.Normal("y", mu, pm.HalfStudentT("sigma", nu=3.0, sigma=10.0), observed=d.y)


def earnings_log(d):
    b = pt.stack(_each(pm.Flat, "b_height b_male b_height_male"))
    pm.Normal("y", pm.Flat("intercept") + d.X @ b, pm.HalfFlat("sigma"), observed=d.y)


def eight_schools(d):
    theta = _non_centred("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), d.N)
    pm.Normal("y", theta, d.se, observed=d.y)


def election88(d):
    def effect(name, *shape):
        sd = pm.Uniform(f"s_{name}", 0, 100, initval=1.0)
        return (
            pm.Normal("a_state", 0, sd, shape=shape)
            if name == "state"
            else _non_centred(f"a_{name}", 0, sd, *shape)
        )

    b = pt.stack(_each(pm.Normal, "b_black b_female b_black_female b_prev", 0, 100))
    place = effect("state", d.n_state) + effect("region", d.n_region)[d.region_id]
    cohort = effect("age", d.n_age)[:, None] + effect("edu", d.n_edu) + effect("age_edu", d.n_age, d.n_edu)
    groups = place[d.state_id] + cohort.ravel()[d.age_id * d.n_edu + d.edu_id]
    pm.Bernoulli("y", logit_p=pm.Normal("intercept", 0, 100) + d.X @ b + groups, observed=d.y)


def epilepsy(d):
    b = pt.stack(_each(pm.Normal, "b_after b_treated b_age", 0, 1))
    u_patient = pm.Normal("u_patient", 0, pm.HalfNormal("sd_patient", 1), shape=d.n_patient)
    u_period = pm.Normal("u_period", 0, pm.HalfNormal("sd_period", 0.5), shape=d.n_period)
    log_rate = pm.Normal("intercept", 1, 2) + d.X @ b + u_patient[d.patient_id] + u_period[d.period_id]
    pm.NegativeBinomial("y", mu=pt.exp(log_rate + d.log_weeks), alpha=pm.Gamma("alpha", 2, 0.1), observed=d.y)


def _ordered_normal(name, sd, size):
    ordered = pm.distributions.transforms.ordered
    return pm.Normal(name, 0, sd, shape=size, transform=ordered, initval=np.linspace(-1, 1, size))


def gauss_mix(d):
    w, sigma = pm.Dirichlet("w", np.array([5.0, 5.0])), pm.HalfNormal("sigma", 2, shape=2)
    pm.NormalMixture("y", w, _ordered_normal("mu", 2, 2), sigma, observed=d.y)


def _kernel():
    return pm.HalfNormal("amplitude", 2) ** 2 * pm.gp.cov.ExpQuad(1, pm.Gamma("lengthscale", 25, 4))


def gp_poisson(d):
    f = pm.gp.Latent(cov_func=_kernel()).prior("f", d.x[:, None], jitter=1e-10)
    pm.Poisson("y", pt.exp(f), observed=d.y)


def gp_regr(d):
    noise = pt.sqrt(pm.HalfNormal("noise_var", 1))
    pm.gp.Marginal(cov_func=_kernel()).marginal_likelihood("y", d.x[:, None], d.y, noise, jitter=0)


def impute(d):
    mean = pm.Normal("a_brain", -5, 3) + pm.Normal("b_allometry", 0.75, 0.5) * d.body
    sigma_brain, sigma_rem = _each(pm.Exponential, "sigma_brain sigma_rem", 1)
    weighed = np.delete(np.arange(d.N), d.empty_id)
    pm.Normal("brain", mean[weighed], sigma_brain, observed=d.brain[weighed])
    filled = pt.as_tensor(d.brain)[d.empty_id].set(pm.Normal("imputed", mean[d.empty_id], sigma_brain))
    b_brain, b_body = _each(pm.Normal, "b_brain b_body", 0, 1)
    mu = pm.Normal("a_rem", 0, 3) + b_brain * filled[d.slept_id] + b_body * d.body[d.slept_id]
    pm.Normal("rem", mu, sigma_rem, observed=d.rem)


def irt_2pl(d):
    s_ability, s_slope, s_difficulty = _each(pm.HalfCauchy, "s_ability s_discrimination s_difficulty", 2)
    ability = pm.Normal("ability", 0, s_ability, shape=d.n_person)
    slope = pm.LogNormal("discrimination", 0, s_slope, shape=d.n_item)
    difficulty = pm.Normal("difficulty", pm.Normal("mu_difficulty", 0, 5), s_difficulty, shape=d.n_item)
    pm.Bernoulli("y", logit_p=slope[d.item_id] * (ability[d.person_id] - difficulty[d.item_id]), observed=d.y)


def kidiq_interaction(d):
    b = pt.stack(_each(pm.Flat, "b_hs b_iq b_hs_iq"))
    pm.Normal("y", pm.Flat("intercept") + d.X @ b, pm.HalfCauchy("sigma", 2.5), observed=d.y)


def mesquite_log(d):
    pm.Normal("y", pm.Flat("intercept") + d.X @ pm.Flat("b", shape=d.K), pm.HalfFlat("sigma"), observed=d.y)


nes2000 = mesquite_log


def ordinal(d):
    b = pt.stack(_each(pm.Normal, "b_warm b_contact", 0, 2.5))
    u = pm.Normal("u", 0, pm.HalfNormal("sd_judge", 2), shape=d.n_judge)
    cuts = _ordered_normal("cuts", 5, d.n_rating - 1)
    pm.OrderedLogistic("y", d.X @ b + u[d.judge_id], cuts, compute_p=False, observed=d.rating_id)


def poly(d):
    pm.Normal("y", d.X @ pm.Normal("weight", 0, 10, shape=d.K), 0.2, observed=d.y)


def radon_slopes(d):
    a = _non_centred("a", pm.Normal("mu_a", 0, 10), pm.HalfNormal("sigma_a", 1), d.n_county)
    b = _non_centred("b", pm.Normal("mu_b", 0, 10), pm.HalfNormal("sigma_b", 1), d.n_county)
    pm.Normal("y", a[d.county_id] + b[d.county_id] * d.x, pm.HalfNormal("sigma", 1), observed=d.y)


def salary_nested(d):
    def nested(name, top, between, within):
        spread = pm.HalfNormal(f"sd_{name}_industry", between)
        industry = pm.Normal(f"{name}_industry", top, spread, shape=d.n_industry)
        return pm.Normal(name, industry[d.industry_id], pm.HalfNormal(f"sd_{name}_company", within))

    a, b = nested("a", pm.Normal("a_all", 400, 200), 200, 100), nested("b", pm.Normal("b_all", 0, 30), 15, 10)
    sigma = pm.HalfNormal("sigma", 100, shape=d.n_industry)[d.industry_id[d.company_id]]
    pm.Normal("y", a[d.company_id] + b[d.company_id] * d.x, sigma, observed=d.y)


def shogi(d):
    skill = pm.Normal("skill", 0, pm.HalfNormal("sd_skill", 1), shape=d.n_player)
    pm.Bernoulli("y", logit_p=skill[d.winner_id] - skill[d.loser_id], observed=np.ones(d.N, int))


def sleepstudy(d):
    spread = pm.HalfNormal.dist(np.array([50.0, 15.0]))
    chol, R, tau = pm.LKJCholeskyCov("packed", n=2, eta=2, sd_dist=spread, store_in_trace=False)
    pm.Deterministic("R", R)
    pm.Deterministic("tau", tau)
    b = pm.MvNormal("b", pm.Normal("beta", [250, 0], [100, 25]), chol=chol, shape=(d.n_subject, 2))
    mu = b[:, 0][d.subject_id] + b[:, 1][d.subject_id] * d.x
    pm.Normal("y", mu, pm.HalfStudentT("sigma", nu=3.0, sigma=50.0), observed=d.y)


def survival(d):
    b, shape = pt.stack(_each(pm.Normal, "b_age b_female b_ecog", 0, 1)), pm.Gamma("shape", 2, 1)
    scale = pt.exp(pm.Normal("intercept", 6, 2) + d.X @ b)
    pm.Weibull("y", shape, scale[d.dead_id], observed=d.y[d.dead_id])
    pm.Potential("alive", -((d.y[d.alive_id] / scale[d.alive_id]) ** shape))


def trend(d):
    level = pm.GaussianRandomWalk(
        "level", sigma=pm.HalfNormal("sd_level", 1), init_dist=pm.Flat.dist(), shape=d.n_day
    )
    pm.Normal("y", level[d.day_id], pm.HalfNormal("sd_noise", 1), observed=d.y)


def zip_visits(d):
    never = pm.Logistic("a_never", 0, 1) + d.X @ pm.Normal("b_never", 0, 2, shape=d.K)
    log_rate = pm.Normal("a_rate", 1, 2) + d.X @ pm.Normal("b_rate", 0, 1, shape=d.K)
    pm.ZeroInflatedPoisson("y", pt.sigmoid(-never), pt.exp(log_rate), observed=d.y)


def _recurrence(inputs, factor, before=0.0):
    """x[t] = inputs[t] + factor * x[t - 1]."""
    start = pt.constant(before, dtype="float64")
    return pytensor.scan(lambda new, last, a: new + a * last, inputs, start, factor, return_updates=False)


def adverts(d):
    carry, half = pm.Beta("carry", 2, 2), pm.LogNormal("half", np.log(10), 0.5)
    stock = _recurrence((1 - carry) * d.tv, carry, d.tv.mean())
    trend = pm.Normal("base", 0, 10) + pm.HalfNormal("most", 30) * stock / (stock + half)
    lagged = pt.concatenate([[0.0], (d.y - trend)[:-1]])
    pm.Normal("y", trend + pm.Uniform("rho", -1, 1) * lagged, pm.HalfNormal("sigma", 2), observed=d.y)


def arma(d):
    mu, (phi, theta) = pm.Normal("mu", 0, 10), _each(pm.Normal, "phi theta", 0, 2)
    error = _recurrence(d.y - mu - phi * pt.concatenate([[mu], d.y[:-1]]), -theta)
    pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), error))


def garch(d):
    mu, alpha = pm.Flat("mu"), pm.Beta("alpha", 1, 2)
    shocks = pt.concatenate([[0.25], pm.HalfFlat("omega") + alpha * (d.y[:-1] - mu) ** 2])
    pm.Normal("y", mu, pt.sqrt(_recurrence(shocks, pm.Uniform("beta", 0, 1 - alpha))), observed=d.y)


def coal(d):
    early, late = _each(pm.Exponential, "early late", 0.5)
    before, years = np.cumsum(d.y[:-1]), np.arange(1, d.N)
    terms = before * pt.log(early) + (d.y.sum() - before) * pt.log(late) - years * (early - late)
    pm.Potential("y", pt.logsumexp(terms) - d.N * late)


def hmm(d):
    """The scaled forward algorithm, written out for two states."""

    def ahead(low, high, chance, stay, enter):
        return enter + (stay - enter) * chance * low / (chance * low + (1 - chance) * high)

    P, means = pm.Dirichlet("P", np.ones((2, 2))), np.array([3.0, 10.0])
    mu = pm.Normal("mu", means, 1, transform=pm.distributions.transforms.ordered, initval=means)
    low, high = (pt.exp(-0.5 * (d.y - mu[state]) ** 2) for state in (0, 1))
    even = pt.constant(0.5, dtype="float64")
    later = pytensor.scan(ahead, [low[:-1], high[:-1]], even, [P[0, 0], P[1, 0]], return_updates=False)
    chance = pt.concatenate([[even], later])
    pm.Potential("y", pt.log(chance * low + (1 - chance) * high))


def kinship(d):
    z = pm.Normal("z", shape=d.n_animal)
    merit = pm.Deterministic("merit", pm.HalfNormal("sd_genes", 3) * (np.linalg.cholesky(d.A) @ z))
    mu = pm.Normal("level", 40, 10) + pm.Normal("b_male", 0, 5) * d.X[:, 0] + merit[d.animal_id]
    pm.Normal("y", mu, pm.HalfNormal("sigma", 3), observed=d.y)


def lynx_hare(d):
    """Runge-Kutta steps in a scan, on the log scale, since nutpie cannot compile `pm.ode`."""
    per_year = 2  # a cycle takes ten years

    def step(hare, lynx, alpha, beta, gamma, delta):
        def change(hare, lynx):
            return (alpha - beta * pt.exp(lynx)) / per_year, (delta * pt.exp(hare) - gamma) / per_year

        h1, l1 = change(hare, lynx)
        h2, l2 = change(hare + h1 / 2, lynx + l1 / 2)
        h3, l3 = change(hare + h2 / 2, lynx + l2 / 2)
        h4, l4 = change(hare + h3, lynx + l3)
        return hare + (h1 + 2 * h2 + 2 * h3 + h4) / 6, lynx + (l1 + 2 * l2 + 2 * l3 + l4) / 6

    priors = {"alpha": (1, 0.5), "beta": (0.05, 0.05), "gamma": (1, 0.5), "delta": (0.05, 0.05)}
    rates = [pm.TruncatedNormal(name, *moments, lower=0) for name, moments in priors.items()]
    starts = [pt.log(each) for each in _each(pm.LogNormal, "hare0 lynx0", np.log(10), 1)]
    paths = pytensor.scan(step, None, starts, rates, n_steps=per_year * (d.N - 1), return_updates=False)
    for name, start, path, pelts in zip(("hare", "lynx"), starts, paths, (d.hares, d.lynxes), strict=True):
        yearly = pt.concatenate([[start], path[per_year - 1 :: per_year]])
        pm.Normal(name, yearly, pm.LogNormal(f"s_{name}", -1, 1), observed=np.log(pelts))


def occupancy(d):
    eta = d.W @ pt.stack(_each(pm.Normal, "a a_edge", 0, 2))
    detection = d.X @ pt.stack(_each(pm.Normal, "b b_date b_hour", 0, 2))
    if_present = -pt.softplus(-eta) - d.visits @ pt.softplus(-d.sign * detection)
    pm.Potential("found", if_present[d.found_id])
    pm.Potential("empty", pt.logaddexp(if_present[d.empty_id], -pt.softplus(eta[d.empty_id])))


def phenobarbital(d):
    """In closed form: each measurement sums what is left of the doses before it."""
    sd_clearance, sd_volume, sigma = _each(pm.HalfNormal, "sd_clearance sd_volume sigma", 0.5)
    log_clearances = _non_centred(
        "log_clearances", pm.Normal("log_clearance", -5, 1), sd_clearance, d.n_infant
    )
    log_volumes = pm.Normal("log_volumes", pm.Normal("log_volume", 0, 1), sd_volume, shape=d.n_infant)
    clearance = pm.Deterministic("clearance", pt.exp(log_clearances))
    rate = clearance / pm.Deterministic("volume", pt.exp(log_volumes))
    measurement = np.repeat(np.arange(d.N), np.diff(d.first_pair_id))
    amount = pt.zeros(d.N)[measurement].inc(d.dose * pt.exp(-rate[d.pair_infant_id] * d.elapsed))
    pm.Normal("y", pt.log(amount) - log_volumes[d.infant_id], sigma, observed=np.log(d.y * d.weight))


def raters(d):
    prevalence = pm.Dirichlet("prevalence", np.full(d.K, 3.0))
    confusion = pm.Dirichlet("confusion", 1 + 7 * np.eye(d.K), shape=(d.n_rater, d.K, d.K))
    logs = pt.log(confusion).transpose(0, 2, 1).reshape((-1, d.K))
    pm.Potential("y", pt.logsumexp(d.counts @ logs + pt.log(prevalence), axis=1))


def recapture(d):
    """Cormack-Jolly-Seber in sufficient statistics: chi[k] is the chance of going unseen for k more years."""
    survival, detection = _each(pm.Beta, "survival detection", 1, 1)
    chi = [1.0]
    for _ in range(1, d.K):
        chi.append(1 - survival + survival * (1 - detection) * chi[-1])
    seen = d.sightings * pt.log(detection) + (d.survived - d.sightings) * pt.log1p(-detection)
    pm.Potential("y", d.survived * pt.log(survival) + seen + d.birds @ pt.log(pt.stack(chi)))


def _large_line(d):
    # Large constants would be compiled into the code.
    return pm.Normal("intercept", 0, 2) + pm.Data("X", d.X) @ pm.Normal("b", 0, 1, shape=d.K)


def _large_effect(name, group, ids, size):
    return pm.Normal(name, 0, pm.HalfNormal(f"sd_{group}", 1), shape=size)[pm.Data(f"{group}_id", ids)]


def large_linear(d):
    pm.Normal("y", _large_line(d), pm.HalfNormal("sigma", 2), observed=pm.Data("outcome", d.y))


def large_crossed(d):
    shop = _large_effect("u_shop", "shop", d.shop_id, d.n_shop)
    week = _large_effect("u_week", "week", d.week_id, d.n_week)
    pm.Bernoulli("y", logit_p=_large_line(d) + shop + week, observed=pm.Data("outcome", d.y))


def large_bernoulli(d):
    eta = _large_line(d) + _large_effect("u", "group", d.group_id, d.n_group)
    pm.Bernoulli("y", logit_p=eta, observed=pm.Data("outcome", d.y))


def large_poisson(d):
    eta = _large_line(d) + _large_effect("u", "group", d.group_id, d.n_group)
    # Constant counts let PyTensor fold their log factorials.
    pm.Poisson("y", pt.exp(eta), observed=d.y)
