"""Each spec in `bad/` is refused with the message in the file beside it."""

from pathlib import Path

import pytest

from specc.errors import DataError, SpeccError, SpecError
from specc.lower import Frozen, load
from specc.spec import parse_spec

BAD = Path(__file__).with_name("bad")


def read(name):
    return parse_spec((BAD / name).read_text(encoding="utf-8"), name)


@pytest.mark.parametrize("path", sorted(BAD.glob("*.yaml")), ids=lambda path: path.stem)
def test_message(path):
    with pytest.raises(SpeccError) as caught:
        load(read(path.name))
    assert f"{caught.value}\n" == path.with_suffix(".txt").read_text(encoding="utf-8")


def test_the_kind_of_error_tells_the_spec_from_the_data():
    with pytest.raises(DataError):
        load(read("count_negative.yaml"))
    with pytest.raises(SpecError):
        load(read("cycle.yaml"))


def test_unknown_table():
    with pytest.raises(SpecError, match=r"(?s)no table `peple`.*did you mean `people`"):
        load(read("label_not_in_dim.yaml"), {"peple": "people.csv"})


def test_damaged_frozen_values():
    with pytest.raises(DataError, match="damaged"):
        Frozen.from_json({"labels": {}, "values": {"a": "text"}, "left_out": {}})
