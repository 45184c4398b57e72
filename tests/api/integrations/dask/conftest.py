import pytest

from tests.api.integrations.dask.clusters import SPLITS, started


@pytest.fixture(scope="package")
def client():
    """Three workers in this process, which have its compiled kernels."""
    with started(3, processes=False) as client:
        yield client


@pytest.fixture(params=SPLITS)
def split(request):
    return SPLITS[request.param]
