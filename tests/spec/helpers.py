import pytest

from specc.errors import SpecError
from specc.spec import parse_spec


def refusal(text):
    with pytest.raises(SpecError) as caught:
        parse_spec(text, "m.yaml")
    return caught.value
