import pytest

from specc.ir.traverse import walk
from tests.passes.models import notes, optimized


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("qr", 3),
        ("qr of matrices", 7),
        ("varying noise", 6),
        ("bernoulli", 12),
        ("guarded", 30),
        ("zeros", 12),
    ],
)
def test_the_work_no_longer_grows_with_the_rows(name, most):
    model = optimized(name, rows=600)
    assert max(dim.size for node in walk(model.expressions()) for dim in node.dims) <= most
    assert "600 rows became" in notes(model, "collapse")
