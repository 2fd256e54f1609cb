import pytest

from tests.passes.models import notes, optimized


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        *((name, ["u"]) for name in ("by hand", "scalar effect", "log-normal effect", "covariance")),
        ("autoregressions", ["u"]),
        *((name, ["u"]) for name in ("walks", "autoregression", "zero sum", "areas", "areas by hand")),
        *((name, []) for name in ("centred", "non-centred")),
        ("gp", ["u_values"]),
        ("crossed", ["v", "u"]),
        ("effect on a scale", ["u"]),
        ("terms", ["v[level]", "v[slope]"]),
        ("correlated", ["v[level]", "v[slope]"]),
    ],
)
def test_effects_become_blocks(name, labels):
    assert [block.label for block in optimized(name).blocks if block.standard is not None] == labels


def test_the_spec_can_fix_the_centring():
    assert "u" in [prior.name for prior in optimized("centred").priors]
    assert "`u` is non-centred" in notes(optimized("non-centred"), "centre")
