import json
from xml.etree import ElementTree

import numpy as np
import pytest

import specc
from specc.api.init import example_names
from specc.render.equations.printer import Printer
from specc.render.equations.styles import Latex, Style
from specc.resources import EXAMPLES
from specc.spec import read_spec


def parsed(text):
    return read_spec({"deterministics": {"v": text}}).deterministics[0].value


def printed(text, style):
    return Printer(style, lambda name: ())(parsed(text)).text


def random_expression(rng, depth):
    if not depth:
        return str(rng.choice(["a", "b", "2"]))
    a, b = (random_expression(rng, rng.integers(depth)) for _ in range(2))
    signs = ["+", "-", "*", "/", "**", "<", "==", "and", "or"]
    return str(rng.choice([f"-({a})", f"not ({a})", f"exp({a})", *(f"({a}) {s} ({b})" for s in signs)]))


def test_text_reads_back_as_the_same_tree():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text = random_expression(rng, 4)
        assert parsed(printed(text, Style())) == parsed(text), text


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("(a + b) / sigma", r"\frac{a + b}{{\sigma}}"),
        ("(a / b) ** (c + 1)", r"{\left(\frac{a}{b}\right)}^{c + 1}"),
        ("a - (b - c)", "a - (b - c)"),
        ("sum(a + b, k) * c", r"\left(\sum_{k} (a + b)\right) \cdot c"),
        ("sqrt(b_1) <= 2", r"\sqrt{\mathit{b\_1}} \leq 2"),
        (r"`50% {a} \b $`", r"\textit{50\% \{a\} \textbackslash{}b \$}"),
    ],
)
def test_latex(text, latex):
    assert printed(text, Latex()) == latex


def test_implied_dims_are_written_out():
    text = specc.load(EXAMPLES / "attendance.yaml").explain().text
    assert "x_P[person] = b2 * A[person] + b3 * Score[person] + b_P[person]" in text
    assert "b1 + x_P[PersonID[record]] + x_C[CourseID[record]] + x_J[record]" in text
    ordinal = specc.load(EXAMPLES / "ordinal.yaml").explain().text
    assert "OrderedLogistic(sum(X[stays, term] * b[term], term), cuts[cut])" in ordinal


@pytest.mark.parametrize("name", example_names())
def test_every_example_is_well_formed(name):
    explanation = specc.load(EXAMPLES / f"{name}.yaml").explain()
    page = ElementTree.fromstring(explanation.html)
    assert all(len(each) == 2 for tag in ("msub", "msup", "mfrac") for each in page.iter(tag))
    assert explanation.latex.count("{") == explanation.latex.count("}")
    assert all(step.why for step in explanation.passes)


def test_users_words_stay_words():
    name = r"<b>&x_\y"
    spec = {
        "description": "<i>",
        "data": {"t": {"values": {name: [1, 2], "y": [1, 2], "g": ["<u>", "b"]}}},
        "priors": {"a[g]": {"dist": "Normal(0, 1)", "description": "<i>100%"}},
        "likelihoods": {"y": f"Normal(a[g] * `{name}`, 1)"},
    }
    explanation = specc.load(spec).explain()
    page = ElementTree.fromstring(explanation._repr_html_())
    assert not {each.tag for each in page.iter()} & {"b", "i", "u"}
    assert name in "".join(page.itertext())
    assert r"100\%" in explanation.latex and r"\y" not in explanation.latex


def test_the_command_says_how_many_rows_were_left(cli):
    spec = EXAMPLES / "attendance.yaml"
    records = (EXAMPLES / "data" / "records.csv").read_text().splitlines()[1:]
    distinct = len({line.rpartition(",")[0] for line in records})
    assert f"2,400 rows became {distinct}" in cli("explain", spec).out
    assert cli("explain", spec, "--latex").out.startswith("\\begin{align*}")
    assert "collapse" in [step["name"] for step in json.loads(cli("explain", spec, "--json").out)["passes"]]


def test_explaining_imports_no_backend(cli_process):
    done = cli_process("explain", EXAMPLES / "slopes.yaml", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert done.status == 0 and "numpy" in imported
    assert not imported & {"pymc", "pytensor", "torch", "numba", "pandas"}
