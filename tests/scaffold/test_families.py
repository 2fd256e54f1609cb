import pytest

import specc
from specc.scaffold.families import FAMILIES
from tests.scaffold.helpers import FRAME

Y = {"binary": "flag", "trials": "count | trials(n)", "ordered": "grade", "category": "a"}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_takes_every_kind_of_term(family):
    is_count = family.endswith(("poisson", "negbinomial"))
    outcome = Y.get(FAMILIES[family].outcome, "count" if is_count else "share")
    model = specc.init(FRAME, f"{outcome} ~ x * b + s(z) + (x | g) + (1 | inner)", family).load()
    assert {"b_x", "cor_g", "u_inner", "s_z"} <= set(model.lowered.order)
