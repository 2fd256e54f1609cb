import numpy as np
import pytest
from scipy import stats

from specc.lower import Frozen, leave_out, lower, share_rows, with_outcomes
from tests.lower.helpers import logp, lowered

AUTOREGRESSION = """
    constants: {order: 1}
    coords: {k: 1..order}
    priors:
      phi[k]: Normal(0, 1)
    likelihoods:
      y: Normal(sum(phi * lag(y, k), k), 1)
"""


def test_the_members_of_a_sweep_share_their_rows_and_remember_it():
    first = lowered(AUTOREGRESSION, t={"y": [1, 2, 3, 4, 5]})
    members = share_rows([first, lower(first.spec.with_constants({"order": 3}), first.tables)])
    again = lower(first.spec, first.tables, Frozen.from_json(members[0].frozen.to_json()))
    assert [list(each.model.likelihoods[0].rows) for each in (*members, again)] == [[3, 4]] * 3
    assert list(leave_out(first, {"y": np.array([2])}).model.likelihoods[0].rows) == [1, 3, 4]


def test_simulated_outcomes_replace_their_entry_and_are_uncensored():
    fit = lowered(
        """
        data:
          t:
            where: y > 0
            columns:
              y: log(y)
              M[part]: [m, n]
        priors:
          p[g]: Dirichlet(1)
        likelihoods:
          y: Censored(Normal(0, 1), right=late)
          g: Categorical(p)
          M: Normal(0, 1)
        """,
        t={"y": [1, -1, 2], "late": [1, 0, 1], "g": list("aab"), "m": [0, 0, 0], "n": [0, 0, 0]},
    )
    fake = {"y": np.array([-3, 0.5]), "g": np.array([1, 1]), "M": np.array([[1, 2], [3, 4]])}
    result = lower(fit.spec, with_outcomes(fit, fake), fit.frozen)
    expected = stats.norm.logpdf([-3, 0.5, 1, 2, 3, 4]).sum() + 2 * np.log(0.7)
    assert logp(result, p=[0.3, 0.7]) == pytest.approx(expected)
