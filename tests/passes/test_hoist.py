from specc.ir.nodes import Dot
from specc.ir.traverse import walk
from tests.passes.models import notes, optimized


def test_hoist_names_the_predictor():
    assert notes(optimized("bernoulli"), "hoist").startswith("`eta`: 2 terms became one matrix product")
    assert notes(optimized("qr"), "hoist").startswith("The predictor of `y`: 2 terms")
    assert any(isinstance(node, Dot) for node in walk(optimized("sum of products").expressions()))
