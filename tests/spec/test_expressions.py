import operator
import random

import pytest

from specc.errors import SpecError
from specc.spec import parse_spec, read_spec
from specc.spec import syntax as s

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def parse(text):
    return read_spec({"deterministics": {"d": text}}).deterministics[0].value


def show(node):
    match node:
        case s.Binary(op, left, right):
            return f"({show(left)} {op} {show(right)})"
        case s.Unary(op, operand):
            return f"({op} {show(operand)})"
    return node.text


def value(node):
    return (
        node.value if isinstance(node, s.Number) else OPERATORS[node.op](value(node.left), value(node.right))
    )


def height(node):
    return 1 + max(map(height, node.children()), default=0)


def marked(span):
    return span.source.text.split("\n")[span.line - 1][span.column - 1 :][: span.length]


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("-x ** 2", "(- (x ** 2))"),
        ("2 ** -1", "(2 ** (- 1))"),
        ("a ^ b ^ c", "(a ** (b ** c))"),
        ("a - b - c", "((a - b) - c)"),
        ("a / b * c", "((a / b) * c)"),
        ("a + X @ b", "(a + (X @ b))"),
        ("(a + b) * +c", "((a + b) * c)"),
        ("not a < b + 1 and c or d", "(((not (a < (b + 1))) and c) or d)"),
        ("a>=1e-3", "(a >= 1e-3)"),
        ("notes + android * order", "(notes + (android * order))"),
        ("lambda * class + from", "((lambda * class) + from)"),
        ("σ * 出席 + हिंदी", "((σ * 出席) + हिंदी)"),
    ],
)
def test_precedence(text, grouped):
    assert show(parse(text)) == grouped


def test_calls_look_ups_and_names():
    call = parse("f(t.`a b`, b[:, 'slope'][007], [1, p], right=g == \"x\",)")
    name, index, items = call.args
    assert (call.function.name, name.table, name.name) == ("f", "t", "a b")
    assert isinstance(index.target.items[0], s.Colon) and index.target.items[1].value == "slope"
    assert (index.items[0].value, index.items[0].text) == (7, "007")
    assert [item.text for item in items.items] == ["1", "p"]
    assert [(k.name.name, k.value.text) for k in call.keywords] == [("right", 'g == "x"')]


def test_nodes_compare_by_structure():
    assert parse("a+(b ^ 2)") == parse("a + b ** 2.0") != parse("a + b ** 3")


@pytest.mark.parametrize(
    "scalar",
    [
        "(alpha + 出席) * f(gamma)",
        "(alpha +   出席)\n    * f(gamma)  # a comment",
        "'(alpha + 出席) * f(''😀'', gamma)'",
        '"(alpha +\\t出席) * \\\n    f(\\"\\u00e9\\", gamma)"',
        ">-  # alpha\n    (alpha + 出席)\n\n      * f(gamma)",
        "|\n    (alpha +\n    出席) * f(gamma)",
        "&anchor (alpha + 出席) * f(gamma)",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_spans_point_at_what_was_typed(scalar, newline):
    text = f"\ufeffname: é😀\ndeterministics:\n  d: {scalar}\n".replace("\n", newline)
    names = [n for n in parse_spec(text).deterministics[0].value.walk() if isinstance(n, s.Name)]
    assert [marked(name.span) for name in names] == ["alpha", "出席", "f", "gamma"]


def test_a_long_sum_is_shallow_and_keeps_its_value():
    rng = random.Random(1)
    terms = [rng.choice([-1, 1]) * rng.randint(1, 999) for _ in range(3000)]
    tree = parse("0 " + " ".join(f"{term:+d}" for term in terms))
    assert value(tree) == sum(terms)
    assert height(tree) < 30


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "x" + ")" * 5000,
        "-" * 5000 + "x",
        "x" + "**x" * 5000,
        "x" + "/x" * 5000,
        "x" + "[i]" * 5000,
    ],
    ids=["brackets", "signs", "powers", "quotients", "look-ups"],
)
def test_depth_is_limited(text):
    with pytest.raises(SpecError, match="limit of 100 levels"):
        parse(text)


def test_random_arithmetic_keeps_its_value():
    rng = random.Random(2)

    def build(depth):
        if depth == 0:
            number = rng.uniform(1, 9)
            return repr(number), number
        (a, x), (b, y), op = build(depth - 1), build(rng.randrange(depth)), rng.choice("+-*/")
        return f"({a}){op}({b})", OPERATORS[op](x, y)

    for text, expected in (build(4) for _ in range(50)):
        assert value(parse(text)) == expected


def test_fuzzed_expressions_parse_or_are_refused():
    rng = random.Random(3)
    pieces = [
        *"a1()[],:=+-*^<.`\"' \n%é²",
        "f(",
        "..",
        "not ",
        " and ",
        "==",
        "1e999",
        "'x'",
        "\x1c",
        "\u2028",
    ]
    parsed = 0
    for _ in range(1500):
        try:
            nodes = list(parse("".join(rng.choices(pieces, k=rng.randint(1, 6)))).walk())
        except SpecError as error:
            assert all(problem.help for problem in error.problems) and str(error)
        else:
            assert all(node.span.excerpt() for node in nodes)
            parsed += 1
    assert parsed > 30
