import pytest

from specc.errors import SpecError
from specc.spec import parse_spec


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 1_000_001, "1,000,000 characters"),
        ("a: " + "[" * 100_000, "32 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(50)), "32 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "aliases"),
        ("a: &a x\nb: [" + "*a," * 1001 + "]", "1,000 aliases"),
    ],
    ids=["size", "nesting", "nesting by alias", "growth by alias", "aliases"],
)
def test_limits(text, limit):
    with pytest.raises(SpecError, match=limit):
        parse_spec(text)
