import pytest

from tests.spec.helpers import refusal


def test_all_mistakes_are_reported_in_order():
    text = """\
priors:
  a: {dist: Normal(0, 1)}
  b:
    dist: Normal(0, 1
    centred: false
  a: Flat()
likelihood:
"""
    assert (
        str(refusal(text))
        == """\
error: YAML ends this entry at the comma, so it reads only `Normal(0`
  m.yaml:2:13
2 |   a: {dist: Normal(0, 1)}
  |             ^^^^^^^^
help: put the entry in quotes: {dist: 'Normal(0, 1)'}

error: this `(` is never closed
  m.yaml:4:17
4 |     dist: Normal(0, 1
  |                 ^
help: add `)`

error: `centred` is not a key of a prior
  m.yaml:5:5
5 |     centred: false
  |     ^^^^^^^
help: did you mean `centered`?

error: the key `a` is repeated
  m.yaml:6:3
6 |   a: Flat()
  |   ^
help: it is already on line 2: remove or rename one

error: `likelihood` is not a key of a spec
  m.yaml:7:1
7 | likelihood:
  | ^^^^^^^^^^
help: did you mean `likelihoods`?"""
    )


@pytest.mark.parametrize(
    ("text", "message", "help"),
    [
        ("", "the spec is empty", "`priors`"),
        ("- a", "expected sections such as `priors:`, but found a list", "`priors`"),
        ("name: !!python/name:os.getcwd", "YAML tags", "remove it"),
        ("name: a\n---\nname: b", "a second YAML document", "remove `---`"),
        ("name: *a", "no anchor `&a`", "quotes"),
        ("priors:\n\ta: x", "a tab in indentation", "spaces"),
        ("coords:\n  k: [a, b\nname: x", "not valid YAML", "close the bracket"),
        ('data:\n  t: "C:\\data"', "not valid YAML", "single quotes"),
        ("priors:\n  [a]: x", "cannot start with a bracket", "'[a]'"),
        ("priors:\n  a:", "expected an expression, but found nothing", "write an expression"),
        ("priors:\n  a: {init: 0}", "`a` has no `dist`", "add `dist: ...`"),
        ("priors:\n  a b: x", "`a b` is not a name", "'`a b`'"),
        ("priors:\n  a.b: x", "a dot in a name", "'`a.b`'"),
        ("priors:\n  a[1]: x", "`a[1]` is not a name", "`name[dim]`"),
        ("likelihoods:\n  log(y): x", "`log(y)` is not a name", "`columns`"),
        ("constants: {a: 1}\npriors:\n  a[k]: x", "`a` is defined twice", "line 1"),
        ("constants: {a: two}", "expected a number, but found `two`", "a number"),
        ("coords: {k: [a, b, a]}", "the label `a` is listed twice", "remove one"),
        ("inference: {out: here}", "a spec cannot set `out`", "`--out`"),
        ("inference: {chains: 2.5}", "a whole number from 1 up", "a whole number"),
        ("inference: {backend: pyr}", "expected `pymc` or `pyro`", "did you mean `pyro`?"),
        ("data: {t: {file: a, values: {x: [1]}}}", "both `file` and `values`", "remove one"),
        ("data: {t: {values: {x: [1], y: [1, 2]}}}", "`y` has 2 cells, but `x` has 1", "every row"),
        ("data: {t: {encoding: rot13}}", "expected a text encoding", "cp1252"),
        ("data: {t: {columns: {X: [a, b]}}}", "needs a dim", "`X[term]:`"),
        ("data: {t: {columns: {X: {a: 1}}}}", "`X` has no `map`", "`X[term]:`"),
        ("deterministics: {d: 1 < x <= 2}", "comparisons cannot be chained", "`1 < x and x <= 2`"),
        ("deterministics: {d: 1..3}", "a range can stand only under `coords`", "dim"),
        ("deterministics: {d: a & b}", "`&` has no meaning", "`and`"),
        ("deterministics: {d: a = b}", "`=` was not expected", "`==`"),
        ("deterministics: {d: a +}", "ends too early", "add a value"),
        ("deterministics: {d: g == “a”}", "`“` has no meaning", "straight quotes"),
        ("deterministics:\n  d: f(a=1, 2)", "without a name follows", "name it too"),
        ("deterministics:\n  d: f(a=1, a=2)", "`a` is given twice", "remove one"),
    ],
)
def test_wording(text, message, help):
    (problem,) = refusal(text).problems
    assert message in problem.message and help in problem.help
