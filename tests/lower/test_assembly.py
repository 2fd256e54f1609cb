from tests.lower.helpers import lowered
from tests.lower.samples import MIXED


def test_priors_follow_what_they_need_but_the_order_is_the_specs():
    result = lowered(
        """
        priors:
          b: Normal(m, 1)
          h[t]: Horseshoe(1)
          a: Normal(0, 1)
        deterministics: {m: 2 * a}
        likelihoods:
          y: Normal(b + h, 1)
        """,
        t=MIXED,
    )
    assert [prior.name for prior in result.model.priors] == ["a", "b", "h_local", "h_z"]
    assert result.order == ("b", "h", "h_local", "h_z", "a", "m")
    assert result.hidden == {"h_local", "h_z"}
    assert result.used == {"t": ("y",)}
