from pathlib import Path

import numpy as np
import pytest

from specc.errors import SpecError
from specc.spec import parse_spec, read_spec


def test_a_dict_reads_like_its_text():
    values = {"x": np.array([1.5, np.nan]), "g": ["null", None], "n": range(2), "b": [True, "a, b"]}
    data = {"t": {"values": values, "columns": {"X[k]": [1, "minimum(x, n)"]}}, "u": Path("u.csv")}
    spec = read_spec({"data": data, "priors": {"`a b`[k]": 'f(g == "#: x")'}})
    assert spec.tables["t"].values == {
        "x": ("1.5", ""),
        "g": ("null", ""),
        "n": ("0", "1"),
        "b": ("True", "a, b"),
    }
    assert (spec.priors[0].name, spec.priors[0].dist.args[0].right.value) == ("a b", "#: x")
    assert parse_spec(spec.source.text).priors[0].dist == spec.priors[0].dist


def test_a_dict_that_is_not_plain_data():
    circular = {}
    circular["data"] = circular
    with pytest.raises(SpecError, match="nested deeper"):
        read_spec(circular)
    with pytest.raises(SpecError, match="`object` cannot be part"):
        read_spec({"name": object()})
