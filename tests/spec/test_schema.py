import pickle

import numpy as np
import pytest
from pydantic import ValidationError

from specc.errors import SpecError
from specc.spec import parse_spec
from tests.spec.every_key import FULL


def test_a_spec_is_frozen_and_can_go_to_another_process():
    spec = parse_spec(FULL)
    with pytest.raises(ValidationError):
        spec.name = "other"
    assert pickle.loads(pickle.dumps(spec)).priors == spec.priors


def test_with_constants():
    spec = parse_spec(FULL)
    changed = spec.with_constants({"degree": "7", "small": np.float64(0.5)})
    assert [c.value for c in changed.constants.values()] == [7, 0.5]
    assert spec.constants["degree"].value == 4
    with pytest.raises(SpecError, match=r"(?s)did you mean `degree`.*finite number, not `nan`"):
        spec.with_constants({"degre": 1, "small": float("nan")})
