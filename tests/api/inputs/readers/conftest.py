import pytest

from gbjit.api.inputs.readers import parquet, stream


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request, monkeypatch):
    """Runs a test again with blocks of a line or two."""
    if request.param == "many blocks":
        monkeypatch.setattr(stream, "BLOCK", 7)
        monkeypatch.setattr(stream, "HEAD", 7)
        monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
        monkeypatch.setattr(parquet, "MIN_BATCH_ROWS", 13)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
