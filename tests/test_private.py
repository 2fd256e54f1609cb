"""The private parts of other libraries, as specc relies on them."""

import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from specc import private


def test_no_other_module_imports_a_private_name():
    pattern = re.compile(r"^ *(from|import) (?!__future__).*([ .]_[a-z]|\.experimental)", re.MULTILINE)
    paths = Path(private.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if pattern.search(path.read_text(encoding="utf-8"))] == ["private.py"]


def test_the_version_of_nutpie_is_one_that_has_been_checked():
    assert version("nutpie").startswith("0.16.")


def test_nutpie_itself_still_imports_afterwards():
    script = (
        "from specc.private import nutpie_extension as f; a = f(); import nutpie; assert nutpie._lib is a"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.pyro
def test_pyro_marks_its_deterministics():
    import pyro
    import torch

    def model():
        pyro.sample("a", pyro.distributions.Normal(0.0, 1.0), obs=torch.ones(()))
        pyro.deterministic("b", torch.ones(()))

    sites = pyro.poutine.trace(model).get_trace().nodes
    assert [private.is_pyro_deterministic(sites[name]) for name in "ab"] == [False, True]


@pytest.mark.pyro
def test_equal_sizes_are_apart_until_an_operation_joins_them():
    import torch

    mode = private.torch_fake_mode()
    one, other = (mode.from_tensor(torch.empty(3), static_shapes=False) for _ in range(2))
    symbols = {private.torch_symbol(each.shape[0]) for each in (one, other)}
    assert len(symbols) == 2 and private.torch_symbol(3) is None
    assert private.torch_shapes_agree(one.shape, one.shape)
    assert not private.torch_shapes_agree(one.shape, other.shape)
    assert private.torch_guards(mode) == []
    torch.add(one, other)
    (guard,) = private.torch_guards(mode)
    assert guard.is_Equality and set(guard.args) == symbols


@pytest.mark.pyro
def test_a_trace_holds_the_private_operators():
    import torch

    def function(matrix):
        factor, failure = torch.linalg.cholesky_ex(matrix.T.reshape(-1).view(3, 3))
        private.torch_factorisation_check()(failure, "cholesky", is_matrix=True)
        return factor

    graph = private.torch_tracer(function, {})(torch.eye(3)).graph
    operators = {getattr(node.target, "overloadpacket", None) for node in graph.nodes}
    assert {private.torch_unsafe_view(), private.torch_factorisation_check()} <= operators
