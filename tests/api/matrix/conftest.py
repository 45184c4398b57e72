import pytest

from gbjit.api.matrix import transposing
from gbjit.kernels.jit import threads
from gbjit.kernels.pages import transpose


@pytest.fixture
def launches(monkeypatch):
    """The most threads that each kernel was called with, by name."""
    seen, kernel = {}, type(transpose.scatter_entries)
    call = kernel.__call__

    def recording(self, *args, n_threads=1):
        seen[self.__name__] = max(n_threads, seen.get(self.__name__, 1))
        call(self, *args, n_threads=n_threads)

    monkeypatch.setattr(kernel, "__call__", recording)
    return seen


@pytest.fixture
def granted(n_threads):
    """The threads that a call really gets: one, when bounds are checked."""
    return min(n_threads, threads.max_threads())


@pytest.fixture(params=["direct", "staged", "bucketed"])
def path(request, monkeypatch):
    """Sends small pages down each of the ways to transpose, with room for every thread."""
    monkeypatch.setattr(transposing, "WORKSPACE_SHARE", 100)
    if request.param == "staged":  # some segments fit a stage together, and some not at all
        for name, value in ("STAGE_ENTRIES", 50), ("MIN_STAGED_BUCKETS", 1), ("MIN_RUN", 1):
            monkeypatch.setattr(transposing, name, value)
    if request.param == "bucketed":
        monkeypatch.setattr(transposing, "MAX_DIRECT", 2)
        monkeypatch.setattr(transposing, "BUCKET_BITS", 2)
    return request.param
