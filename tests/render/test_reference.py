from pathlib import Path

from specc import catalog
from specc.render.reference import reference

PAGE = Path(__file__).parents[2] / "docs" / "distributions.md"


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), (
        "run: python -m specc.render.reference docs/distributions.md"
    )


def test_it_shows_every_form_as_users_write_it():
    page = reference()
    for name, forms in catalog.distributions().items():
        assert page.count(f"\n- `{name}(") == len(forms)
    assert "`NegativeBinomial(log=, alpha=)`" in page
    assert "`Multinomial(p)`" in page
