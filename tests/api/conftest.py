import pytest

from gbjit.api.common import memory


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    """A folder for a cache, in which even small tables are worked on in pieces."""
    monkeypatch.setattr(memory, "AT_ONCE", 300)
    return tmp_path.resolve() / "cache"
