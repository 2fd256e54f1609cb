import numpy as np
import pandas as pd
from scipy import special

from specc.analysis.effects import effects_on
from specc.analysis.grouped_checks import grouped_checks
from specc.analysis.predictive.roles import Roles
from specc.analysis.replicates import TABLES, replicates
from tests.analysis.predictions import fit_of, model_of

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.normal(size=120), "z": RNG.normal(1, size=120), "n": RNG.integers(3, 9, 120)})
ROWS = ROWS.assign(arm=["a", "a", "b"] * 40, g=np.arange(120) % 5, k=1)
B = RNG.normal(1, 0.2, TABLES)
SPEC = """
priors:
  b: Normal(0, 1)
  s: HalfNormal(1)
  c[arm]: Normal(0, 1)
  u[g]: Normal(0, s)
likelihoods:
"""


def fitted(likelihood, table=ROWS, u=3):
    values = {"b": B, "s": 1, "c": [0, 1], "u": u}
    return fit_of(model_of(f"{SPEC}  {likelihood}", d=table), values, TABLES).fitted


def test_an_effect_holds_the_other_columns_at_typical_values():
    fit = fitted("k: Binomial(n, logit=b * x + 0.1 * z + c[arm] + u[g])")
    found = {each.column: each for each in effects_on(fit, "k", 12, 0).found}
    assert list(found) == ["x", "z", "arm"]
    x, z, n = found["x"].x, ROWS["z"].mean(), round(ROWS["n"].mean())
    assert (x[0], x[-1]) == (ROWS["x"].min(), ROWS["x"].max())
    curve = n * special.expit(B[:, None, None] * x[:, None] + 0.1 * z + [0, 1]).mean(axis=2)
    np.testing.assert_allclose(found["x"].draws[..., 0], curve)
    means = n * special.expit(B[:, None] * ROWS["x"].mean() + 0.1 * z + [0, 1])
    np.testing.assert_allclose(found["arm"].draws[..., 0], means)
    assert list(effects_on(fit, "k", 2, 0).refused) == ["z"]


def test_of_many_predictors_the_strongest_are_shown_wherever_they_stand():
    columns = np.random.default_rng(0).normal(size=(60, 120))
    table = ROWS.assign(**{f"v{at}": column for at, column in enumerate(columns)})
    terms = " + ".join(f"{ {3: 1, 58: -2}.get(at, 0.01) } * v{at}" for at in range(60))
    effects = effects_on(fitted(f"x: Normal(b + {terms}, 1)", table), "x", 2, 0)
    assert [each.column for each in effects.found] == ["v3", "v58"] and len(effects.refused) == 58


def test_dates_give_a_curve_and_many_factors_are_held():
    days = pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d")
    table = ROWS.assign(day=days, p=np.arange(120) % 20, q=np.arange(120) % 12)
    text = SPEC.replace("likelihoods", "  v[p]: Normal(0, 1)\n  w[q]: Normal(0, 1)\nlikelihoods")
    model = model_of(f"{text}  x: Normal(c[arm] + v[p] + w[q] + days(day) / 1000, 1)", d=table)
    fit = fit_of(model, {"b": 0, "s": 1, "u": 0, "c": [0, 5], "v": 0, "w": 0}, 4).fitted
    effects = effects_on(fit, "x", 12, 0)
    day = next(each for each in effects.found if each.column == "day")
    assert effects.has_held_factors and not effects.refused and day.x.dtype.kind == "M"
    np.testing.assert_allclose(np.diff(day.draws[0, :, 0]), 0.001)


def test_a_check_by_group_finds_unequal_spreads_and_r_squared_is_that_of_brms():
    mu = B[:, None] * ROWS["x"].to_numpy() + (ROWS["arm"] == "b").to_numpy()
    y = mu.mean(axis=0) + RNG.normal(size=120) * np.where(ROWS["arm"] == "a", 0.2, 3)
    fit = fitted("y: Normal(b * x + c[arm] + u[g], 1.7)", ROWS.assign(y=y), u=0)
    (check,) = replicates(fit, fit.model.likelihoods[0], 0)
    np.testing.assert_allclose(check.r_squared(), mu.var(axis=1) / (mu.var(axis=1) + (y - mu).var(axis=1)))
    by_arm, by_g = grouped_checks(Roles(fit.lowered), check)
    np.testing.assert_allclose(by_arm.statistics["mean"][0], pd.Series(y).groupby(ROWS["arm"]).mean())
    assert (by_arm.column, by_arm.missed(), by_g.column, by_g.missed()) == ("arm", ["sd"], "g", [])
