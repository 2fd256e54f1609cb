"""A formula's syntax tree, and its parts as a spec's expressions. `formulae` only parses: nothing is run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from formulae.expr import Assign, Binary, Call, Grouping, Literal, QuotedName, Unary, Variable
from formulae.parser import ParseError, Parser
from formulae.scanner import ScanError, Scanner

from specc.catalog.functions import FUNCTIONS
from specc.errors import SpecError, did_you_mean
from specc.scaffold.draft import spell_label, spell_name
from specc.spec.expressions import normal

Node = Any
PLACE = "the formula"
LONGEST = 10_000
_EXAMPLE = 'write it like "y ~ x + (1 | group)", with backticks around names that hold spaces or signs'

# What R writes and the library's scanner lacks or misreads.
_TOKENS = {
    "STAR_STAR": re.compile(r"\^"),
    "PIPE": re.compile(r"\|\|"),
    "NUMBER": re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"),
    "IDENTIFIER": re.compile(r"[._][\w.]*"),
    "STRING": re.compile(r"\"[^\"]*\"|'[^']*'"),
    "BQNAME": re.compile(r"`[^`]+`"),
}
_UNKNOWN_SIGNS = {
    "`": "close the name with another backtick",
    "%": "write `a / b` for `b %in% a`",
    "$": "name the column alone",
    "&": "multiply the conditions, as in `I((a > 0) * (b > 0))`",
}
_FUNCTIONS = {name: name for name, each in FUNCTIONS.items() if each.meaning and each.kind == "elementwise"}
_FUNCTIONS |= {name: name for name in ("mean", "sd", "min", "max", "center", "standardize")}
_FUNCTIONS |= {"scale": "standardize", "ifelse": "where", "pmin": "minimum", "pmax": "maximum"}
_FUNCTIONS |= {"qlogis": "logit", "plogis": "inv_logit", "I": "", "as.numeric": ""}
_BY_HAND = {
    **dict.fromkeys(["bs", "ns", "cr"], "write `s(x)` for a penalised spline"),
    **dict.fromkeys(
        ["gp", "hsgp", "te", "t2"], "write `s(x)`, and change its `Spline` to `HSGP` in the spec"
    ),
    **dict.fromkeys(["mi", "me"], "give the predictor a likelihood of its own: see `--example imputation`"),
    **dict.fromkeys(["ar", "ma", "arma", "lag"], "add it to the spec: see `--example series`"),
    **dict.fromkeys(["car", "sar"], "add it to the spec: see `--example areas`"),
    **dict.fromkeys(["mvbind", "c"], "make a spec for one outcome, and add the others' likelihoods to it"),
    **dict.fromkeys(["mo", "cs"], "use `factor(x)`, or write that term in the spec"),
    **dict.fromkeys(["mm", "gr"], "write `(1 | group)`, and change that term in the spec"),
    "Surv": "write `time | cens(1 - event) ~ ...`",
}


class _Scanner(Scanner):
    def scan_token(self) -> None:
        for kind, pattern in _TOKENS.items():
            if found := pattern.match(self.code, self.start):
                self.current = found.end()
                self.add_token(kind, found[0][1:-1] if kind == "STRING" else found[0])
                return
        if (sign := self.peek()) in _UNKNOWN_SIGNS:
            raise mistake(f"{sign} cannot stand here", _UNKNOWN_SIGNS[sign])
        super().scan_token()


def mistake(message: str, help: str) -> SpecError:
    return SpecError(message, PLACE, help)


def parse(formula: str) -> tuple[Node, Node]:
    """The two sides of the `~`."""
    if len(formula) > LONGEST:
        raise mistake(f"the formula is longer than {LONGEST:,} characters", "`y ~ .` takes all other columns")
    try:
        parser = Parser(_Scanner(normal(formula)).scan(add_intercept=False))
        tree = parser.parse()
    except (ScanError, ParseError, ValueError) as error:
        reason = str(error).replace("Don't know how to parse ''", "it ends too early")
        raise mistake(f"the formula cannot be read: {reason}", _EXAMPLE) from None
    if not parser.at_end():
        raise mistake(f"`{parser.peek().lexeme}` was not expected there", _EXAMPLE)
    if operator(tree) != "~":
        raise mistake("the formula has no `~` after its outcome", _EXAMPLE)
    return tree.left, tree.right


def operator(node: Node) -> str | None:
    return node.operator.lexeme if isinstance(node, Binary) else None


def bare(node: Node) -> Node:
    return bare(node.expression) if isinstance(node, Grouping) else node


def column(node: Node) -> str | None:
    """The column that a node names, if that is all it does."""
    if isinstance(node, QuotedName):
        return node.expression.lexeme[1:-1]
    return node.name.lexeme if isinstance(node, Variable) and node.level is None else None


def columns(node: Node) -> list[str]:
    """Every column that a node uses."""
    if isinstance(node, Variable | QuotedName):
        name = column(node) or node.name.lexeme
        return [] if name in ("TRUE", "FALSE", "pi") else [name]
    parts = [getattr(node, field, None) for field in ("left", "right", "expression")]
    return [name for part in (*parts, *getattr(node, "args", ())) if part for name in columns(part)]


def function(node: Node) -> str | None:
    return column(node.callee) if isinstance(node, Call) else None


def arguments(call: Node, *names: str, needed: int = 1) -> dict[str, Node]:
    """A call's arguments under `names`, of which the first `needed` must be given."""
    by_position = [each for each in call.args if not isinstance(each, Assign)]
    given = dict(zip(names, by_position, strict=False))
    given |= {each.name.name.lexeme: each.value for each in call.args if isinstance(each, Assign)}
    usage = f"write `{function(call)}({', '.join(names)})`, and anything more in the spec"
    if unknown := [name for name in given if name not in names]:
        raise mistake(f"the argument `{unknown[0]}` of `{function(call)}()` cannot be translated", usage)
    if len(given) < len(call.args) or not given.keys() >= set(names[:needed]):
        raise mistake(f"`{function(call)}()` has the wrong number of arguments", usage)
    return given


def literal(node: Node) -> str | None:
    """A number, a quoted label or a truth value, as text."""
    if isinstance(node, Literal):
        return str(node.value)
    return column(node) if column(node) in ("TRUE", "FALSE") else None


def whole(node: Node, what: str, allowed: range) -> int:
    if (literal(node) or "") not in map(str, allowed):
        help = f"give one from {allowed[0]} to {allowed[-1]}"
        raise mistake(f"{what} must be a whole number in range", help)
    return int(node.value)


def is_true(node: Node | None) -> bool:
    return (literal(node) or column(node)) in ("TRUE", "True", "T")


def expression(node: Node) -> str:
    """Arithmetic as a spec writes it. It adds no brackets, so the spec's own precedence holds."""
    if name := column(node):
        return spell_name(name)
    if isinstance(node, Literal):
        return spell_label(node.value) if node.lexeme else str(node.value)
    if isinstance(node, Grouping):
        return f"({expression(node.expression)})"
    if isinstance(node, Unary):
        return f"{node.operator.lexeme}{expression(node.right)}"
    if isinstance(node, Binary) and operator(node) not in (":", "|", "||", "~"):
        return f"{expression(node.left)} {operator(node)} {expression(node.right)}"
    if isinstance(node, Call):
        return _call(function(node) or "", node.args)
    found = operator(node) or ("=" if isinstance(node, Assign) else "[")
    raise mistake(f"`{found}` cannot stand here", "within a function, write plain arithmetic or comparisons")


def _call(written: str, args: Sequence[Node]) -> str:
    name = written.removeprefix("np.").removeprefix("numpy.")
    if name not in _FUNCTIONS:
        help = _BY_HAND.get(name) or did_you_mean(name, _FUNCTIONS) or "leave it out, and add it to the spec"
        raise mistake(f"`{written}()` cannot be translated here", help)
    if not args or any(isinstance(each, Assign) for each in args):
        raise mistake(f"`{written}()` takes just its operands", f"write `{written}(x)`")
    return f"{_FUNCTIONS[name]}({', '.join(map(expression, args))})"
