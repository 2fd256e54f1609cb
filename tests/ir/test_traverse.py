from specc.ir.nodes import Number, Param, apply
from specc.ir.traverse import Rewriter, in_order, params_in, sharer, walk

A, B = Param("a", ()), Param("b", ())


def test_each_node_comes_once_after_its_children():
    shared = A * B
    root = shared + shared
    assert list(walk([root])) == [A, B, shared, root]
    assert list(walk([root], lambda node: node is not shared)) == [shared, root]


def test_a_rewrite_keeps_what_is_shared_or_untouched():
    shared, untouched = A * B, apply("exp", B)
    rewrite = Rewriter(swaps={A: Number(2.0)})
    left, right = rewrite(shared + untouched), rewrite(shared - 1)
    assert left.children[0] is right.children[0] and left.children[1] is untouched
    assert params_in(left, right) == {"b"}


def test_equal_parts_become_one_unless_they_hold_a_number_that_the_user_may_edit():
    share = sharer()
    assert share(A * 2) is share(A * 2)
    assert share(A * Number(2.0, written=True)) is not share(A * Number(2.0, written=True))


def test_needs_come_first_and_cycles_are_named():
    needs = {"a": "bc", "b": "c", "c": "", "d": "e", "e": "cd"}
    assert in_order("ad", needs.get) == (list("cbaed"), [list("ded")])
