"""What brms's special terms mean, against NumPy and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import specc
from tests.scaffold.helpers import FRAME, N, at_a_point, sections

F = FRAME.assign(id=np.arange(N) // 4, visit=np.resize(["v1", "v2", "v3", "v4"], N), h=(FRAME.g + 2) % 7)
F = F.assign(arm=np.where(F.g < 3, "low", "high"), t=np.arange(N) % 4)
DROPOUT = F.assign(y=F.y.mask((F.t >= 2) & (F.id % 3 == 0) | (F.t == 1) & (F.id % 5 == 0))).sample(
    110, random_state=0
)


def by_subject(frame, residuals, covariance):
    rows = frame.assign(residual=np.asarray(residuals)).dropna().groupby("id")
    return sum(
        stats.multivariate_normal(cov=covariance[np.ix_(own.t, own.t)]).logpdf(own.residual)
        for _, own in rows
    )


@pytest.mark.parametrize("frame", [DROPOUT, F.assign(y=F.y.mask(F.t > F.id % 4))])
def test_unstr_is_the_multivariate_normal_of_the_recorded_visits(frame):
    v, total = at_a_point("bf(y ~ x + unstr(visit, id), sigma ~ 0 + visit)", frame=frame)
    sd = np.exp(v.b_sigma_visit)
    residuals = frame.y - v.Intercept - v.b_x * frame.x
    assert total == pytest.approx(by_subject(frame, residuals, v.cortime * np.outer(sd, sd)))


def test_cosy_splits_the_residual_variance():
    spec = sections("y ~ cosy(visit, id)", frame=F)
    assert spec["priors"]["u_id[id]"] == "Normal(0, sigma * sqrt(cosy))"
    assert spec["likelihoods"]["y"] == "Normal(mu + u_id[id], sigma * sqrt(1 - cosy))"


@pytest.mark.parametrize("term", ["arma(t, id, p = 2)", "ar(time = t, gr = id, p = 2) + ma(t, id)"])
def test_arma_follows_the_recursion_of_brms(term):
    v, total = at_a_point(f"y ~ x + {term}", frame=DROPOUT)
    expected = 0
    for _, own in DROPOUT.dropna().sort_values("t").groupby("id"):
        errors = np.zeros(2)
        for y, x in zip(own.y, own.x, strict=True):
            mu = v.Intercept + v.b_x * x + v.ma * errors[0]
            expected += stats.norm(mu + v.ar @ errors, v.sigma).logpdf(y)
            errors = np.array([y - mu, errors[0]])
    assert total == pytest.approx(expected)


def test_a_series_steps_over_missing_rows():
    v, total = at_a_point("y ~ ar(t, id)", frame=DROPOUT)
    residuals = DROPOUT.dropna().sort_values("t").eval(f"y = y - {v.Intercept}").groupby("id").y
    assert total == pytest.approx(
        stats.norm(v.ar * residuals.shift(fill_value=0), v.sigma).logpdf(residuals.obj).sum()
    )


def test_a_monotonic_coefficient_is_the_average_step():
    v, _ = at_a_point("y ~ mo(grade) * a")
    main = 3 * np.append(0, v.simo_grade.cumsum())[F.grade - 1]
    own = 3 * np.insert(v.simo_grade_a.cumsum(axis=1), 0, 0, axis=1)[:, F.grade - 1]
    dummies = np.array([F.a == "q", F.a == "r"])
    np.testing.assert_allclose(
        v.mu, v.Intercept + v.b_mo_grade * main + v.b_a @ dummies + v.b_mo_grade_a @ (dummies * own)
    )


def test_measurement_error_has_the_joint_density_of_brms():
    v, total = at_a_point("y ~ me(x, z)")
    jacobian = np.log(F.z * np.sqrt(v.reliability_x))
    true = stats.norm(v.meanme_x, v.sdme_x).logpdf(v.x_true) + stats.norm(v.x_true, F.z).logpdf(F.x)
    outcome = stats.norm(v.Intercept + v.b_me_x * v.x_true, v.sigma).logpdf(F.y)
    assert total + stats.norm.logpdf(v.zme_x).sum() == pytest.approx(np.sum(true + outcome + jacobian))


def test_mi_keeps_the_rows_and_imputes():
    frame = F.assign(x=F.x.mask(F.index < 5))
    model = specc.init(frame, "bf(y ~ mi(x) * b) + bf(x | mi() ~ z) + set_rescor(FALSE)").load().lowered.model
    assert {prior.name: prior.dims for prior in model.priors}["x"][0].size == 5
    with pytest.raises(specc.SpecError, match=r"write `mi\(x\)`"):
        specc.init(frame, "bf(y ~ x) + bf(x ~ z) + set_rescor(FALSE)")


def test_outcomes_share_group_effects_and_residual_correlation():
    v, total = at_a_point("bf(mvbind(y, x) ~ z + (1 | p | g))")
    mu = np.column_stack([v.y_Intercept + v.b_y_z * F.z, v.x_Intercept + v.b_x_z * F.z]) + v.u_g[F.g]
    sd = [v.sigma_y, v.sigma_x]
    assert total == pytest.approx(
        stats.multivariate_normal(cov=v.rescor * np.outer(sd, sd)).logpdf(F[["y", "x"]] - mu).sum()
    )
    assert v.cor_g.shape == (2, 2)


@pytest.mark.parametrize(
    ("formula", "family"),
    [("bf(y ~ z) + (bf(count ~ z) + poisson())", None), (["y ~ z", "count ~ z"], "list(gaussian, poisson)")],
)
def test_outcomes_have_their_own_families(formula, family):
    v, total = at_a_point(formula, family)
    expected = stats.norm(v.mu_y, v.sigma_y).logpdf(F.y) + stats.poisson(np.exp(v.eta_count)).logpmf(
        F["count"]
    )
    assert total == pytest.approx(expected.sum())


def test_a_family_that_is_added_last_holds_for_all_outcomes():
    likelihoods = sections("bf(grade ~ z) + bf(count ~ z) + poisson()")["likelihoods"]
    assert all(each.startswith("Poisson") for each in likelihoods.values())


def test_a_nonlinear_formula_has_a_predictor_for_each_parameter():
    priors = {"top": "normal(50, 10)", "k": "LogNormal(0, 1)"}
    v, _ = at_a_point("bf(y ~ top * exp(-k * z), top ~ x + (1 | g), k ~ 1, nl = TRUE)", priors=priors)
    np.testing.assert_allclose(
        v.mu, (v.top_Intercept + v.b_top_x * F.x + v.u_top_g[F.g]) * np.exp(-v.k * F.z)
    )


def test_priors_are_set_by_name_or_class():
    given = {"b": "normal(0, 2)", "b_x": "Normal(1, 3)", "sd": "student_t(3, 0, 1)", "shape": "gamma(2, 1)"}
    priors = sections("count ~ x + z + (1 | g)", "negbinomial", priors=given | {"Intercept": "Normal(0, 7)"})[
        "priors"
    ]
    assert priors == {
        "level": "Normal(0, 7)",
        "b_x": "Normal(1, 3)",
        "b_z": "Normal(0, 2)",
        "sd_g": "Truncated(StudentT(3, 0, 1), lower=0)",
        "u_g[g]": "Normal(0, sd_g)",
        "alpha": "Gamma(2, 1)",
    }
    with pytest.raises(specc.SpecError, match="no prior `b_xx`"):
        specc.init(F, "y ~ x", priors={"b_xx": "Normal(0, 1)"})


def test_an_explicit_intercept_is_not_centred():
    assert list(sections("y ~ 0 + Intercept + a")["priors"]) == ["Intercept", "b_a[a_term]", "sigma"]


def test_members_share_their_effects():
    v, _ = at_a_point("y ~ (x | mm(g, h, weights = cbind(z, share)))", frame=F)
    own = (F.z.values[:, None] * v.u_member[F.g] + F.share.values[:, None] * v.u_member[F.h]).T / (
        F.z + F.share
    ).values
    np.testing.assert_allclose(v.mu, v.Intercept + own[0] + own[1] * F.x)


def test_groups_have_strata_and_known_covariances():
    v, _ = at_a_point("y ~ (x | gr(g, by = arm))", frame=F)
    assert v.sd_g.shape == (2, 2) and v.cor_g.shape == (2, 2, 2)
    labels = list(range(6, -1, -1))
    v, _ = at_a_point("y ~ (1 | gr(g, cov = A))", data2={"A": pd.DataFrame(np.eye(7) + 1, labels, labels)})
    np.testing.assert_allclose(v.mu, v.Intercept + v.u_g[6 - F.g])


def test_areas_come_from_pairs_or_a_matrix():
    ring = pd.DataFrame(np.roll(np.eye(6), 1, 0) + np.roll(np.eye(6), -1, 0))
    pairs = pd.DataFrame({"from": range(6), "to": np.roll(range(6), 1)})
    for table in (ring, pairs):
        priors = sections('count ~ car(W, gr = g, type = "bym2")', "poisson", data2={"W": table})["priors"]
        # Each area of a ring of n has the variance (n^2 - 1) / 12n.
        assert priors["car[g_area]"] == f"ICAR(one, other, sdcar * sqrt(rhocar / {35 / 72:.4f}))"


def test_bym2_scales_each_connected_part_and_no_island():
    pairs = pd.DataFrame({"from": [0, 1, 3, 5], "to": [1, 2, 4, None]})
    v, _ = at_a_point('count ~ car(W, gr = g, type = "bym2")', "poisson", data2={"W": pairs})
    chain = stats.gmean(np.diag(np.linalg.pinv([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])))
    np.testing.assert_allclose((v.car_unscaled / v.car) ** 2, [chain] * 3 + [0.25] * 2 + [1], rtol=1e-3)
    np.testing.assert_allclose(v.eta, v.Intercept + (v.car + v.u_g)[FRAME.g])
    for wrong in (pairs[:3], pairs.fillna(5)):
        with pytest.raises(specc.DataError, match="an island has one row with an empty neighbour"):
            sections('count ~ car(W, gr = g, type = "bym2")', "poisson", data2={"W": wrong})


@pytest.mark.parametrize(
    ("term", "written"),
    [
        ("a + s(x, by = a)", "Spline(x, sd_s_x_a)"),
        ("s(x, by = z, k = 6)", "Spline(x, sd_s_x_z, k=6)"),
        ('s(x, bs = "cc", knots = c(-6, 12))', "CyclicSpline(x, sd_s_x, lower=-6, upper=12)"),
        ("s(x, z)", "ThinPlate(x, z, sd_s_x_z)"),
        ("t2(x, z, by = b)", "Tensor(x, z, sd_s_x_z_b, sigma_x="),
        ("gp(x)", " GP(x, ExpQuad(sdgp_x, lscale_x))"),
        ("gp(x, by = b, cov = 'matern32')", "HSGP(x, Matern32("),
        ("gp(x, z, iso = FALSE, k = 8, c = 2)", "m=8, c=2)"),
        ("(poly(x, 2) | g)", "poly(x): poly(x, 2)"),
        ("splines::ns(x, knots = c(2, 4))", "ns(x, knots=[2, 4])"),
    ],
)
def test_smooths_are_written_as_their_priors(term, written):
    assert written in specc.init(F, f"y ~ {term}").text


def test_the_command_takes_several_formulas_and_priors(cli):
    F.to_csv("t.csv", index=False)
    pd.DataFrame(np.eye(6)).to_csv("a.csv", index_label="label")
    formulas = ("-f", "y ~ x + (1 | gr(g, cov = A))", "-f", "sigma ~ z")
    cli(
        "init", "t.csv", *formulas, "--prior", "b_sigma=Normal(0, 1)", "--data2", "A=a.csv", "-o", "in/m.yaml"
    )
    assert "b_sigma_z" in cli("check", "in/m.yaml").out
