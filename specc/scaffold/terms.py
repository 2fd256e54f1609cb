"""The right side of a formula, expanded into terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, product

from formulae.expr import Assign, Call, Literal, Unary

from specc.scaffold import arithmetic, tree
from specc.scaffold.draft import spell_name
from specc.scaffold.tree import Node, formula_error

MOST_TERMS = 500
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
AS_FACTOR = ("C", "factor", "as.factor", "T", "relevel", "ordered", "as.ordered")


@dataclass(frozen=True)
class Atom:
    """One variable of a term. `column` is set if it is an untransformed column."""

    expression: str  # safe to multiply by
    columns: tuple[str, ...]
    column: str | None = None
    as_factor: bool = False
    base: str | None = None
    is_comparison: bool = False
    powers: tuple[Atom, ...] = ()  # of a raw `poly()`, which is one variable until the terms are expanded
    kind: str = ""  # `basis` for several columns, or `mo`, `me` or `mi`, whose arguments are `inner`
    inner: tuple[Atom, ...] = ()
    id: str | None = None  # monotonic terms with the same id have the same shape
    title: str | None = None
    as_ordered: bool = field(default=False, compare=False)

    @classmethod
    def named(cls, column: str) -> Atom:
        return cls(spell_name(column), (column,), column)

    @classmethod
    def of(cls, node: Node) -> Atom:
        """A column, or arithmetic on columns."""
        node = tree.bare(node)
        if tree.function(node) == "I":
            return cls.of(tree.arguments(node, "x")["x"])
        if (name := tree.column(node)) and tree.columns(node):
            return cls.named(name)
        text = arithmetic.expression(node)
        columns, sign = tuple(dict.fromkeys(tree.columns(node))), tree.operator(node)
        return cls(f"({text})" if sign else text, columns, is_comparison=sign in COMPARISONS)


Term = tuple[Atom, ...]  # the intercept has no atoms


@dataclass(frozen=True)
class Grouping:
    """The right of `|`: the columns `by`, with the options of `gr()`, or the `members` of `mm()`."""

    by: tuple[str, ...] = ()
    strata: str | None = None
    cov: str | None = None
    is_student: bool = False
    members: tuple[str, ...] = ()
    weights: tuple[Atom, ...] = ()
    is_scaled: bool = True

    @property
    def title(self) -> str:
        return ":".join(self.by or self.members)

    def columns(self) -> list[str]:
        weights = (name for atom in self.weights for name in atom.columns)
        return [*self.by, *self.members, *filter(None, [self.strata]), *weights]


@dataclass(frozen=True)
class Group:
    """`(terms | id | grouping)`."""

    terms: tuple[Term, ...]
    grouping: Grouping
    correlated: bool
    id: str | None = None


@dataclass(frozen=True)
class Signature:
    """Of a term that stands alone. If `has_variables`, it takes any number of them before its `names`."""

    names: tuple[str, ...]
    needed: int = 0
    has_variables: bool = False


_SMOOTH = Signature(("k", "by", "bs", "knots"), has_variables=True)
SPECIALS = {
    "s": _SMOOTH,
    "t2": _SMOOTH,
    "gp": Signature(("by", "k", "cov", "iso", "c"), has_variables=True),
    "hsgp": Signature(("m", "c", "by", "cov", "iso"), has_variables=True),
    "cs": Signature(("expr",), 1),
    "ar": Signature(("time", "gr", "p", "cov")),
    "ma": Signature(("time", "gr", "q", "cov")),
    "arma": Signature(("time", "gr", "p", "q", "cov")),
    "cosy": Signature(("time", "gr")),
    "unstr": Signature(("time", "gr"), 2),
    "car": Signature(("M", "gr", "type"), 1),
}
_HOLD_COLUMNS = ("by", "time", "gr")


@dataclass(frozen=True)
class Special:
    """One of `SPECIALS`, with its arguments."""

    name: str
    variables: tuple[Atom, ...]
    given: Mapping[str, Node]
    terms: tuple[Term, ...] = ()  # within `cs()`

    def atom(self, argument: str) -> list[Atom]:
        """The argument, if it is given."""
        node = self.given.get(argument)
        return [] if node is None or tree.column(node) == "NA" else [_plain_atom(node)]

    def atoms(self) -> list[Atom]:
        named = (atom for argument in _HOLD_COLUMNS for atom in self.atom(argument))
        return [*self.variables, *named, *(atom for term in self.terms for atom in term)]


@dataclass
class Predictors:
    terms: list[Term] = field(default_factory=lambda: [()])
    groups: list[Group] = field(default_factory=list)
    specials: list[Special] = field(default_factory=list)
    offsets: list[Atom] = field(default_factory=list)
    is_centred: bool = True

    def atoms(self) -> list[Atom]:
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        terms += [term for special in self.specials for term in special.terms]
        return list(dict.fromkeys(atom for term in terms for atom in term))

    def columns(self) -> list[str]:
        """Those that must have a value."""
        atoms = [*self.atoms(), *self.offsets, *(atom for each in self.specials for atom in each.atoms())]
        named = (name for atom in atoms if atom.kind != "mi" for name in atom.columns)
        return [*named, *(name for group in self.groups for name in group.grouping.columns())]


def read_predictors(node: Node, others: Sequence[Atom], has_intercept_column: bool = False) -> Predictors:
    """`others` are the columns that `.` stands for."""
    found = Predictors()
    for adds, part in summands(node):
        if tree.literal(part) in ("0", "1"):
            has_intercept = adds == (tree.literal(part) == "1")
            found.terms = [()] * has_intercept + [term for term in found.terms if term]
        elif not adds:
            removed = set(map(frozenset, _expand(part, others)))
            found.terms = [term for term in found.terms if frozenset(term) not in removed]
        elif tree.operator(part) in ("|", "||"):
            found.groups += _groups(part)
        elif tree.function(part) == "offset":
            found.offsets.append(Atom.of(tree.arguments(part, "x")["x"]))
        elif _is_random_intercept(part):
            found.groups += _groups(tree.joined(Literal(1), "|", part.args[0]))
        elif tree.function(part) in SPECIALS:
            found.specials += [] if (special := _special(part)) in found.specials else [special]
        else:
            found.terms = _distinct([*found.terms, *_expand(part, others)])
    if (own := (Atom.named("Intercept"),)) in found.terms and not has_intercept_column:
        if () in found.terms:
            raise formula_error("`Intercept` goes with `0 +`", "write `y ~ 0 + Intercept + x`")
        found.terms, found.is_centred = [() if term == own else term for term in found.terms], False
    powers = (product(*(atom.powers or [atom] for atom in term)) for term in found.terms)
    found.terms = ordered_terms(tuple(dict.fromkeys(term)) for each in powers for term in each)
    found.groups = list(dict.fromkeys(found.groups))
    return found


def _is_random_intercept(node: Node) -> bool:
    """Whether it is mgcv's `s(g, bs = "re")`."""
    if tree.function(node) != "s" or len(node.args) != 2 or isinstance(node.args[0], Assign):
        return False
    last = node.args[1]
    return isinstance(last, Assign) and (tree.column(last.name), tree.word(last.value)) == ("bs", "re")


def ordered_terms(terms: Iterable[Term]) -> list[Term]:
    return sorted(_distinct(terms), key=len)


def summands(node: Node, adds: bool = True) -> list[tuple[bool, Node]]:
    """The parts of a sum, each with whether it is added or subtracted."""
    node = tree.bare(node)
    if isinstance(node, Unary):
        return summands(node.right, adds == (node.operator.lexeme == "+"))
    if (sign := tree.operator(node)) in ("+", "-"):
        return summands(node.left, adds) + summands(node.right, adds == (sign == "+"))
    return [(adds, node)]


def _expand(node: Node, others: Sequence[Atom]) -> list[Term]:
    node = tree.bare(node)
    sign = tree.operator(node)
    if sign in ("^", "**"):
        return _power(node, _expand(node.left, others))
    if sign not in ("+", "-", ":", "*", "/"):
        atoms = others if tree.column(node) == "." else [_atom(node)]
        return _distinct((atom,) for atom in atoms)
    left, right = _expand(node.left, others), _expand(node.right, others)
    match sign:
        case "+":
            return _distinct(left + right)
        case "-":
            return [term for term in left if set(term) not in list(map(set, right))]
        case ":":
            return _crossed(left, right)
        case "*":
            return _distinct(left + right + _crossed(left, right))
    return _distinct(left + _crossed([sum(left, ())], right))


def _power(node: Node, terms: list[Term]) -> list[Term]:
    degree = tree.whole(node.right, "the power of a sum of terms", range(1, 11))
    if len(terms) == 1:  # R would drop the power without a word
        base = ":".join(atom.expression for atom in terms[0])
        raise formula_error(
            f"`{base}^{degree}` means just `{base}` in a formula", f"write `I({base}^{degree})`"
        )
    crossed = terms
    for _ in range(degree - 1):
        crossed = _distinct(crossed + _crossed(crossed, terms))
    return crossed


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct(tuple(dict.fromkeys(first + second)) for first in left for second in right)


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Atom], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MOST_TERMS:
            help = 'write the spec with a matrix, `columns("x*")`: see `--example sparse`'
            raise formula_error(f"the formula has more than {MOST_TERMS} terms", help)
    return list(found.values())


def _atom(node: Node) -> Atom:
    name = tree.function(node)
    if name in VARIABLES:
        return VARIABLES[name](node)
    if name in (*SPECIALS, "offset") or tree.operator(node) in ("|", "||"):
        found = f"{name}()" if name else tree.operator(node)
        help = f"write `{name}(x, by = g)`" if name in ("s", "t2", "gp") else "add it on its own, with `+`"
        raise formula_error(f"`{found}` cannot be crossed with other terms", help)
    return _plain_atom(node)


def _plain_atom(node: Node) -> Atom:
    atom = read_factor(node) if tree.function(node) in AS_FACTOR else Atom.of(node)
    if not atom.columns:
        help = "put arithmetic in `I()`, as in `I(x / 10)`"
        raise formula_error(f"`{atom.expression}` is not a term", help)
    return atom


def _polynomial(node: Node) -> Atom:
    given = tree.arguments(node, "x", "degree", "raw", needed=2)
    x, degree = _plain_atom(given["x"]), tree.whole(given["degree"], "the degree of `poly()`", range(1, 11))
    text = f"poly({unbracketed(x)}, {degree})"
    if not tree.is_true(given.get("raw")):
        return Atom(text, x.columns, kind="basis", title=f"poly({unbracketed(x)})")
    higher = (Atom(f"({x.expression} ^ {power})", x.columns) for power in range(2, degree + 1))
    return Atom(text, x.columns, powers=(x, *higher))


def _spline_basis(node: Node) -> Atom:
    name, bounds = tree.function(node), {"lower_bound": "lower", "upper_bound": "upper"}
    degree = ["degree"] * (name == "bs")
    given = tree.arguments(node, "x", "df", "knots", *degree, "intercept", "Boundary.knots", *bounds)
    x, options = _plain_atom(given.pop("x")), dict[str, str]()
    for key, value in given.items():
        if key == "intercept":
            options[key] = str(int(tree.is_true(value)))
        elif key == "knots":
            options[key] = f"[{', '.join(tree.numbers(value, '`knots`'))}]"
        elif key == "Boundary.knots":
            ends = tree.numbers(value, f"`{key}`", most=2)
            options |= {"lower": ends[0], "upper": ends[-1]}
        else:
            options[bounds.get(key, key)] = tree.numbers(value, f"`{key}`", most=1)[0]
    text = ", ".join([unbracketed(x), *(f"{key}={value}" for key, value in options.items())])
    return Atom(f"{name}({text})", x.columns, kind="basis", title=f"{name}({unbracketed(x)})")


def _latent(node: Node) -> Atom:
    name = str(tree.function(node))
    names = {"mo": ("x", "id"), "me": ("x", "sdx"), "mi": ("x",)}[name]
    given = tree.arguments(node, *names, needed=2 if name == "me" else 1)
    shape = tree.word(given.pop("id", None))
    inner = tuple(_plain_atom(each) if key == "x" else Atom.of(each) for key, each in given.items())
    if inner[0].column is None:
        raise formula_error(f"`{name}()` takes an untransformed column", "add that column to the table")
    columns = tuple(column for atom in inner for column in atom.columns)
    return Atom(f"{name}({inner[0].expression})", columns, kind=name, inner=inner, id=shape)


def read_factor(node: Node) -> Atom:
    given = tree.arguments(node, "x", "ref")
    inner = given["x"]
    name = read_factor(inner).column if tree.function(inner) in AS_FACTOR else tree.column(inner)
    base = given.get("ref")
    if tree.function(base) == "Treatment":
        base = tree.arguments(base, "reference", needed=0).get("reference")
    if not name or (base is not None and tree.literal(base) is None):
        help = 'write `C(column)`, or `C(column, ref="label")`'
        if not name:
            help = f"add a column of those values to the table, and write `{tree.function(node)}(column)`"
        raise formula_error(
            f"`{tree.function(node)}()` takes a column, and at most its reference label", help
        )
    as_ordered = str(tree.function(node)).endswith("ordered")
    return replace(Atom.named(name), as_factor=True, base=tree.literal(base), as_ordered=as_ordered)


# The calls that give one variable of a term, and so can be crossed with others.
VARIABLES: dict[str | None, Callable[[Node], Atom]] = {
    "poly": _polynomial,
    **dict.fromkeys(["bs", "ns"], _spline_basis),
    **dict.fromkeys(["mo", "me", "mi"], _latent),
}


def _special(node: Node) -> Special:
    name = str(tree.function(node))
    signature, variables = SPECIALS[name], list[Node]()
    if signature.has_variables:
        variables, node = _positional(node, 1)
    given = tree.arguments(node, *signature.names, needed=signature.needed)
    terms = _plain_terms(given["expr"], "`cs()`") if name == "cs" else []
    return Special(name, tuple(map(_plain_atom, variables)), given, tuple(filter(None, terms)))


def _positional(call: Node, needed: int) -> tuple[list[Node], Node]:
    """The arguments that have no name, and the call without them."""
    found = [each for each in call.args if not isinstance(each, Assign)]
    if len(found) < needed:
        name = tree.function(call)
        raise formula_error(f"`{name}()` has too few columns", f"write `{name}({'x, z'[: 3 * needed - 2]})`")
    return found, Call(call.callee, [each for each in call.args if isinstance(each, Assign)])


def _plain_terms(node: Node, place: str) -> list[Term]:
    inner = read_predictors(node, ())
    latent = [atom.expression for atom in inner.atoms() if atom.inner]
    if found := [*latent, *(f"{each.name}()" for each in inner.specials), *["offset()"] * len(inner.offsets)]:
        raise formula_error(f"`{found[0]}` cannot be translated in {place}", "use the column itself there")
    if inner.groups or not inner.terms:
        raise formula_error(f"{place} needs plain terms", "write `(1 | group)` or `(x | group)`")
    return inner.terms


def _groups(node: Node) -> list[Group]:
    left, key, correlated = node.left, None, tree.operator(node) == "|"
    if tree.operator(left) in ("|", "||"):
        if not correlated or tree.operator(left) == "||" or not (key := tree.word(left.right)):
            raise formula_error("an id stands between two single bars", "write `(x | id | group)`")
        left = left.left
    terms, right = tuple(_plain_terms(left, "the left of `|`")), tree.bare(node.right)
    if tree.function(right) not in ("gr", "mm"):
        groupings = [Grouping(by) for by in _grouping_columns(right)]
        return [
            Group(terms, each, correlated, key and f"{key}{'+' * at}") for at, each in enumerate(groupings)
        ]
    grouping, given = _gr(right) if tree.function(right) == "gr" else _mm(right)
    if (dist := tree.word(given.get("dist")) or "gaussian") not in ("gaussian", "student"):
        raise formula_error(f"effects cannot have the `dist` {dist}", 'give "gaussian" or "student"')
    if dist == "student" and grouping.cov:
        raise formula_error("`gr()` cannot be translated with both `cov` and `dist`", "leave one out")
    correlated &= "cor" not in given or tree.is_true(given["cor"])
    if (key := key or tree.word(given.get("id"))) and not correlated:
        raise formula_error("effects that share an id are correlated", "leave out the id")
    return [Group(terms, replace(grouping, is_student=dist == "student"), correlated, key)]


def _grouping_columns(node: Node) -> list[tuple[str, ...]]:
    terms = _expand(node, ())
    if others := [atom.expression for term in terms for atom in term if atom.column is None]:
        raise formula_error(f"`{others[0]}` cannot be a group", "name a column on the right of `|`")
    return [tuple(atom.columns[0] for atom in term) for term in terms]


def _one_column(node: Node, what: str) -> str:
    found = _grouping_columns(node)
    if len(found) > 1 or len(found[0]) > 1:
        raise formula_error(f"{what} must be one column", "add a column that names each group")
    return found[0][0]


def _gr(node: Node) -> tuple[Grouping, dict[str, Node]]:
    given = tree.arguments(node, "group", "by", "cor", "id", "cov", "dist")
    if "by" in given and "cov" in given:
        raise formula_error("`gr()` cannot be translated with both `by` and `cov`", "leave one out")
    strata = _one_column(given["by"], "`by` of `gr()`") if "by" in given else None
    if "cov" in given and not tree.word(given["cov"]):
        raise formula_error("`cov` of `gr()` names a table", "write `cov = A`, and pass `--data2 A=FILE`")
    return Grouping(
        (_one_column(given["group"], "the group of `gr()`"),), strata, tree.word(given.get("cov"))
    ), given


def _mm(node: Node) -> tuple[Grouping, dict[str, Node]]:
    members, named = _positional(node, 2)
    given = tree.arguments(named, "weights", "scale", "cor", "id", "dist", needed=0)
    weights = (
        tuple(map(Atom.of, given["weights"].args)) if tree.function(given.get("weights")) == "cbind" else ()
    )
    if "weights" in given and len(weights) != len(members):
        raise formula_error("`mm()` needs a weight for each member", "write `weights = cbind(w1, w2)`")
    columns = tuple(_one_column(each, "each member of `mm()`") for each in members)
    is_scaled = "scale" not in given or tree.is_true(given["scale"])
    return Grouping(members=columns, weights=weights, is_scaled=is_scaled), given


def unbracketed(atom: Atom) -> str:
    text = atom.expression
    depths = accumulate((c == "(") - (c == ")") for c in text[:-1])
    return text[1:-1] if text.startswith("(") and all(depths) else text
