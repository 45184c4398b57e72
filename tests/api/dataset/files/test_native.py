"""Our own format. The files in data/datasets must stay readable, so they are never made again."""

import errno
import gc
import mmap
import os
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.storage.choice import Storage
from gbjit.api.dataset.files import container
from tests.api.dataset.files.samples import (
    DATA,
    assert_same_dataset,
    assert_same_features,
    full_dataset,
    full_frame,
    with_raw,
)


def saved(ds, path, **arguments):
    ds.save(path)
    return gb.Dataset(path, **arguments)


def test_the_file_of_version_1_opens():
    ds = gb.Dataset(DATA / "v1" / "dataset.gbjit")
    assert repr(ds).startswith("<Dataset: 601 rows, 23 features")
    assert ds.feature_names[:4] == ("renamed", "small, odd", "zero", "town")
    assert [mapper.n_bins for mapper in ds.bin_mappers[:6]] == [40, 5, 0, 298, 3, 2]
    assert (ds.info.group_ptr.tolist(), ds.info.label[9].tolist()) == ([0, 7, 7, 601], [1, 1.125])
    assert_same_dataset(ds, full_dataset())


@pytest.mark.parametrize("options", [{}, {"enable_bundle": False}, {"is_enable_sparse": False}])
def test_a_round_trip_keeps_everything(path, options):
    ds = full_dataset(zero_as_missing=True, **options)
    opened = saved(ds, str(path))
    assert_same_dataset(opened, ds)
    assert opened.feature_groups == ds.feature_groups


def test_an_opened_file_matches_later_frames_by_column_and_category(path):
    opened, later = saved(full_dataset(), path), full_frame().iloc[::-1, ::-1]
    later["town"] = later["town"].cat.reorder_categories(later["town"].cat.categories[::-1])
    ds = gb.Dataset(later, reference=opened)
    for j in range(ds.n_features):
        assert_array_equal(ds.feature_bins(j)[::-1], opened.feature_bins(j))


@pytest.mark.parametrize(
    "convert",
    [np.float32, np.asfortranarray, lambda X: X.repeat(2, 1)[:, ::2], sp.csr_array,
     lambda X: sp.csr_array(X * 0)],
)  # fmt: skip
def test_raw_values_come_back(path, convert):
    X = np.arange(12.0).reshape(4, 3) % 5
    ds = with_raw(gb.Dataset(X, min_data_in_bin=1), convert(X))
    assert_same_dataset(saved(ds, path, free_raw_data=False), ds)


@pytest.mark.parametrize("shape", [(0, 2), (3, 0), (0, 0), (1, 1)])
def test_the_smallest_datasets_come_back(path, shape):
    ds = gb.Dataset(np.ones(shape), np.ones(shape[0]), bin_mappers=[gb.BinMapper([1])] * shape[1])
    assert_same_dataset(saved(ds, path), ds)


def test_any_name_and_any_plain_level_comes_back(path):
    names = ["", 'a "b"\n\0', "\ud83d\ude00", "\U0001f600"]
    levels = [["1", "é"], [1, 2**62 + 1], [0.1, np.inf], [False, True]]
    frame = pd.DataFrame({j: pd.Categorical(pair * 3) for j, pair in enumerate(levels)})
    ds = saved(gb.Dataset(frame, feature_name=names), path)
    assert ds.feature_names == tuple(names)
    assert repr([list(mapper.levels) for mapper in ds.bin_mappers]) == repr(levels)


def test_other_levels_are_refused_by_name_before_writing(path):
    ids = pd.Categorical([uuid.UUID(int=i % 2) for i in range(9)])
    with pytest.raises(TypeError, match="feature 'id' has categories such as UUID"):
        gb.Dataset(pd.DataFrame({"id": ids})).save(path)
    assert not list(path.parent.iterdir())


def test_the_stores_are_aligned_read_only_views_of_the_file(path, monkeypatch):
    given, build = [], BinMatrix.from_arrays

    def spy(n_rows, mappers, storage, arrays):
        given.extend(array for array in arrays.values() if array.size)
        return build(n_rows, mappers, storage, arrays)

    monkeypatch.setattr(BinMatrix, "from_arrays", spy)
    saved(full_dataset(), path)
    assert given
    for array in given:
        assert (array.ctypes.data % 64, array.flags.writeable) == (0, False)
        while isinstance(array, np.ndarray):
            array = array.base
        assert isinstance(array.obj, mmap.mmap)


def test_big_arrays_of_any_layout_are_written_without_a_copy(path):
    array = np.arange(2.0**22).reshape(-1, 4)
    arrays = {"by row": array, "by column": array.T, "big-endian": array.astype(">f8")}
    tracemalloc.start()
    container.write(path, {}, {"all": arrays})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 4
    for name, read in container.read(path, memoryview(path.read_bytes()))[1]["all"].items():
        assert np.array_equal(read, arrays[name])


@pytest.mark.skipif(os.name == "nt", reason="Windows does not replace a mapped file")
def test_a_dataset_outlives_saving_over_its_file_and_removing_it(path):
    original = full_dataset()
    first = saved(original, path)
    second = saved(first, path)
    gb.Dataset(np.ones((1, 1))).save(path)
    path.unlink()
    gc.collect()
    for ds in first, second:
        assert_same_dataset(ds, original)


def test_the_stored_storage_stays_unless_another_is_asked_for(path):
    ds = full_dataset(enable_bundle=False)
    assert saved(ds, path)._table.storage == Storage(False, True)
    other = gb.Dataset(path, is_enable_sparse=False)
    assert other._table.storage == Storage(False, False)
    assert_same_features(other, ds)


def test_fields_given_with_the_path_replace_those_of_the_file(path):
    ds = saved(full_dataset(), path, label=np.ones(601))
    assert (ds.info.label.sum(), ds.info.weight[2]) == (601, 3)
    assert gb.Dataset(path).info.label.shape == (601, 2)


def test_a_newer_version_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(container, "VERSION", 99)
        gb.Dataset(np.ones((1, 1))).save(path)
    with pytest.raises(ValueError, match=r"data\.set has format 99.*upgrade gbjit"):
        gb.Dataset(path)


@pytest.mark.parametrize("method", ["save", "save_binary"])
def test_a_write_that_fails_midway_leaves_the_earlier_file_alone(path, method):
    resource = pytest.importorskip("resource")
    ds = gb.Dataset(np.arange(40_000.0).reshape(-1, 4), np.ones(10_000))
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"data\.set") as caught:
            getattr(ds, method)(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"earlier")


@pytest.mark.parametrize("content", [b"", b"\x89PNG\r\n", b'{"format": "gbjit booster"}'])
def test_other_kinds_of_file_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"data\.set, .*(no rows|no binary format)"):
        gb.Dataset(path)


def test_what_is_no_dataset_file_is_named(path):
    with pytest.raises(FileNotFoundError, match=r"data\.set"):
        gb.Dataset(path)
    with pytest.raises(ValueError, match="is a folder"):
        gb.Dataset(path.parent)
    path.write_bytes(gb.Dataset(np.eye(3)).serialize_reference())
    with pytest.raises(ValueError, match="is a serialized reference"):
        gb.Dataset(path)
