import pytest

from specc.passes import centre
from specc.passes.pipeline import rewrite
from tests.passes.models import model_of, optimized, spec


def test_a_wide_effect_comes_last_and_has_no_basis(monkeypatch):
    monkeypatch.setattr("specc.passes.latent.groups.LEAST_GROUPS", 1_000)  # or it is integrated out
    narrow, coefficients, wide = optimized("wide").blocks
    assert wide.is_diagonal and "basis" not in wide.tunables
    assert wide.given == (narrow.name, coefficients.name)


@pytest.mark.parametrize(
    ("use", "is_diagonal"),
    [
        ("u[unit] + x * u[unit]", True),
        ("u[unit] - u[site]", False),
        ("sum(tanh(u) * sin(many * x), many)", False),
    ],
)
def test_a_long_effect_is_dense_only_where_a_row_reads_several_elements(use, is_diagonal, monkeypatch):
    monkeypatch.setattr(centre, "_MOST_DENSE", 300)
    text = spec("s: HalfNormal(1); u[many]: Normal(0, s)", f"hit: Bernoulli(logit={use})")
    assert [block.is_diagonal for block in rewrite(model_of(text)).blocks] == [is_diagonal]
