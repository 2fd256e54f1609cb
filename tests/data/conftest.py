import pytest

from specc.data import delimited, read_table
from specc.spec import TableSpec


@pytest.fixture(params=["as a small file", "as a large file"])
def read(request, tmp_path, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr(delimited, "LARGE_FILE_BYTES", 0)

    def read(content, **keys):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(TableSpec(name="t", file="t.csv", **keys), tmp_path)

    return read
