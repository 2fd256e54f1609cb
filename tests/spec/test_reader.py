import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from specc.errors import SpecError
from specc.spec import FormulaColumn, json_schema, parse_spec, read_spec
from specc.spec import syntax as s

FULL = """\
description: >-
  Every key.
constants: {degree: 4, small: 1e-3}
data:
  short: a.csv
  supplied:
  inline:
    values: {id: [007, NO, on], x: [1e-3, null, ""]}
  long:
    file: b.xlsx
    dim: row
    key: Person ID
    where: year == 2000
    missing: drop
    sheet: 2024
    header: 3
    delimiter: tab
    encoding: cp1252
    decimal: ","
    na: [NA, -999]
    columns:
      won: 1
      W: {from: Weather, map: {NO: 0, 007: -0.2}}
      on: {map: {y: 1}}
      X[term]: [1, log(size), 'minimum(a, b)', dummies(arm)]
      Y[named]: {intercept: 1, old: age > 64}
      Z[all]: columns("x*")
      S[term]: standardize(X)
coords:
  course: CourseID
  country: [NO, 007, 1.10, on]
  power: 0..degree - 1
priors:
  R[term, term]: LKJ(2)
  y: &wide
    dist: Normal(0, 10)
    centered: false
    init: 0
  on: {<<: *wide, init: 1}
deterministics:
  v[k]: [p, 1 - p]
  mu: {value: y * 2, description: Twice y.}
likelihoods:
  long.y: {dist: 'Normal(mu, 1)', weights: w}
  '`a/b`': Poisson(mu)
inference: {draws: 1e3, target_accept: 0.9, backend: pyro, keep: mu, no_plots: true, sweep: {degree: [1, 2]}}
"""


def test_tables():
    tables = parse_spec(FULL).tables
    assert [(t.name, t.file, t.dim) for t in tables.values()] == [
        ("short", "a.csv", "short"),
        ("supplied", None, "supplied"),
        ("inline", None, "inline"),
        ("long", "b.xlsx", "row"),
    ]
    assert tables["inline"].values == {"id": ("007", "NO", "on"), "x": ("1e-3", "", "")}
    long = tables["long"]
    assert (long.key.name, long.where.text, long.missing) == ("Person ID", "year == 2000", "drop")
    assert (long.sheet, long.header, long.delimiter, long.decimal) == ("2024", 3, "\t", ",")
    assert long.na == ("NA", "-999") and long.spans["file"].line == 10


def test_column_forms():
    won, weather, on, listed, named, matched, scaled = parse_spec(FULL).tables["long"].columns
    assert isinstance(won, FormulaColumn) and won.value.value == 1
    assert (weather.source.name, on.source.name) == ("Weather", "on")
    assert [(label.value, value.text) for label, value in weather.pairs] == [("NO", "0"), ("007", "-0.2")]
    assert [term.label for term in listed.terms] == ["1", "log(size)", "minimum(a, b)", "dummies(arm)"]
    assert [(term.label, term.named) for term in named.terms] == [("intercept", True), ("old", True)]
    assert [term.value.function.name for term in matched.terms] == ["columns"]
    assert isinstance(scaled, FormulaColumn) and scaled.dim.name == "term"


def test_entries():
    spec = parse_spec(FULL, "specs/full.yaml")
    assert (spec.name, spec.description) == ("full", "Every key.")
    assert {name: c.value for name, c in spec.constants.items()} == {"degree": 4, "small": 0.001}
    assert [label.value for label in spec.coords["country"].value.items] == ["NO", "007", "1.10", "on"]
    assert spec.coords["power"].value.last.text == "degree - 1"
    assert [(p.name, [d.name for d in p.dims]) for p in spec.priors] == [
        ("R", ["term"] * 2),
        ("y", []),
        ("on", []),
    ]
    assert [(p.centered, p.init.value) for p in spec.priors[1:]] == [(False, 0), (False, 1)]
    assert isinstance(spec.deterministics[0].value, s.List)
    assert [(o.table, o.name) for o in spec.likelihoods] == [("long", "y"), (None, "a/b")]
    assert spec.inference.settings() == {
        "backend": "pyro", "draws": 1000, "target_accept": 0.9, "sweep": "degree=1,2",
        "keep": ("mu",), "no_plots": True,
    }  # fmt: skip


def test_a_spec_is_frozen_and_can_go_to_another_process():
    spec = parse_spec(FULL)
    with pytest.raises(ValidationError):
        spec.name = "other"
    assert pickle.loads(pickle.dumps(spec)).priors == spec.priors


def test_with_constants():
    spec = parse_spec(FULL)
    changed = spec.with_constants({"degree": "7", "small": np.float64(0.5)})
    assert [c.value for c in changed.constants.values()] == [7, 0.5]
    assert spec.constants["degree"].value == 4
    with pytest.raises(SpecError, match=r"(?s)did you mean `degree`.*finite number, not `nan`"):
        spec.with_constants({"degre": 1, "small": float("nan")})


def test_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "full.yaml"
    path.write_bytes(FULL.replace("\n", "\r\n").encode("utf-8-sig"))
    spec = read_spec(path)
    assert (spec.source.text, spec.folder) == (FULL, tmp_path)
    path.write_bytes(FULL.encode("utf-16"))
    with pytest.raises(SpecError, match="not UTF-8"):
        read_spec(path)
    with pytest.raises(SpecError, match="cannot read the spec"):
        read_spec(tmp_path / "absent.yaml")


def test_a_dict_reads_like_its_text():
    values = {"x": np.array([1.5, np.nan]), "g": ["null", None], "n": range(2), "b": [True, "a, b"]}
    data = {"t": {"values": values, "columns": {"X[k]": [1, "minimum(x, n)"]}}, "u": Path("u.csv")}
    spec = read_spec({"data": data, "priors": {"`a b`[k]": 'f(g == "#: x")'}})
    assert spec.tables["t"].values == {
        "x": ("1.5", ""),
        "g": ("null", ""),
        "n": ("0", "1"),
        "b": ("True", "a, b"),
    }
    assert (spec.priors[0].name, spec.priors[0].dist.args[0].right.value) == ("a b", "#: x")
    assert parse_spec(spec.source.text).priors[0].dist == spec.priors[0].dist


def test_a_dict_that_is_not_plain_data():
    circular = {}
    circular["data"] = circular
    with pytest.raises(SpecError, match="nested deeper"):
        read_spec(circular)
    with pytest.raises(SpecError, match="`object` cannot be part"):
        read_spec({"name": object()})


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 1_000_001, "1,000,000 characters"),
        ("a: " + "[" * 100_000, "32 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50)), "32 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "aliases"),
        ("a: &a x\nb: [" + "*a," * 1001 + "]", "1,000 aliases"),
    ],
    ids=["size", "nesting", "nesting by alias", "growth by alias", "aliases"],
)
def test_limits(text, limit):
    with pytest.raises(SpecError, match=limit):
        parse_spec(text)


def test_fuzzed_specs_are_read_or_refused():
    rng = random.Random(4)
    pieces = [*"[]{},:\"'`#&*!|>-?\t\n\\ %\x00\x85é", ": ", "\n  ", "---\n", "", "", "null", "<<: "]
    outcomes = set()
    for _ in range(500):
        text = FULL
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 8]) :]
        try:
            outcomes.add(type(parse_spec(text)).__name__)
        except SpecError as error:
            assert all(problem.help and problem.place for problem in error.problems)
            outcomes.add(str(error)[:6])
    assert outcomes == {"Spec", "error:"}


def test_json_schema_describes_what_users_write():
    schema = json.loads(json.dumps(json_schema()))
    sections = schema["properties"]
    assert list(sections) == [
        "name", "description", "constants", "data", "coords", "priors", "deterministics",
        "likelihoods", "inference",
    ]  # fmt: skip
    short, long = sections["priors"]["additionalProperties"]["anyOf"]
    assert short["type"] == "string" and long["required"] == ["dist"]
    assert set(long["properties"]) == {"dist", "centered", "init", "description"}
    table = sections["data"]["additionalProperties"]["anyOf"][1]["properties"]
    assert table["missing"]["enum"] == ["error", "drop"]
    assert sections["inference"]["properties"]["backend"]["enum"] == ["pymc", "pyro"]
    assert all(key["description"] for key in [*sections.values(), *table.values()])
