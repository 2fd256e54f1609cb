"""The methods of dataclasses are compiled once, and then read from a file."""

import dataclasses

import pytest

from specc.cli import bytecode
from specc.cli.bytecode import kept_bytecode


def point(default):
    return dataclasses.make_dataclass("Point", ["x", ("y", int, default)], frozen=True)


def test_a_later_process_compiles_nothing_and_gets_its_own_defaults(tmp_path, monkeypatch):
    store = tmp_path / "methods"
    with kept_bytecode(store):
        assert point(2)(1).y == 2
    monkeypatch.setattr(bytecode, "compile", None, raising=False)
    with kept_bytecode(store):
        made = point(3)
    assert repr(made(1)) == "Point(x=1, y=3)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        made(1).x = 2
    with pytest.raises(TypeError, match="not callable"), kept_bytecode(tmp_path / "empty"):
        point(3)
    assert "exec" not in vars(dataclasses)


@pytest.mark.parametrize("name", ["damaged", "no folder/methods"])
def test_a_file_that_cannot_be_used_changes_nothing(tmp_path, name):
    (tmp_path / "damaged").write_bytes(b"{\x01")
    with kept_bytecode(tmp_path / name):
        assert point(2)(1).y == 2
