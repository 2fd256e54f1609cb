import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from specc.data import load_table, save_table
from specc.errors import DataError
from specc.lower import Frozen, leave_out, load, lower, share_rows, with_outcomes
from specc.spec import parse_spec
from tests.lower.helpers import argument, logp, lowered, value

NAN = np.nan
ARMS = {
    "arm": ["drug", "placebo", "other", "drug"],
    "x1": [1, 2, 3, 4],
    "x2": [0, 1, 0, 5],
    "y": [1, 2, 3, 5],
}
REGRESSION = """
    data:
      t:
        columns:
          X[term]: {}
    priors:
      b[term]: Normal(0, 1)
    likelihoods:
      y: Normal(X @ b, 1)
"""


def test_dummies_and_patterns_equal_columns_made_by_hand():
    short = lowered(REGRESSION.format("""[1, 'dummies(arm, base="placebo")', columns("x*")]"""), t=ARMS)
    long = lowered(REGRESSION.format('[1, arm == "drug", arm == "other", x1, x2]'), t=ARMS)
    assert list(short.model.priors[0].dims[0].labels) == ["1", "arm=drug", "arm=other", "x1", "x2"]
    assert logp(short, b=[1, 2, 3, 4, 5]) == pytest.approx(logp(long, b=[1, 2, 3, 4, 5]))


def test_per_equals_two_tables():
    model = """
        priors:
          top[industry]: Normal(0, 1)
          a[company]: Normal(top[{0}] + {1}, 1)
        likelihoods:
          y: Normal(a[company], 1)
    """
    staff = {"company": ["C10", "C2", "C10", "C1"], "y": [1, 2, 3, 4]}
    flat = staff | {"industry": ["B", "A", "B", "B"], "age": [5, 7, 5, 9]}
    firms = {"company": ["C1", "C2", "C10"], "industry": ["B", "A", "B"], "age": [9, 7, 5]}
    tables = "    data: {firms: {dim: company, key: company}, staff: staff.csv}"
    one = lowered(model.format("per(company, industry)", "per(company, age)"), t=flat)
    two = lowered(model.format("industry", "age") + tables, firms=firms, staff=staff)
    point = {"top": [1, -2], "a": [0.1, 0.2, 0.7]}
    assert logp(one, **point) == pytest.approx(logp(two, **point))


def test_where_and_drop_come_before_reductions_and_lag_comes_before_drop():
    result = lowered(
        """
        data:
          t: {where: keep == 1, missing: drop}
        priors: {a: Flat()}
        likelihoods:
          y: Normal(a + center(x) + 100 * lag(y), 1)
        """,
        t={"keep": [1, 0, 1, 1, 1], "x": [1, "junk", NAN, 3, 8], "y": [1, 2, 3, 4, 5]},
    )
    rows = result.rows["t"]
    assert (list(rows.kept), list(rows.dim.labels)) == ([0, 3, 4], [1, 4, 5])
    np.testing.assert_allclose(argument(result, "mu", a=0), [300 - 1, 400 + 4])
    assert "dropped 1 row of `t` for empty cells in `x`" in result.messages


def test_cells_that_are_not_used_are_not_checked():
    result = lowered(
        """
        data:
          sites: {dim: site, key: site}
          t: t.csv
        priors:
          u[g]: Flat()
        likelihoods:
          y: Normal(log(x) + height[site] + u[g], se)
        """,
        sites={"site": ["a", "b"], "height": [1, NAN], "junk": ["?", 1]},
        t={"site": list("aaba"), "x": [1, 0, NAN, 1], "g": ["p", "", "p", "p"], "se": [1, -1, 1, 2]}
        | {"y": [2, NAN, NAN, 0]},
    )
    assert logp(result, u=[0]) == pytest.approx(stats.norm.logpdf([2, 0], 1, [1, 2]).sum())


def test_a_derived_outcome_is_empty_where_its_source_is():
    spec = "data: {t: {columns: {big: y > 1}}}\npriors: {a: Flat()}\nlikelihoods:\n  big: Bernoulli(logit=a)"
    assert list(lowered(spec, t={"y": [0, NAN, 2]}).model.likelihoods[0].rows) == [0, 2]


IMPUTING = """
    data:
      t:
        key: name
        columns: {z: center(log(x))}
    priors: {a: Flat()}
    likelihoods:
      x: LogNormal(a * w, 1)
      y: Normal(z, 1)
"""
SPECIES = {"name": list("pqrs"), "w": [1, 2, 3, 4], "x": [1, NAN, 4, NAN], "y": [1, 2, NAN, NAN]}


def test_empty_cells_of_an_outcome_that_predicts_are_imputed():
    result = lowered(IMPUTING, t=SPECIES)
    assert result.order == ("a", "x")
    assert list(result.model.priors[1].dims[0].labels) == ["q", "s"]
    x = np.array([1, 3, 4, 5])
    expected = stats.lognorm.logpdf(x, 1, scale=np.exp(0.5 * np.arange(1, 5))).sum()
    expected += stats.norm.logpdf([1, 2], np.log(x[:2]) - np.log(2)).sum()
    assert logp(result, a=0.5, x=[3, 5]) == pytest.approx(expected)


def test_a_reduction_or_a_lag_imputes_nothing():
    spec = "priors:\n  a: Normal(mean(y), 1)\nlikelihoods:\n  y: Normal(a + lag(y), sd(y))"
    result = lowered(spec, t={"y": [1, 2, NAN, 4, 5]})
    assert result.order == ("a",)
    assert list(result.model.likelihoods[0].rows) == [1, 4]
    assert value(result.model.priors[0].dist.args["mu"]) == 3


def test_an_empty_predictor_under_lag_is_an_error():
    with pytest.raises(DataError, match=r"(?s)`x` has 1 empty cell.*row 2"):
        lowered(
            "priors: {a: Flat()}\nlikelihoods:\n  y: Normal(a * lag(x), 1)",
            t={"x": [1, NAN, 3], "y": [1, 2, 3]},
        )


def test_a_saved_run_rebuilds_the_model_from_frozen_values(tmp_path):
    fit = lowered(IMPUTING, t=SPECIES | {"unused": [1, 2, 3, 4]})
    save_table(fit.tables["t"], tmp_path / "t.parquet", fit.used["t"])
    tables = {"t": load_table(tmp_path / "t.parquet")}
    frozen = Frozen.from_json(json.loads(json.dumps(fit.frozen.to_json(), allow_nan=False)))
    assert tables["t"].names == ("name", "w", "x", "y")
    assert logp(lower(fit.spec, tables, frozen), a=1, x=[3, 5]) == logp(fit, a=1, x=[3, 5])
    moved = replace(frozen, values={name: values + 1 for name, values in frozen.values.items()})
    shift = argument(lower(fit.spec, tables, moved), "mu", 1, x=[3, 5]) - argument(fit, "mu", 1, x=[3, 5])
    np.testing.assert_allclose(shift, -1)


AUTOREGRESSION = """
    constants: {order: 1}
    coords: {k: 1..order}
    priors:
      phi[k]: Normal(0, 1)
    likelihoods:
      y: Normal(sum(phi * lag(y, k), k), 1)
"""


def test_the_members_of_a_sweep_share_their_rows_and_remember_it():
    first = lowered(AUTOREGRESSION, t={"y": [1, 2, 3, 4, 5]})
    members = share_rows([first, lower(first.spec.with_constants({"order": 3}), first.tables)])
    again = lower(first.spec, first.tables, Frozen.from_json(members[0].frozen.to_json()))
    assert [list(each.model.likelihoods[0].rows) for each in (*members, again)] == [[3, 4]] * 3
    assert list(leave_out(first, {"y": np.array([2])}).model.likelihoods[0].rows) == [1, 3, 4]


def test_simulated_outcomes_replace_their_entry_and_are_uncensored():
    fit = lowered(
        """
        data:
          t:
            where: y > 0
            columns:
              y: log(y)
              M[part]: [m, n]
        priors:
          p[g]: Dirichlet(1)
        likelihoods:
          y: Censored(Normal(0, 1), right=late)
          g: Categorical(p)
          M: Normal(0, 1)
        """,
        t={"y": [1, -1, 2], "late": [1, 0, 1], "g": list("aab"), "m": [0, 0, 0], "n": [0, 0, 0]},
    )
    fake = {"y": np.array([-3, 0.5]), "g": np.array([1, 1]), "M": np.array([[1, 2], [3, 4]])}
    result = lower(fit.spec, with_outcomes(fit, fake), fit.frozen)
    expected = stats.norm.logpdf([-3, 0.5, 1, 2, 3, 4]).sum() + 2 * np.log(0.7)
    assert logp(result, p=[0.3, 0.7]) == pytest.approx(expected)


def test_each_column_of_a_matrix_is_centred_on_its_own_observed_cells():
    result = lowered(
        """
        data:
          t:
            columns:
              X[k]: [x, w]
        priors:
          b[k]: Flat()
        likelihoods:
          x: Normal(0, 1)
          y: Normal(center(X) @ b, 1)
        """,
        t={"x": [1, NAN, 3], "w": [0, 30, 0], "y": [0, 0, 0]},
    )
    np.testing.assert_allclose(argument(result, "mu", 1, b=[1, 1], x=[7]), [-11, 25, -9])


def test_the_example_in_the_reference_lowers():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    result = load(parse_spec(page.split("```yaml\n")[1].split("```")[0]))
    assert result.order == ("intercept", "b", "spread", "u", "sigma", "mu")


@pytest.mark.parametrize("empty", ["", "NA"])
def test_drop_removes_a_row_whose_label_is_listed_under_na(empty):
    table = f"{{na: [NA], missing: drop, values: {{g: [a, b, '{empty}'], x: [1, 3, 50], y: [1, 2, 3]}}}}"
    model = "priors:\n  u[g]: Normal(0, 1)\nlikelihoods:\n  y: Normal(u[g] + center(x), 1)"
    result = load(parse_spec(f"data: {{t: {table}}}\n{model}"))
    assert result.messages == ("dropped 1 row of `t` for empty cells in `g`",)
    assert argument(result, "mu", u=[0, 0]).tolist() == [-1, 1]
