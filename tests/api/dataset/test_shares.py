import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import gbjit as gb
from gbjit.api.inputs.readers import stream

RNG = np.random.default_rng(0)
X = RNG.integers(1, 50, (300, 4)) * (RNG.random((300, 4)) < [1, 1, 0.1, 0.1])
Y = np.arange(300.0)
OPTIONS = {"bin_construct_sample_cnt": 100, "free_raw_data": False}


@pytest.fixture(params=["csv", "libsvm", "binary"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(stream, "BLOCK", 500)
    monkeypatch.setattr(stream, "HEAD", 200)
    path = tmp_path / "data"
    if request.param == "csv":
        np.savetxt(path, np.column_stack([Y, X]), "%d", ",")
    elif request.param == "libsvm":
        dump_svmlight_file(X, Y, str(path))
    else:
        gb.Dataset(X, Y, **OPTIONS).save(path)
    return path


@pytest.mark.parametrize("n", [1, 2, 7])
@pytest.mark.parametrize("cached", [False, True])
def test_shares_make_up_the_file(path, n, cached):
    whole, options = (
        gb.Dataset(X, **OPTIONS),
        OPTIONS | {"cache_dir": path.parent} if cached else OPTIONS,
    )
    shares = [gb.Dataset(path, rank=rank, num_machines=n, **options) for rank in range(n)]
    assert {ds.n_rows for ds in shares} == {300 // n, -(-300 // n)}
    assert all(ds.bin_mappers == whole.bin_mappers for ds in shares)
    assert np.array_equal(np.concatenate([ds.info.label for ds in shares]), Y)
    raw = scipy.sparse.vstack([scipy.sparse.csr_array(ds.get_data()) for ds in shares])
    assert np.array_equal(raw.toarray(), X)
    summed = sum(ds.construct_histograms(ds.info.label) for ds in shares)
    assert np.array_equal(summed, whole.construct_histograms(Y))


def test_queries_stay_whole(path):
    group = [10, 220, 30, 40]
    shares = [gb.Dataset(path, group=group, rank=r, num_machines=4, **OPTIONS) for r in range(4)]
    assert [np.diff(ds.info.group_ptr).tolist() for ds in shares] == [[10, 220], [], [], [30, 40]]
    assert [ds.n_rows for ds in shares] == [230, 0, 0, 70]


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"rank": 0}, TypeError, "together"),
        ({"rank": 2, "num_machines": 2}, ValueError, "rank"),
        ({"rank": 0, "num_machines": 0}, ValueError, "num_machines"),
        ({"X": X, "rank": 0, "num_machines": 2}, TypeError, "for files"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        gb.Dataset(**{"X": "absent.csv"} | options)
