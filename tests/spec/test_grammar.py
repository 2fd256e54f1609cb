import pytest

from specc.errors import SpecError
from specc.spec import grammar, parse_spec


def test_kept_tables_serve_alike_and_a_damaged_file_is_replaced(tmp_path, monkeypatch):
    def message():
        with pytest.raises(SpecError) as caught:
            parse_spec("deterministics:\n  d: a * exp(b + 1")
        return caught.value.problems[0].message

    monkeypatch.setattr(grammar, "cache_from_source", lambda _: str(tmp_path / "grammar.pyc"))
    monkeypatch.setattr(grammar, "_parser", grammar._parser.__wrapped__)
    assert message() == message() == "this `(` is never closed"
    kept = tmp_path / "grammar.lark"
    kept.write_bytes(cut := kept.read_bytes()[:500])
    assert message() == "this `(` is never closed"
    assert len(kept.read_bytes()) > len(cut)
