import os
import shutil

# More threads than a small machine has cores, so that blocks are uneven; they must not spin.
os.environ.setdefault("NUMBA_NUM_THREADS", "3")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")

import pytest
from hypothesis import HealthCheck, settings

from examples.flights import load_flights
from gbjit.api.backends import cpu
from gbjit.api.bins.storage import dense
from gbjit.kernels.jit import threads
from gbjit.kernels.jit.compiler import kernel

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Not in pyproject.toml, where it would import Numba before the variables above are set.
    config.addinivalue_line("filterwarnings", "error::numba.core.errors.NumbaWarning")


@pytest.fixture
def eager_threads(monkeypatch):
    """Make even the smallest call use every thread that it is given, and the tiles."""
    monkeypatch.setattr(threads, "GRAIN", 1)
    monkeypatch.setattr(cpu, "ROWS_PER_WORK", 1)
    monkeypatch.setattr(dense, "CACHED_BYTES", 0)


@pytest.fixture(params=[1, 3])
def n_threads(request, eager_threads):
    """Runs a test on the serial variants, and again on the parallel ones."""
    return request.param


@pytest.fixture
def pooled(monkeypatch, eager_threads):
    """The names of the kernels whose parallel variants have run."""
    names, variant = set(), kernel.variant

    def spy(self, kinds, parallel):
        def run(*args):
            if parallel:
                names.add(self.__name__)
            return variant(self, kinds, parallel)(*args)

        return run

    monkeypatch.setattr(kernel, "variant", spy)
    return names


@pytest.fixture(scope="session")
def flights():
    return load_flights()
