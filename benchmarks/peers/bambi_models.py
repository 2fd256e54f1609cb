"""Bambi, with the specs' priors. It centres the predictors and non-centres the groups, as it does by default.

Each function gives the model, and a function from Bambi's draws to the spec's priors.
"""

import bambi as bmb
import numpy as np
import pandas as pd
from bambi import Prior

FLAT, ALL = Prior("Flat"), slice(None)


def _normal(mu, sigma):
    return Prior("Normal", mu=mu, sigma=sigma)


def _half_normal(sigma):
    return Prior("HalfNormal", sigma=sigma)


def _regression(d, intercept, slope, names, groups=(), family="gaussian", log_exposure=None, **priors):
    """`names` says which columns of X each of the spec's priors multiplies.

    `groups` holds, for each varying intercept, the spec's names of it and of its sd, each row's group,
    the number of groups, and the prior of the sd.
    """
    columns = [f"x{k}" for k in range(d.X.shape[1])]
    frame = pd.DataFrame(d.X, columns=columns).assign(y=d.y)
    terms = ["1" if intercept else "0", *columns]
    priors |= {"common": slope} | ({"Intercept": intercept} if intercept else {})
    for name, _, ids, size, spread in groups:
        frame[name] = pd.Categorical(ids, range(size), ordered=True)
        terms.append(f"(1|{name})")
        priors[f"1|{name}"] = _normal(0, spread)
    if log_exposure is not None:
        frame["log_exposure"] = log_exposure
        terms.append("offset(log_exposure)")
    # With this many rows a group, the centred form is the better one.
    options = {"auto_scale": False, "noncentered": len(frame) < 100_000}
    model = bmb.Model(f"y ~ {' + '.join(terms)}", frame, family, priors, **options)

    def in_spec_terms(draws):
        b = np.stack([draws[column] for column in columns], axis=-1)
        found = draws | {name: b[..., part] for name, part in names.items()}
        for name, sd_name, *_ in groups:
            found |= {name: draws[f"1|{name}"], sd_name: draws[f"1|{name}_sigma"]}
        return found | ({"intercept": draws["Intercept"] - b @ d.X.mean(axis=0)} if intercept else {})

    return model, in_spec_terms


def _columns(names):
    return {name: column for column, name in enumerate(names.split())}


def _then(program, more):
    model, in_spec_terms = program
    return model, lambda draws: (found := in_spec_terms(draws)) | more(found)


def ark(d):
    return _regression(d, _normal(0, 10), _normal(0, 10), {"phi": ALL}, sigma=Prior("HalfCauchy", beta=2.5))


def attendance(d):
    d.X = np.column_stack([d.A[d.person_id], d.score[d.person_id], d.weather])
    spread = Prior("HalfCauchy", beta=10)
    groups = [
        ("b_P", "s_P", d.person_id, d.n_person, spread),
        ("b_C", "s_C", d.course_id, d.n_course, spread),
    ]
    program = _regression(d, FLAT, FLAT, _columns("b2 b3 b4"), groups, "bernoulli")
    return _then(program, lambda found: {"b1": found["intercept"]})


def blr_correlated(d):
    return _regression(d, None, _normal(0, 10), {"b": ALL}, sigma=_half_normal(10))


def diamonds(d):
    names = {"b": slice(7), "b_cut": slice(7, 11), "b_color": slice(11, 17), "b_clarity": slice(17, 24)}
    intercept, sigma = (
        Prior("StudentT", nu=3.0, mu=8.0, sigma=10.0),
        Prior("HalfStudentT", nu=3.0, sigma=10.0),
    )
    return _regression(d, intercept, _normal(0, 1), names, sigma=sigma)


def earnings_log(d):
    return _regression(d, FLAT, FLAT, _columns("b_height b_male b_height_male"), sigma=Prior("HalfFlat"))


def election88(d):
    factors = {
        "age": (d.age_id, d.n_age),
        "edu": (d.edu_id, d.n_edu),
        "age_edu": (d.age_id * d.n_edu + d.edu_id, d.n_age * d.n_edu),
        "state": (d.state_id, d.n_state),
        "region": (d.region_id[d.state_id], d.n_region),
    }
    spread = Prior("Uniform", lower=0, upper=100, initval=1.0)
    groups = [(f"a_{name}", f"s_{name}", *factor, spread) for name, factor in factors.items()]
    names = _columns("b_black b_female b_black_female b_prev")
    return _regression(d, _normal(0, 100), _normal(0, 100), names, groups, "bernoulli")


def epilepsy(d):
    groups = [
        ("u_patient", "sd_patient", d.patient_id, d.n_patient, _half_normal(1)),
        ("u_period", "sd_period", d.period_id, d.n_period, _half_normal(0.5)),
    ]
    names, alpha = _columns("b_after b_treated b_age"), Prior("Gamma", alpha=2, beta=0.1)
    return _regression(
        d, _normal(1, 2), _normal(0, 1), names, groups, "negativebinomial", d.log_weeks, alpha=alpha
    )


def kidiq_interaction(d):
    return _regression(d, FLAT, FLAT, _columns("b_hs b_iq b_hs_iq"), sigma=Prior("HalfCauchy", beta=2.5))


def mesquite_log(d):
    return _regression(d, FLAT, FLAT, {"b": ALL}, sigma=Prior("HalfFlat"))


nes2000 = mesquite_log


def radon_slopes(d):
    priors = {"Intercept": _normal(0, 10), "x": _normal(0, 10), "sigma": _half_normal(1)}
    priors["group_specific"] = _normal(0, _half_normal(1))
    frame = pd.DataFrame({"y": d.y, "x": d.x, "county": d.county_id})

    def in_spec_terms(draws):
        mu_a, mu_b = draws["Intercept"] - draws["x"] * d.x.mean(), draws["x"]
        lines = {"a": mu_a[..., None] + draws["1|county"], "b": mu_b[..., None] + draws["x|county"]}
        spreads = {"sigma_a": draws["1|county_sigma"], "sigma_b": draws["x|county_sigma"]}
        return draws | lines | spreads | {"mu_a": mu_a, "mu_b": mu_b}

    return bmb.Model("y ~ x + (x|county)", frame, priors=priors, auto_scale=False), in_spec_terms


def _large(d, *arguments, **priors):
    return _regression(d, _normal(0, 2), _normal(0, 1), {"b": ALL}, *arguments, **priors)


def large_linear(d):
    return _large(d, sigma=_half_normal(2))


def large_crossed(d):
    shop = ("u_shop", "sd_shop", d.shop_id, d.n_shop, _half_normal(1))
    week = ("u_week", "sd_week", d.week_id, d.n_week, _half_normal(1))
    return _large(d, [shop, week], "bernoulli")


def large_bernoulli(d):
    return _large(d, [("u", "sd_group", d.group_id, d.n_group, _half_normal(1))], "bernoulli")


def large_poisson(d):
    return _large(d, [("u", "sd_group", d.group_id, d.n_group, _half_normal(1))], "poisson")
