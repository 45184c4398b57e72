"""We read what the real LightGBM writes."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins.options import BinningOptions
from gbjit.api.dataset import files
from gbjit.api.dataset.files.lightgbm import layout, reading
from tests.api.dataset.files.samples import assert_same_features, with_entries
from tests.api.dataset.files.test_lightgbm_writing import SETTINGS, sparse_problem
from tests.oracles import lightgbm_references
from tests.oracles.lightgbm_bins import assert_same_bins
from tests.oracles.lightgbm_training import assert_same_model, random_problem

BUNDLING = SETTINGS | {"enable_bundle": True}


def opened(dataset, path):
    path.unlink(missing_ok=True)  # LightGBM does not overwrite
    dataset.save_binary(path)
    return gb.Dataset(path)


def assert_as_dumped(ds, dataset, path):
    """LightGBM's own account of its bins, which shows them after any conflict in a bundle."""
    dataset._dump_text(path.with_name("dump"))
    lines = path.with_name("dump").read_text().replace("NA", "0").splitlines()[-ds.n_rows :]
    expected = np.array([line.split(", ")[:-1] for line in lines], int)
    assert_array_equal(np.transpose([ds.feature_bins(j) for j in range(ds.n_features)]), expected)


@pytest.fixture
def listed(monkeypatch):
    """The features that the last file gave to its table as entries."""
    found, build = [], reading.BinMatrix

    def spy(mappers, binned, *rest):
        features, indptr, rows, bins = binned.entries
        assert (features.dtype, indptr.dtype, rows.dtype, bins.dtype.kind) == (
            "i8",
            "i8",
            "i4",
            "u",
        )
        for j, start, stop in zip(features, indptr[:-1], indptr[1:], strict=True):
            assert (np.diff(rows[start:stop]) > 0).all()
            assert mappers[j].most_freq_bin not in bins[start:stop]
        found[:] = features.tolist()
        return build(mappers, binned, *rest)

    monkeypatch.setattr(reading, "BinMatrix", spy)
    return found


@pytest.mark.parametrize("seed", range(16))
def test_random_problems(path, seed):
    X, y, params, binning, fields = random_problem(seed)
    fields.pop("init_score", None)
    params = params | SETTINGS | binning
    theirs = lgb.Dataset(X, y, **fields, params=params)
    ds, direct = opened(theirs, path), gb.Dataset(X, y, **fields, **binning)
    assert_same_bins(ds, theirs)
    assert (ds._options, ds.feature_names) == (direct._options, None)
    for name in "label", "weight", "group_ptr":
        assert_array_equal(getattr(ds.info, name), getattr(direct.info, name), strict=True)
    assert_same_model(gb.train(params, ds, 3), lgb.train(params, theirs, 3), X)


@pytest.mark.parametrize(
    ("n_rows", "n_hot", "n_values"),
    [(1001, 5, 1), (1001, 9, 20), (3000, 4, 200), (70_001, 4, 30_000)],
)
def test_bundles_of_every_width(path, listed, n_rows, n_hot, n_values):
    row = np.arange(n_rows)
    X = (row[:, None] % n_hot == np.arange(n_hot)) * (1 + row[:, None] // n_hot % n_values)
    X[:, 1] *= -1  # its most frequent bin is not bin 0
    binning = {"max_bin": 30_000, "min_data_in_bin": 1}
    ds = opened(lgb.Dataset(X, row, params=BUNDLING | binning), path)
    assert listed == list(range(n_hot))
    assert_same_features(ds, gb.Dataset(X, **binning))


def test_multi_value_groups_subsets_and_validation_sets(path, listed):
    X, y = sparse_problem()
    X[:, 7:] *= np.random.default_rng(1).random((len(X), 5)) < 0.5
    params = BUNDLING | {"max_bin": 400, "min_data_in_bin": 1}
    train = lgb.Dataset(X, y, categorical_feature=[4], params=params)
    valid = lgb.Dataset(X[::-2], y[::-2], reference=train, params=params)
    for theirs in train, train.subset(range(5, 2000, 3)), valid, valid.subset([0, 700, 1400]):
        ds = opened(theirs, path)
        assert {1, 2, 3, 4, 5, 7, 11} <= set(listed)
        assert_as_dumped(ds, theirs, path)
        assert_array_equal(ds.info.label, theirs.get_label())
        assert ds.bin_mappers == opened(train, path).bin_mappers


@pytest.mark.parametrize("is_dense_multi_value", [False, True])
def test_a_multi_value_group_with_dense_stores(path, listed, is_dense_multi_value):
    # A feature joins that group below 40% of non-zeros, but is stored sparse only up to 30%.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2001, 6)) * (rng.random((2001, 6)) < [0.35, 0.35, 0.33, 0.35, 0.1, 0.1])
    X[:, 0] = X[:, 0].round()
    theirs = lgb.Dataset(X, X[:, 0], params=BUNDLING)
    expected = opened(theirs, path)
    content = bytearray(path.read_bytes())
    at = content.index(layout.GROUP.pack(True, False, False, 6))
    # No input is known to make LightGBM set this flag, but it reads files that have it.
    content[at + 8] = is_dense_multi_value
    path.write_bytes(content)
    assert_as_dumped(gb.Dataset(path), lgb.Dataset(path).construct(), path)
    assert_same_features(expected, gb.Dataset(X))
    assert {4, 5} <= set(listed) < set(range(6))


def test_raw_values_names_and_forced_bins(path):
    X, y = sparse_problem(501)
    forced = path.with_name("forced.json")
    forced.write_text('[{"feature": 0, "bin_upper_bound": [0.5, -1, 0.5]}]')
    params = SETTINGS | {"linear_tree": True, "forcedbins_filename": str(forced)}
    names = ["größe", *"abcdefghijk"]
    theirs = lgb.Dataset(X, y, feature_name=names, categorical_feature=[4], params=params)
    ds = opened(theirs, path)
    assert_same_bins(ds, theirs)
    assert (ds.feature_names, ds._raw) == (tuple(names), None)
    assert ds._options == BinningOptions(forced_bins={0: (0.5, -1)})


def test_joined_datasets_and_limits_beyond_ours(path):
    X, y = sparse_problem(501)
    first = lgb.Dataset(X[:, :2], y, params=SETTINGS | {"max_bin": 100_000}).construct()
    second = lgb.Dataset(X[:, 2:4], params=SETTINGS | {"max_bin_by_feature": [5, 6]}).construct()
    with pytest.warns(UserWarning):
        ds = opened(first.add_features_from(second), path)
    assert ds._options.max_bin_by_feature == (65_535, 65_535, 5, 6)
    assert_as_dumped(ds, first, path)


def test_labels_with_nan_are_refused(path):
    text = path.with_name("data.csv")
    text.write_bytes(b"1,2\nnan,3\n" * 5)
    with pytest.raises(ValueError, match=r"label nan in row 1.*label="):
        opened(lgb.Dataset(text, params=SETTINGS), path)
    assert gb.Dataset(path, np.arange(10)).info.label.tolist() == list(range(10))


@pytest.mark.parametrize("header", ["", "a,b,y\n"])
def test_later_text_has_its_label_where_the_file_says(path, header):
    text, row = path.with_name("data.csv"), np.arange(90)
    text.write_text(header + "".join(f"{i % 7},{i % 3},{i % 7 + 10}\n" for i in row))
    params = SETTINGS | {"label_column": 2, "header": bool(header)}
    ds = opened(lgb.Dataset(text, params=params), path)
    later = gb.Dataset(text, reference=ds)
    assert_array_equal(later.info.label, row % 7 + 10)
    assert_same_features(later, ds)
    booster = gb.train({}, ds, 2)
    assert_array_equal(booster.predict(text), booster.predict(ds))


@pytest.mark.parametrize("size", [3, 20, 39])
def test_a_file_cut_within_its_token_is_named(path, size):
    path.write_bytes(layout.FILE_TOKEN[:size])
    with pytest.raises(ValueError, match="binary dataset that is cut short"):
        gb.Dataset(path)


def test_a_name_in_another_encoding_is_escaped(path):
    opened(lgb.Dataset(np.ones((9, 1)), feature_name=["groesse"], params=SETTINGS), path)
    path.write_bytes(path.read_bytes().replace(b"groesse", "größere".encode("latin-1")))
    assert gb.Dataset(path).feature_names == (r"gr\xf6\xdfere",)


@pytest.mark.parametrize("params", [SETTINGS, BUNDLING])
@pytest.mark.parametrize("kind", [bytes, bytearray, lambda data: np.frombuffer(data, "u1")])
def test_a_serialized_reference_bins_rows_as_lightgbm_does(params, kind):
    X, y = sparse_problem(1001)
    names = list("abcdefghijkl")
    theirs = lgb.Dataset(
        X, y, feature_name=names, categorical_feature=[4], params=params | {"max_bin": 30}
    )
    empty = gb.Dataset._of(files.read_reference(kind(lightgbm_references.serialize(theirs)), 1), 1)
    assert (empty.n_rows, empty.feature_names, empty._options.max_bin) == (0, tuple(names), 30)
    expected = gb.Dataset(X, categorical_feature=[4], max_bin=30)
    assert_same_features(gb.Dataset(X, reference=empty), expected)


@pytest.mark.parametrize("shape", [(0, 2), (3, 0)])
def test_a_reference_needs_no_rows_or_features(shape):
    ds = gb.Dataset(np.ones(shape), bin_mappers=[gb.BinMapper([1])] * shape[1])
    mappers = files.read_reference(ds.serialize_reference(), 1).table.mappers
    assert tuple(mappers) == ds.bin_mappers


def test_other_things_are_no_reference():
    with pytest.raises(TypeError, match="is bytes, not str"):
        files.read_reference("a.bin", 1)
    content = gb.Dataset(np.eye(3)).serialize_reference()
    with pytest.raises(ValueError, match="its version is not v1"):
        files.read_reference(content.replace(b"v1", b"v2", 1), 1)


@pytest.mark.parametrize("mode", [{}, {"zero_as_missing": True}, {"use_missing": False}])
@pytest.mark.parametrize("max_bin", [2, 3, 255])
def test_odd_values_in_both_directions(path, mode, max_bin):
    columns = [
        [0, 1, np.inf, np.nan], [-np.inf, -1, 0, np.inf], [1e308, 1.7e308, -1.7e308, 0],
        [-3, -2, -1, -1], [np.nan] * 4, [7] * 4, [np.nan, np.nan, np.nan, 1], [-1, -1, -1, 0],
    ]  # fmt: skip
    X, y = np.tile(np.transpose(columns), (5, 1)), np.arange(20)
    binning = mode | {"max_bin": max_bin, "min_data_in_bin": 1}
    theirs = lgb.Dataset(X, y, categorical_feature=[7], params=SETTINGS | binning)
    ds = opened(theirs, path)
    assert_same_bins(ds, theirs)
    expected = path.read_bytes()
    files.save_binary(path, with_entries(ds, []), True)
    assert path.read_bytes() == expected
