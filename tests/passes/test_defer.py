from tests.passes.models import notes, optimized


def test_defer_drops_what_the_density_does_not_need():
    model = optimized("unused")
    assert "d" not in model.variables()
    assert "`d`, `e` and `f`" in notes(model, "defer")
