from specc.spec import FormulaColumn, parse_spec
from tests.spec.every_key import FULL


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
