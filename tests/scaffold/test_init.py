import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from formulae import design_matrices
from scipy import stats
from scipy.special import expit

import specc
from specc import catalog
from specc.evaluate.expressions import constant
from specc.evaluate.space import FlatSpace
from specc.ir.nodes import Number
from specc.ir.traverse import Rewriter
from specc.scaffold.families import FAMILIES
from specc.spec import parse_spec

RNG, N = np.random.default_rng(0), 120
FRAME = pd.DataFrame(
    {
        "y": RNG.normal(50, 10, N),
        "x": RNG.normal(3, 2, N),
        "z": RNG.uniform(1, 2, N),
        "a": RNG.choice(["p", "q", "r"], N),
        "b": RNG.choice(["no", "yes"], N),
        "g": np.arange(N) % 6,
        "inner": np.arange(N) % 12,
        "count": RNG.poisson(3, N),
        "n": 20,
        "share": RNG.beta(2, 3, N),
        "flag": RNG.random(N) < 0.4,
        "grade": RNG.integers(1, 5, N),
    }
)


def sections(formula, family=None, frame=FRAME, **options):
    return yaml.load(specc.init(frame, formula, family, **options).text, yaml.BaseLoader)


def columns_of(formula):
    """The matrix that takes the priors to `mu`, found by setting one element at a time."""
    space = FlatSpace(specc.init(FRAME, formula).load().lowered.model)
    points = np.delete(np.eye(space.size), space.slices["sigma"], axis=0)
    return np.broadcast_to(space.variables(["mu"], points)["mu"].T, (N, len(points)))


@pytest.mark.parametrize(
    "terms",
    [
        *("1", "x + a", "x * a", "a * b", "a:b", "0 + a", "a + b - 1", "0 + a:b", "a / b", "a / x", "x:a"),
        *("a * b * x", "a:b + a:C(g)", "x * z - x", "(x + a + b) ** 2", "C(g) + np.log(z)", "0 + x"),
        *("scale(x) + I(x ** 2)", "poly(x, 3) * b", "{x / z} + center(z)", "x:z + x:a"),
    ],
)
def test_terms_span_what_the_formula_library_builds(terms):
    ours, theirs = columns_of(f"y ~ {terms}"), design_matrices(f"y ~ {terms}", FRAME).common.design_matrix
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.hstack([ours, theirs]))


def test_coefficients_mean_what_they_do_in_a_formula():
    model = specc.init(FRAME, 'y ~ x * C(b, ref="yes") + I(-z^2) + offset(2 * z)').load()
    space = FlatSpace(model.lowered.model)
    names = ["Intercept", "b_x", "b_b", "b_x_b", "b_z_2", "mu"]
    found = space.variables(names, RNG.normal(size=(1, space.size)))
    a, bx, bb, bxb, bz, mu = (found[name].squeeze() for name in names)
    x, z, no = FRAME.x, FRAME.z, FRAME.b == "no"
    np.testing.assert_allclose(mu, a + bx * x + bb * no + bxb * x * no - bz * z**2 + 2 * z)


Y = {"binary": "flag", "trials": "count | trials(n)", "ordered": "grade", "category": "a"}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_takes_every_kind_of_term(family):
    is_count = family.endswith(("poisson", "negbinomial"))
    outcome = Y.get(FAMILIES[family].outcome, "count" if is_count else "share")
    model = specc.init(FRAME, f"{outcome} ~ x * b + s(z) + (x | g) + (1 | inner)", family).load()
    assert {"b_x", "cor_g", "u_inner", "s_z"} <= set(model.lowered.order)


@pytest.mark.parametrize(
    ("formula", "family", "reference"),
    [
        ("y", "gaussian", lambda f: stats.norm(0.3, 1).logpdf(f.y)),
        ("y | se(z)", "gaussian", lambda f: stats.norm(0.3, f.z).logpdf(f.y)),
        ("log(y) | weights(z)", None, lambda f: f.z * stats.norm(0.3, 1).logpdf(np.log(f.y))),
        ("z | trunc(lb=1)", None, lambda f: stats.truncnorm(0.7, np.inf, 0.3).logpdf(f.z)),
        ("b", None, lambda f: stats.bernoulli(expit(0.3)).logpmf(f.b == "yes")),
        ("a[q]", None, lambda f: stats.bernoulli(expit(0.3)).logpmf(f.a == "q")),
        ("cbind(count, n)", None, lambda f: stats.binom(f["count"] + 20, expit(0.3)).logpmf(f["count"])),
        ("count", "negative_binomial", lambda f: stats.nbinom(1, expit(-0.3)).logpmf(f["count"])),
        ("z | cens(flag)", "exponential", lambda f: -f.z / np.exp(0.3) - 0.3 * ~f.flag),
        (
            "z | cens(0 - flag)",
            "gaussian",
            lambda f: np.where(f.flag, stats.norm(0.3).logcdf(f.z), stats.norm(0.3).logpdf(f.z)),
        ),
        (
            "z | cens(2 * flag, z + 1)",
            "gaussian",
            lambda f: np.log(
                np.where(
                    f.flag, stats.norm.cdf(f.z + 0.7) - stats.norm.cdf(f.z - 0.3), stats.norm.pdf(f.z - 0.3)
                )
            ),
        ),
    ],
)
def test_likelihoods_match_scipy(formula, family, reference):
    model = specc.init(FRAME, f"{formula} ~ 1", family).load().lowered.model
    point = {prior.param: Number(0.3 if prior.name == "Intercept" else 1.0) for prior in model.priors}
    (fixed,) = model.map(Rewriter(swaps=point)).likelihoods
    weights = 1 if fixed.weights is None else constant(fixed.weights)
    np.testing.assert_allclose(
        weights * constant(catalog.log_density(fixed.dist, fixed.value)), reference(FRAME)
    )


@pytest.mark.parametrize(
    ("outcome", "family"),
    [
        ("y", "gaussian"),
        ("flag", "bernoulli"),
        ("b", "bernoulli"),
        ("a", "categorical"),
        ("factor(grade)", "categorical"),
        ("p(count, n)", "binomial"),
    ],
)
def test_the_default_family_is_stated(outcome, family, capsys):
    assert specc.init(FRAME, f"{outcome} ~ x").text.startswith(f"# The family is {family}")
    assert f"the family is {family}" in capsys.readouterr().err


def test_two_intercepts_for_one_group_are_pointed_out(capsys):
    specc.init(FRAME, "y ~ (1 | g) + (x | g)")
    assert "`g` gets 2 intercepts" in capsys.readouterr().err


def test_groups():
    assert "cor_g[g_effect, g_effect]" in sections("y ~ (x | g)")["priors"]
    assert sections("y ~ (x || g)")["priors"]["u_g[g, g_effect]"] == "Normal(0, sd_g)"
    assert "u_g_x[g] * x" in sections("y ~ (0 + x | g)")["deterministics"]["mu"]
    assert sections("y ~ (1 | g/inner)")["deterministics"]["mu"] == "Intercept + u_g[g] + u_inner[inner]"
    assert sections("y ~ (1 | g/a)")["deterministics"]["mu"] == "Intercept + u_g[g] + u_g_a[g, a]"


def test_priors_follow_the_units():
    def scales(frame):
        priors = sections("y ~ x", frame=frame)["priors"]
        return np.array([float(priors[name].split()[-1][:-1]) for name in ("level", "b_x", "sigma")])

    sd = FRAME.y.std()
    np.testing.assert_allclose(scales(FRAME), [2.5 * sd, 2.5 * sd / FRAME.x.std(), sd], rtol=0.06)
    rescaled = FRAME.assign(y=FRAME.y * 1e8, x=FRAME.x * 1e-8)
    np.testing.assert_allclose(scales(rescaled) / scales(FRAME), [1e8, 1e16, 1e8])


def test_a_curve_far_from_zero_is_not_ruled_out():
    year = np.arange(1990, 2020)
    frame = pd.DataFrame({"year": year, "y": (year - 2005.0) ** 2})
    assert float(sections("y ~ year + I(year^2)", frame=frame)["priors"]["b_year"].split()[-1][:-1]) > 4010


def test_empty_cells_and_na(cli):
    Path("t.csv").write_text("y,x,arm\n1,1,a\n2,,b\n,3,a\n4,NA,b\n5,5,NA\n6,7,b\n8,2,a\n")
    done = cli("init", "t.csv", "-f", "y ~ x + arm", "-o", "m.yaml")
    assert "leaves out 3 of 7 rows" in done.err and "`NA` is read as missing" in done.err
    assert "3 observations" in cli("check", "m.yaml").out
    assert "arm=NA" not in cli("check", "m.yaml").out
    cli("init", "t.csv", "-f", "y ~ arm", "--table", "na=[]", "--table", "where=y != 8", "-o", "n.yaml")
    assert "arm=a" in cli("check", "n.yaml").out


def test_ordered_labels_are_listed():
    assert sections("a ~ x", "ordinal", levels=["r", "p", "q"])["coords"]["a"] == ["r", "p", "q"]
    assert sections("b ~ x", levels=["yes", "no"])["data"]["observations"]["columns"]["b"]["map"]["no"] == "1"


@pytest.mark.parametrize(
    "word", ["a: b", "x #y", "two\nlines", "[1], {2}", "it's", 'a "b"', "null", "*é", "- x"]
)
def test_odd_names_and_labels_stay_text(word):
    frame = pd.DataFrame({"y": FRAME.y, word: FRAME.x, "k": FRAME.b.replace("no", word), "a": FRAME.a})
    for formula, family in [
        (f"y ~ `{word}` * k * a + (k | a)", None),
        ("k ~ a", "categorical"),
        ("k ~ a", None),
    ]:
        starter = specc.init(frame, formula, family)
        assert set(yaml.safe_load(starter.text)) <= {
            "description",
            "data",
            "coords",
            "priors",
            "deterministics",
            "likelihoods",
        }
        assert starter.load().lowered.model.likelihoods[0].dims[0].size == N
    assert (
        parse_spec(specc.init(frame.rename(columns={word: "x", "y": word}), f"`{word}` ~ x").text)
        .likelihoods[0]
        .name
        == word
    )


def test_new_names_hide_no_column():
    frame = FRAME.rename(columns={"x": "mu", "z": "sigma", "a": "level", "g": "row", "y": "Intercept"})
    lowered = specc.init(frame, "Intercept ~ mu + sigma + level + (1 | row)").load().lowered
    assert not set(lowered.order) & set(frame.columns)


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ xx", None, "did you mean `x`"),
        ("y", None, "no `~`"),
        ("", None, "cannot be read"),
        ("y ~ x +", None, "ends too early"),
        ("y ~ x z", None, "`z` was not expected"),
        ("y ~ `x", None, "another backtick"),
        ("y ~ x^2", None, "I(x^2)"),
        ("y ~ open('f')", None, "`open()` cannot be translated"),
        ("y ~ bs(x, df=4)", None, "s(x)"),
        ("y ~ s(x, by=a)", None, "`by`"),
        ("y ~ (1 | p | g)", None, "cannot be translated"),
        ("y | rate(n) ~ x", None, "offset"),
        ("y | cens(a) ~ x", None, "holds p, q and r"),
        ("y ~ log(x)", None, "log"),
        ("y ~ y + x", None, "both the outcome"),
        ("y ~ 0", None, "no terms"),
        ("y ~ C(a, ref='s')", None, "no label `s`"),
        ("y ~ " + "(" * 2000, None, "too many"),
        ("y ~ x", "poison", "did you mean `poisson`"),
        ("y ~ x", "skew_normal", "change its likelihood to `SkewNormal`."),
        ("y ~ x", "zero_one_inflated_beta", "help: start from a family"),
        ("y ~ x", "poisson", "whole"),
        ("x ~ z", "gamma", "`x`"),
        ("count ~ x", "binomial", "trials(n)"),
        ("a ~ x", "bernoulli", "3 distinct values"),
        ("a ~ x", "cumulative", '--levels "p,q,r"'),
    ],
)
def test_mistakes_are_named(formula, family, words):
    with pytest.raises(specc.SpeccError) as caught:
        specc.init(FRAME, formula, family)
    assert words in str(caught.value) and "model.yaml" not in str(caught.value)


def test_an_infinite_cell_is_named():
    with pytest.raises(specc.DataError, match="`x` is inf"):
        specc.init(FRAME.assign(x=[np.inf, *FRAME.x[1:]]), "y ~ x")


def test_a_stray_word_does_not_turn_numbers_into_a_factor():
    with pytest.raises(specc.DataError, match="`oops` is not a number"):
        specc.init(FRAME.assign(x=["oops", *map(str, FRAME.x[1:])]), "y ~ x")


def test_the_path_is_relative_to_the_spec_and_nothing_is_replaced(cli):
    Path("raw").mkdir()
    FRAME.to_csv("raw/my table.csv", index=False)
    command = ("init", "raw/my table.csv", "--formula", "y ~ x")
    assert "file: raw/my table.csv" in json.loads(cli(*command, "--json").out)["spec"]
    assert cli(*command, "-o", "models/a/m.yaml").out == ""
    assert "file: ../../raw/my table.csv" in Path("models/a/m.yaml").read_text()
    assert cli("check", "models/a/m.yaml").status == 0
    assert cli(*command, "-o", "models/a/m.yaml").status == 2
    assert "is an input" in cli(*command, "-o", "raw/my table.csv", "--force").err


def test_an_example_never_replaces_edited_files(cli):
    assert cli("init", "--example", "attendance").status == 0
    assert cli("init", "--example", "attendance", "-o", "second.yaml").status == 0
    Path("data/people.csv").write_text("mine")
    assert cli("init", "--example", "attendance", "-o", "third.yaml").status == 2
    assert Path("data/people.csv").read_text() == "mine" and not Path("third.yaml").exists()
    assert "did you mean `attendance`" in cli("init", "--example", "attend").err


@pytest.mark.slow
def test_a_fit_agrees_with_least_squares():
    fit = specc.init(FRAME, "y ~ x * b").load().fit(seed=1, quiet=True)
    yes = FRAME.b == "yes"
    best = np.linalg.lstsq(np.column_stack([np.ones(N), FRAME.x, yes, FRAME.x * yes]), FRAME.y)[0]
    assert fit.diagnostics.ok
    for name, value in zip(["Intercept", "b_x", "b_b", "b_x_b"], best, strict=True):
        assert abs(fit.posterior[name].mean() - value) < 0.1 * fit.posterior[name].std()
