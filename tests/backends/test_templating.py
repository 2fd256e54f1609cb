"""Compiled templates are kept, and nothing depends on that."""

from specc.backends import templating


def test_templates_are_filled_whatever_the_state_of_the_cache(tmp_path, monkeypatch):
    def fill(folder):
        monkeypatch.setenv("SPECC_CACHE_DIR", str(folder))
        templating._environment.cache_clear()
        return templating.fill("load.py.j2")

    expected = fill(tmp_path)
    (entry,) = tmp_path.glob("templates/*/*")
    assert "def load_data" in expected and fill(tmp_path) == expected
    entry.write_bytes(b"damaged")
    assert fill(tmp_path) == expected
    assert fill(entry / "no folder can be made here") == expected
