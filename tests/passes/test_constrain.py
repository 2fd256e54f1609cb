from specc.ir.nodes import Cholesky
from specc.ir.traverse import walk
from tests.passes.models import optimized


def test_a_correlation_matrix_is_never_factorised_again():
    assert not any(isinstance(node, Cholesky) for node in walk(optimized("correlated").expressions()))
