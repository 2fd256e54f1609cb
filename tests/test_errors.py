import pytest

from specc.errors import MOST_PROBLEMS, DataError, Problems, Skipped, Source, Span, SpecError

SOURCE = Source("m.yaml", "a: 1\n出席: two")


def fail(error):
    raise error


def test_carets_stand_under_wide_characters():
    assert Span(SOURCE, 2, 5, 3).excerpt() == ["2 | 出席: two", "  |       ^^^"]


def test_mistakes_are_raised_together_by_line_and_then_by_table():
    errors = [DataError("c", "t.csv"), SpecError("b", Span(SOURCE, 2, 1)), SpecError("a", Span(SOURCE, 1, 1))]
    problems = Problems()
    with pytest.raises(Skipped):
        problems.each(fail, errors)
    with pytest.raises(SpecError) as caught:
        problems.stop()
    assert [problem.message for problem in caught.value.problems] == ["a", "b", "c"]


def test_the_search_for_mistakes_has_an_end():
    problems = Problems()
    assert problems.attempt(fail, (DataError(str(number)) for number in range(10**9))) == []
    with pytest.raises(DataError) as caught:
        problems.stop()
    assert len(caught.value.problems) == MOST_PROBLEMS
