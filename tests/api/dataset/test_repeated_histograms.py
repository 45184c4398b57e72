"""A dataset reuses a call's buffers for the next, and no result may show it."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb

X = np.random.default_rng(0).normal(size=(3000, 7))


def calls(seed):
    """Neighbours differ in one or two things, and each comes twice, with other values."""
    rng = np.random.default_rng(seed)
    for dtype in np.float32, np.int8:
        for options in {}, {"count": True}, {"features": [1]}, {"features": [2]}:
            for size in 10, 5000:
                stats = rng.integers(-100, 100, (len(X), 2)).astype(dtype)
                yield {"stats": stats, "rows": rng.integers(len(X), size=size), **options}


def test_each_call_equals_a_new_datasets():
    ds = gb.Dataset(X)
    results = [(ds.construct_histograms(**call), call) for call in calls(0)]
    for hist, call in results:
        assert_array_equal(hist, gb.Dataset(X).construct_histograms(**call), strict=True)


def test_python_threads_do_not_share_buffers():
    ds = gb.Dataset(X)

    def run(seed):
        return [ds.construct_histograms(**call).tolist() for call in calls(seed)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(8))) == list(map(run, range(8)))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_the_statistics_are_not_kept(dtype):
    ds, column = gb.Dataset(X), np.ones(len(X), dtype)
    ds.construct_histograms((column, column))
    alive = weakref.ref(column)
    del column
    assert alive() is None
