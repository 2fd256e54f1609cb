import numpy as np

from specc.evaluate.expressions import constant
from specc.ir import build
from specc.ir.dims import Dim
from specc.ir.model import Dist, Likelihood, Model, Prior
from specc.ir.nodes import Named, Param
from specc.ir.traverse import Rewriter

ROW = Dim.counted("row", 3)
A = Param("a", ())


def test_a_joint_likelihood_loses_the_rows_and_columns_that_are_left_out():
    cov = build.data("cov", (ROW, ROW.twin), np.arange(9).reshape(3, 3))
    y = build.data("y", (ROW,), [1, np.nan, 3])
    seen = Likelihood("y", y, Dist("MvNormal", {"cov": cov}, over=ROW), rows=np.array([0, 2])).observed()
    assert constant(seen.value).tolist() == [1, 3]
    assert constant(seen.dist.args["cov"]).tolist() == [[0, 2], [6, 8]]
    assert seen.dist.args["cov"].dims == (seen.dist.over, seen.dist.over.twin)


def test_a_deterministic_keeps_its_name_when_a_rewrite_replaces_it():
    twice = Named(2 * A, "twice")
    model = Model("m", (Prior(A, Dist("Flat")),), (twice,)).map(Rewriter(swaps={twice: A}))
    assert model.variables()["twice"].operand is A


def test_a_fresh_name_is_no_variables():
    model = Model("m", (Prior(A, Dist("Flat")),), (Named(A, "a_"),))
    assert (model.fresh("a"), model.fresh("b")) == ("a__", "b")
