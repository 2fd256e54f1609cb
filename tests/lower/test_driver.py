from pathlib import Path

from specc.lower import load
from specc.spec import parse_spec


def test_the_example_in_the_reference_lowers():
    page = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    result = load(parse_spec(page.split("```yaml\n")[1].split("```")[0]))
    assert result.order == ("intercept", "b", "spread", "u", "sigma", "mu")
