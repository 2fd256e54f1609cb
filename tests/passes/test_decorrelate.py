from tests.passes.models import notes, optimized


def test_decorrelate_speaks_in_the_users_names():
    assert notes(optimized("ordinal"), "decorrelate").startswith("`a`, `b` and `c`:")
    assert "`R_free`, `R_cholesky` and `R`" in notes(optimized("taken by a factor"), "decorrelate")
