from numpy.testing import assert_allclose

from specc.evaluate import density
from tests.evaluate.bounded_model import DRAWS, EXPECTED, MODEL, SHARE


def test_the_density_counts_priors_weighted_rows_and_factors():
    assert_allclose(density.log_density(MODEL, DRAWS), EXPECTED)


def test_chunks_do_not_change_it(monkeypatch):
    monkeypatch.setattr(density, "CHUNK", 8)
    assert len(list(density.chunks(DRAWS, [SHARE]))) == 3
    assert_allclose(density.log_density(MODEL, DRAWS), EXPECTED)
