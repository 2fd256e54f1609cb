from specc.ir.model import Dist
from specc.ir.nodes import Param
from specc.ir.wrappers import families, predictors, uncensored

MU, LATE = Param("mu", ()), Param("late", ())
WRAPPED = Dist("Hurdle", parts=(Dist("Censored", {"right": LATE}, (Dist("Gamma", {"mu": MU}),)),))


def test_censoring_is_removed_at_any_depth():
    assert families(WRAPPED) == {"Hurdle", "Censored", "Gamma"}
    assert families(uncensored(WRAPPED)) == {"Hurdle", "Gamma"}


def test_predictors_leave_out_the_named_arguments():
    assert (predictors(WRAPPED, ()), predictors(WRAPPED, ["right"])) == ({MU, LATE}, {MU})
