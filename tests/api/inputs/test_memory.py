"""Asking for a cache, what can go wrong with one, and when its files go."""

import errno
import gzip
import os
import pickle
import resource
import shutil
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import gbjit as gb
from gbjit.api.common import memory
from gbjit.api.inputs.readers import stream
from tests.api.caches import files_limited_to, lies_in, n_files_in, needs_proc, no_collector
from tests.kernels.processes import run_script

pytestmark = needs_proc
doors = pytest.mark.parametrize("door", [gb.Dataset, gb.DMatrix, gb.QuantileDMatrix])

X = np.random.default_rng(0).integers(0, 99, (3000, 20)).astype(np.float32)


def batches():
    return ((rows, rows[:, 0]) for rows in np.split(X, 3))


def values_of(made):
    if isinstance(made, gb.Dataset):
        return [made.feature_bins(j) for j in range(made.n_features)]
    return made.get_data().toarray()


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "BLOCK", "HEAD":
        monkeypatch.setattr(stream, name, 50_000)
    np.savetxt("a#1.csv", X, "%d", ",")
    return "a#1.csv"


@doors
@pytest.mark.parametrize(
    ("ending", "folder"),
    [
        ("#train.cache", "."),
        ("?format=csv#train.cache", "."),
        ("?format=csv#new/deep/train", "new/deep"),
        ("#new/", "new"),
        ("#old", "old"),
    ],
)
def test_a_path_may_name_the_cache(door, path, ending, folder):
    Path("old").mkdir()
    cached, plain = door(path + ending), door(path)
    assert (cached.cache_dir, plain.cache_dir) == (Path(folder).resolve(), None)
    assert n_files_in(cached.cache_dir)
    np.testing.assert_equal(values_of(cached), values_of(plain))


def test_a_file_has_a_page_for_each_block(path, cache_dir):
    pages = list(gb.DMatrix(path, cache_dir=cache_dir).get_row_batches())
    assert len(pages) > 1
    for page in pages:
        np.testing.assert_equal(page.to_scipy().toarray(), X[page.base_rowid :][: page.n_rows])


@doors
def test_nothing_waits_in_the_usual_temporary_folder(door, path, cache_dir, monkeypatch):
    Path("a.gz").write_bytes(
        gzip.compress(pd.DataFrame(X).rename(columns=str).rename(columns={"0": "y"}).to_parquet())
    )
    monkeypatch.setattr(tempfile, "tempdir", "nowhere")
    for given in path, "a.gz", batches():
        assert door(given, cache_dir=cache_dir).n_rows == len(X)
    with pytest.raises(FileNotFoundError, match="set TMPDIR"):
        door(path)


@doors
def test_a_bad_folder_is_refused_before_any_batch_is_read(door, path):
    for folder, error, message in (
        ("", ValueError, "cache_dir is empty"),
        (7, TypeError, "cache_dir must be the path of a folder, not 7"),
        (path, ValueError, "cache_dir must be a folder, but .*csv is a file"),
        (f"{path}/below", NotADirectoryError, "cannot be written to .*below; give another"),
    ):
        with pytest.raises(error, match=message):
            door(unread := batches(), cache_dir=folder)
        assert len(list(unread)) == 3


def test_a_dataset_outlives_its_folder_and_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ds = gb.Dataset(batches, cache_dir="cache")
    monkeypatch.chdir("/")
    assert ds.subset([1]).cache_dir == tmp_path.resolve() / "cache"
    shutil.rmtree(ds.cache_dir)
    assert np.array_equal(ds.subset([1]).feature_bins(0), ds.feature_bins(0)[1:2])
    np.testing.assert_equal(values_of(ds), values_of(gb.Dataset(X)))


@doors
@pytest.mark.parametrize("kind", ["table", "function", "generator", "file"])
def test_files_go_with_their_owner(door, kind, path, cache_dir):
    given = {"table": X, "function": batches, "generator": batches(), "file": path}[kind]
    door(X, cache_dir=cache_dir)  # compiling leaves cycles
    with no_collector():
        made = door(given, cache_dir=cache_dir)
        assert n_files_in(cache_dir) and not list(cache_dir.iterdir())
        del made
        assert not n_files_in(cache_dir)


def test_what_was_handed_out_keeps_its_file(cache_dir):
    data = gb.DMatrix(X, cache_dir=cache_dir).get_data().data
    bins = gb.Dataset(X, cache_dir=cache_dir).feature_bins(3)
    assert lies_in(cache_dir, data, bins) and n_files_in(cache_dir) == 2
    np.testing.assert_equal([data, bins], [X.ravel(), gb.Dataset(X).feature_bins(3)])


@doors
@pytest.mark.parametrize("kind", ["table", "function", "generator", "file"])
@pytest.mark.parametrize("limit", [0, 30_000])
def test_a_full_disk_raises_and_leaves_nothing(door, kind, limit, path, cache_dir):
    sources = {"table": lambda: X, "function": lambda: batches, "generator": batches}
    given = sources.get(kind, lambda: path)
    door(given(), cache_dir=cache_dir)  # compiled kernels are written to disk too
    message = f"the cache cannot be written to {cache_dir}; give another cache_dir$"
    with no_collector():
        with files_limited_to(limit), pytest.raises(OSError, match=message) as kept:
            door(given(), cache_dir=cache_dir)
        assert kept.value.errno == errno.EFBIG and str(kept.value).count("cache_dir") == 1
        assert not n_files_in(cache_dir)


@pytest.mark.parametrize(
    "write", [pd.DataFrame.to_parquet, lambda frame: frame.to_csv(index=False).encode()]
)
def test_a_full_disk_is_not_blamed_on_a_compressed_file(write, path, cache_dir):
    Path("a.gz").write_bytes(gzip.compress(write(pd.DataFrame(X).add_prefix("x"))))
    with files_limited_to(9000), pytest.raises(OSError, match="give another cache_dir"):
        gb.DMatrix("a.gz", cache_dir=cache_dir)


@pytest.mark.parametrize(
    "call",
    [
        lambda ds, dm: gb.Dataset(batches, free_raw_data=False, cache_dir=ds.cache_dir),
        lambda ds, dm: gb.QuantileDMatrix(batches(), cache_dir=ds.cache_dir),
        lambda ds, dm: gb.Dataset(dm),
        lambda ds, dm: ds.subset(range(2000)),
        lambda ds, dm: ds.add_features_from(ds),
        lambda ds, dm: dm.slice(range(2000)),
        lambda ds, dm: dm.slice_col(2, 0),
    ],
)
def test_the_disk_may_fill_at_any_file(call, cache_dir, monkeypatch):
    owners = gb.Dataset(X, cache_dir=cache_dir), gb.DMatrix(X, cache_dir=cache_dir)
    call(*owners)
    n_before, reserve = n_files_in(cache_dir), os.posix_fallocate
    for n_fitting in count():
        numbers = count()

        def filling(*arguments, numbers=numbers, n_fitting=n_fitting):
            if next(numbers) == n_fitting:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            reserve(*arguments)

        monkeypatch.setattr(os, "posix_fallocate", filling)
        with no_collector():
            try:
                call(*owners)
                break
            except OSError as error:
                assert "No space left on device: the cache cannot be written" in str(error)
                assert n_files_in(cache_dir) == n_before
    assert n_fitting > 1


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_files_blocks_are_taken_before_it_is_mapped(platform, cache_dir, monkeypatch):
    cache, taken, mapped = memory.Cache(cache_dir), [], memory.Cache.mapped

    def spy(self, file, dtype):
        array = mapped(self, file, dtype)
        taken.append(512 * os.fstat(file.fileno()).st_blocks)
        return array

    monkeypatch.setattr(memory.Cache, "mapped", spy)
    monkeypatch.setattr("sys.platform", platform)
    zeros = cache.zeros((7, 10_001), np.int32)
    assert taken[0] >= zeros.nbytes and zeros.shape == (7, 10_001) and not zeros.any()


@doors
@pytest.mark.parametrize(
    ("last", "error", "message"),
    [
        (lambda: X, ValueError, "in batch 3, only the earlier rows have label"),
        (lambda: (X[:, :5], X[:, 0]), ValueError, "in batch 3, the later rows have 5 features"),
        (lambda: next(iter(())), RuntimeError, "StopIteration"),
    ],
)
def test_a_bad_batch_raises_and_leaves_nothing(door, last, error, message, cache_dir):
    def spoilt():
        yield from batches()
        yield last()

    with no_collector():
        with pytest.raises(error, match=message) as kept:
            door(spoilt(), cache_dir=cache_dir)
        assert kept.traceback and not n_files_in(cache_dir)


@doors
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_late_error_leaves_nothing(door, form, cache_dir, n_threads):
    late = {"categorical_feature": [0]} if door is gb.Dataset else {}
    spoilt = map(form, [X, np.where(X == 7, np.inf, X)])
    door(map(form, [X, X]), cache_dir=cache_dir, n_threads=n_threads, **late)  # compiles
    with no_collector():
        with pytest.raises(ValueError, match=r"in batch 1, row \d+, column .*inf") as kept:
            door(spoilt, cache_dir=cache_dir, n_threads=n_threads, **late)
        assert kept.traceback and not n_files_in(cache_dir)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([X, X + 1], "in batch 1, X gave other values than before"),
        ([X, X[1:]], "in batch 1, X gave other rows than before"),
        ([X], "X gave 2 batches, and then 1"),
    ],
)
def test_an_iterator_that_changes_raises_and_leaves_nothing(second, message, cache_dir):
    passes = iter([[X, X], second])
    with no_collector():
        with pytest.raises(ValueError, match=message) as kept:
            gb.QuantileDMatrix(lambda: next(passes), cache_dir=cache_dir)
        assert kept.traceback and not n_files_in(cache_dir)


def test_a_fork_shares_the_files_and_a_killed_process_leaves_none(cache_dir):
    script = f"""
        import signal, numpy as np, gbjit as gb
        X = np.arange(600.0).reshape(200, 3)
        dm = gb.DMatrix(X, cache_dir={str(cache_dir)!r})
        if not (child := os.fork()):
            own = dm.slice([5])
            del dm
            os.kill(os.getpid(), signal.SIGKILL if own.get_data()[0, 0] == 15 else signal.SIGTERM)
        report(os.waitpid(child, 0)[1] == signal.SIGKILL, bool((dm.get_data() == X).all()))
    """
    assert run_script(script) == [True, True]
    assert not list(cache_dir.iterdir())


def test_under_a_cap_only_a_cache_builds_and_it_gives_the_same_trees(cache_dir):
    script = f"""
        import re, resource, numpy as np, gbjit as gb

        def trees(n_batches, **cache):
            rng = np.random.default_rng(0)
            X = rng.integers(0, 50, (2000 + n_batches, 400)).astype(np.float32)
            batches = ((X[i : i + 2000], X[i : i + 2000, i % 7]) for i in range(n_batches))
            ds = gb.Dataset(batches, bin_construct_sample_cnt=20_000, n_threads=1, **cache)
            booster = gb.train({{"num_leaves": 6}}, ds, 2)
            return [(tree.splits, tree.leaf_values.tolist()) for tree in booster.trees]

        trees(5), trees(5, cache_dir={str(cache_dir)!r})  # compiles
        size = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (size + 40_000_000, before[1]))
        cached, fits = trees(100, cache_dir={str(cache_dir)!r}), True  # 80 MB of bins
        try:
            trees(100)
        except MemoryError:
            fits = False
        resource.setrlimit(resource.RLIMIT_DATA, before)
        report(fits, len(cached), cached == trees(100))
    """
    assert run_script(script) == [False, 2, True]


def test_a_batch_may_be_larger_than_the_cap(cache_dir):
    script = f"""
        import re, resource, numpy as np, gbjit as gb

        X = np.random.default_rng(0).random((400_000, 40), np.float32)  # 64 MB
        options = dict(cache_dir={str(cache_dir)!r}, bin_construct_sample_cnt=1000, n_threads=1)
        expected = gb.Dataset([X], **options).feature_bins(0).sum()
        size = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (size + 50_000_000,) * 2)
        report(bool(gb.Dataset([X], **options).feature_bins(0).sum() == expected))
    """
    assert run_script(script) == [True]


@pytest.mark.parametrize("ending", ["?na_values=#N/A", "?na_values=NA,#N/A", "?format=csv#k#2/x"])
def test_a_hash_within_the_options_is_refused(path, ending):
    with pytest.raises(ValueError, match="write that as %23"):
        gb.DMatrix(path + ending)
    assert os.listdir() == [path]


def test_too_many_open_files(cache_dir):
    dm, before = gb.DMatrix(X, cache_dir=cache_dir), resource.getrlimit(resource.RLIMIT_NOFILE)
    dm.slice([1])  # compiles
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 9, before[1]))
    try:
        with pytest.raises(OSError, match="ulimit -n"):
            [dm.slice([1]) for _ in range(99)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_pickling_needs_no_room_in_the_cache(cache_dir):
    ds = gb.Dataset(np.eye(30)[np.arange(900) % 30], cache_dir=cache_dir)
    with files_limited_to(0):
        content = pickle.dumps(ds)
    assert np.array_equal(pickle.loads(content).feature_bins(7), ds.feature_bins(7))


def test_the_offsets_of_column_pages_are_cached_too(cache_dir):
    pages = list(gb.DMatrix(batches, cache_dir=cache_dir).get_sorted_column_batches())
    assert pages and all(lies_in(cache_dir, page.indptr, page.indices, page.data) for page in pages)


def test_queries_that_change_between_passes():
    passes = count()

    def shifting():
        yield {"data": np.eye(3), "qid": [0, next(passes) > 0, 1]}

    with pytest.raises(ValueError, match="another group_ptr than before"):
        gb.QuantileDMatrix(shifting)
