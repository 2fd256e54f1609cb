import ast

import pytest

from specc import backends
from specc.backends import templating
from specc.backends.layout import WIDTH, wrap_lines
from specc.passes.pipeline import rewrite
from tests.passes.models import SPECS, model_of


def same_code(first, second):
    return ast.dump(ast.parse(first)) == ast.dump(ast.parse(second))


@pytest.mark.parametrize("backend", ["pymc", "pyro"])
@pytest.mark.parametrize("name", ["correlated", "intervals", "counts", "autoregression", "imputed"])
def test_wrapping_changes_only_the_layout(name, backend, monkeypatch):
    model = rewrite(model_of(SPECS[name]))
    wrapped = backends.get(backend).generate(model).source
    monkeypatch.setattr(templating, "wrap_lines", str)
    assert same_code(wrapped, backends.get(backend).generate(model).source)
    assert max(map(len, wrapped.splitlines())) <= WIDTH + 10


@pytest.mark.parametrize(
    "line",
    [
        "x = " + " + ".join(["term"] * 40),
        "x = f(" + ", ".join(['"a, (b + \\" c"'] * 12) + ")",
        "x = f((" + "n" * 120 + ",), y[" + "i" * 120 + ", 0])",
    ],
)
def test_a_long_line_is_broken_outside_its_strings(line):
    wrapped = wrap_lines(f'# A comment with """ in it.\n{line}')
    assert wrapped.count("\n") > 2
    assert same_code(wrapped, line)
