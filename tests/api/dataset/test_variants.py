"""Every parallel variant gives its serial variant's bits."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb

STATS = np.random.default_rng(0).lognormal(0, 8, (1003, 2))
BOOTSTRAP = np.random.default_rng(1).integers(0, 1003, 1003)


@pytest.fixture(params=[2, 3])
def compare(request, pooled):
    def compare(kernel, call):
        serial = call(1)
        assert not pooled
        for expected, parallel in zip(serial, call(request.param), strict=True):
            assert_array_equal(parallel, expected, strict=True)
        assert kernel in pooled

    return compare


@pytest.mark.parametrize("kernel", ["encode_table", "fill_tiles"])
def test_binning(compare, kernel):
    X = np.random.default_rng(0).normal(0, 9, (1003, 35)).round()
    X[:, 3] = X[:, 3].clip(-1)

    def call(n_threads):
        ds = gb.Dataset(X, categorical_feature=[3], n_threads=n_threads)
        from_tiles = ds.construct_histograms(STATS, rows=BOOTSTRAP, n_threads=1)
        return ds.bin_mappers, from_tiles, *map(ds.feature_bins, range(35))

    compare(kernel, call)


@pytest.mark.parametrize("rows", [None, BOOTSTRAP, [7], []], ids=["all", "many", "one", "none"])
def test_histograms(mixed, compare, rows):
    compare(
        "build_histograms", lambda n: [mixed.construct_histograms(STATS, rows=rows, n_threads=n)]
    )


def test_fix_histogram(mixed, compare):
    hist = mixed.construct_histograms(STATS, n_threads=1)
    compare("fix_histograms", lambda n: [mixed.fix_histogram(hist.copy(), [1, 2], n_threads=n)])


@pytest.mark.parametrize("rows", [None, BOOTSTRAP, [7, 8, 9] * 2], ids=["all", "many", "few"])
@pytest.mark.parametrize(("feature", "threshold"), [(1, 300), (5, [1, 4])])
def test_split(mixed, compare, feature, threshold, rows):
    compare("place_rows", lambda n: mixed.split(feature, threshold, rows=rows, n_threads=n))


def test_the_datasets_n_threads_is_the_default_for_its_methods(pooled):
    ds = gb.Dataset(STATS, n_threads=1)
    ds.split(0, 5)
    ds.fix_histogram(ds.construct_histograms(STATS, rows=BOOTSTRAP), [1, 2])
    ds.bin_threshold(0, STATS)
    assert not pooled
    ds.split(0, 5, n_threads=2)
    assert pooled == {"mark_rows", "place_rows"}


def test_python_threads_can_share_a_dataset(mixed, eager_threads):
    def build(feature):
        left, _ = mixed.split(feature, 3, n_threads=3)
        return mixed.construct_histograms(STATS, rows=left, n_threads=3)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(build, range(6, 40)))
    assert_array_equal(together, list(map(build, range(6, 40))))
