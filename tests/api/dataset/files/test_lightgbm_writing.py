"""The real LightGBM loads what we write, and trains as it does from the array."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.dataset import files
from tests.api.dataset.files.samples import assert_same_features, with_entries, with_raw
from tests.oracles import lightgbm_references
from tests.oracles.lightgbm_training import REPEATABLE, assert_same_model, random_problem

SETTINGS = REPEATABLE | {"num_threads": 1, "data_random_seed": 1}


def trees(params, dataset):
    """The model's text, with names and ranges, up to its parameters."""
    text = lgb.train(params, dataset, 4).model_to_string()
    assert "split_gain=" in text
    return text[: text.index("end of trees")]


def sparse_problem(n_rows=3001):
    """Gaps around the multiples of 255, a common value other than 0, and 16-bit values."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 12)) * (rng.random((n_rows, 12)) < 0.1)
    X[:, 0] = rng.normal(size=n_rows)
    X[:, 1] = np.isin(np.arange(n_rows), np.cumsum([0, 1, 254, 255, 256, 510, 511, 1000]))
    X[:, 2] = np.where(X[:, 2], X[:, 2], 5)
    X[:, 3] = np.where(X[:, 3], np.nan, 0)
    X[:, 4] = rng.integers(1, 9, n_rows) * (X[:, 4] != 0)
    X[:, 5] = rng.random(n_rows) * (rng.random(n_rows) < 0.25)
    X[:, 6] = 0
    return X, np.nan_to_num(X, nan=2).sum(axis=1) + 9 * X[:, 1]


@pytest.mark.parametrize("seed", range(16))
def test_random_problems_give_the_same_trees(path, seed):
    X, y, params, binning, fields = random_problem(seed)
    fields.pop("init_score", None)
    params = params | SETTINGS | binning
    ds = gb.Dataset(X, y, **fields, **binning)
    files.save_binary(path, with_entries(ds, range(9)) if seed % 2 else ds._contents, True)
    expected = trees(params, lgb.Dataset(X, y, **fields, params=params))
    assert trees(params, lgb.Dataset(path, params=params)) == expected
    assert gb.Dataset(path)._options == ds._options


def test_a_dense_file_and_its_reference_have_the_bytes_of_lightgbm(tmp_path):
    X, y, *_ = random_problem(3)
    X, y = X[:299], y[:299]
    X[:, 2], X[:, 3] = np.arange(299) % 15, 0
    forced = tmp_path / "forced.json"
    forced.write_text('[{"feature": 4, "bin_upper_bound": [0.5, -1]}]')
    binning = {"max_bin_by_feature": [255, 3, 15, 9, 999, 16, 17, 5, 7], "min_data_in_bin": 1}
    binning["forcedbins_filename"] = str(forced)
    fields = {"weight": np.arange(299), "group": [9, 290], "categorical_feature": [7, 8]}
    fields["feature_name"] = ["größe", "12345678", *"abcdefg"]
    ours = gb.Dataset(X, y, **fields, **binning, enable_bundle=False, is_enable_sparse=False)
    theirs = lgb.Dataset(X, y, **fields, params=SETTINGS | binning)
    ours.save_binary(tmp_path / "ours")
    theirs.save_binary(tmp_path / "theirs")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert ours.serialize_reference() == lightgbm_references.serialize(theirs)


@pytest.mark.parametrize("listed", [range(12), [5]])
@pytest.mark.parametrize(
    "extra",
    [{}, {"force_col_wise": False, "force_row_wise": True},
     {"bagging_fraction": 0.3, "bagging_freq": 1, "feature_fraction": 0.5}],
)  # fmt: skip
def test_sparse_features_give_the_same_trees(path, listed, extra):
    X, y = sparse_problem()
    binning = {"max_bin": 400, "min_data_in_bin": 1}
    params = SETTINGS | binning | {"min_data_in_leaf": 3} | extra
    ds = gb.Dataset(X, y, categorical_feature=[4], **binning)
    files.save_binary(path, with_entries(ds, listed), True)
    expected = trees(params, lgb.Dataset(X, y, categorical_feature=[4], params=params))
    assert trees(params, lgb.Dataset(path, params=params)) == expected
    assert_same_features(gb.Dataset(path), ds)


@pytest.mark.parametrize("mappers", ["found", "from dense rows", "by hand"])
def test_sparse_features_are_not_written_dense(path, mappers):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 30, (20_000, 50)) * (rng.random((20_000, 50)) < 0.002)
    arguments = {
        "found": {},
        "from dense rows": {"reference": gb.Dataset(rng.integers(0, 30, (200, 50)))},
        "by hand": {"bin_mappers": [gb.BinMapper(np.arange(30))] * 50},
    }
    ds = gb.Dataset(X, X.sum(axis=1), **arguments[mappers])
    files.save_binary(path, with_entries(ds, range(50)), True)
    assert path.stat().st_size < ds.info.label.nbytes + X.size / 20
    assert_same_features(gb.Dataset(path), ds)
    params = SETTINGS | {"min_data_in_leaf": 3}
    assert_same_model(gb.train(params, ds, 2), lgb.train(params, lgb.Dataset(path), 2), X)


def test_mappers_made_by_hand_train_as_ours_do(path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(501, 2)), rng.integers(0, 6, (501, 3))])
    y = X[:, 0] + X[:, 1] + (X[:, 2:] % 3).sum(axis=1)
    X[::9, :2] = np.nan
    mappers = [
        gb.BinMapper([-1, -0.5, 0.5]),
        gb.BinMapper([0.25, 1], missing_type="none"),
        gb.BinMapper(categories=[4, 0, 2]),
        gb.BinMapper(categories=[1, 2, 5]),
        gb.BinMapper([np.inf]),
    ]
    ds = gb.Dataset(X, y, bin_mappers=mappers)
    ds.save_binary(path)
    theirs = lgb.train(SETTINGS, lgb.Dataset(path), 4)
    assert_same_model(gb.train(SETTINGS, ds, 4), theirs, X)
    assert "feature_infos=[-1:0.5] [0.25:1] -1:4:0:2 -1:1:2:5 [0:0]" in theirs.model_to_string()


def test_more_bins_than_16_bits_hold(path):
    X = np.append(np.arange(70_000.0), np.zeros(230_000))[:, None]
    binning = {"min_data_in_bin": 1, "bin_construct_sample_cnt": 300_000}
    ds = gb.Dataset(X, X[:, 0] % 2, categorical_feature=[0], **binning)
    assert ds.bin_mappers[0].n_bins > 2**16
    theirs = lgb.Dataset(X, X[:, 0] % 2, categorical_feature=[0], params=SETTINGS | binning)
    theirs.construct()._dump_text(path.with_name("expected"))
    for listed in [], [0]:
        files.save_binary(path, with_entries(ds, listed), True)
        lgb.Dataset(path, params=binning).construct()._dump_text(path.with_name("loaded"))
        assert path.with_name("loaded").read_text() == path.with_name("expected").read_text()
        assert_same_features(gb.Dataset(path), ds)


def test_a_file_of_ours_validates_a_dataset_of_lightgbm(path):
    X, y = sparse_problem()
    files.save_binary(path, with_entries(gb.Dataset(X, y), range(12)), True)
    train, history = lgb.Dataset(X, y, params=SETTINGS), {}
    lgb.train(
        SETTINGS, train, 3, valid_sets=[train, lgb.Dataset(path, reference=train)],
        callbacks=[lgb.record_evaluation(history)],
    )  # fmt: skip
    assert history["valid_1"]["l2"] == pytest.approx(history["training"]["l2"], rel=1e-12)


def test_lightgbm_streams_rows_into_our_reference():
    X, y = sparse_problem()
    reference = gb.Dataset(X, categorical_feature=[4]).serialize_reference()
    expected = trees(SETTINGS, lgb.Dataset(X, y, categorical_feature=[4], params=SETTINGS))
    assert trees(SETTINGS, lightgbm_references.stream(reference, X, y, SETTINGS)) == expected


def test_no_usable_feature(path):
    gb.Dataset(np.zeros((5, 2)), np.arange(5)).save_binary(path)
    assert_array_equal(lgb.train(SETTINGS, lgb.Dataset(path), 1).predict(np.ones((1, 2))), [2])
    assert repr(gb.Dataset(path)) == "<Dataset: 5 rows, 2 features, 0 bins>"


def test_one_error_names_all_that_would_be_lost(path, recwarn):
    frame = pd.DataFrame({name: pd.Categorical(["a", "b"] * 5) for name in ("town", "street")})
    ds = gb.Dataset(frame, init_score=np.ones(10), position=np.arange(10))
    with pytest.raises(ValueError, match="exact=False") as caught:
        with_raw(ds, np.ones((10, 2))).save_binary(path)
    for lost in "init_score", "position", "levels in column 'town' and 1 more", "raw", "label":
        assert lost in str(caught.value)
    assert not path.exists()
    ds.save_binary(path, exact=False)
    assert lgb.Dataset(path).construct().get_label().tolist() == [0] * 10
    with pytest.raises(ValueError, match="reference cannot hold the categories' levels"):
        ds.serialize_reference()
    assert files.read_reference(ds.serialize_reference(exact=False), 1).info.n_features == 2
    assert not recwarn


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("levels", [[0, 1, 2], [False, True], [1, 0, 2], [0, 1, 3], [0.5, 1]])
def test_levels_may_be_dropped_only_if_they_equal_their_codes(path, levels, ordered):
    codes = np.arange(120) % len(levels)
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels, ordered)})
    ds = gb.Dataset(frame, codes**2)
    if levels != list(range(len(levels))):
        for write in lambda: ds.save_binary(path), ds.serialize_reference:
            with pytest.raises(ValueError, match="levels in column 'c'"):
                write()
        return
    ds.save_binary(path)
    params = {"min_data_per_group": 5}
    assert_array_equal(*(gb.train(params, d, 3).predict(frame) for d in (ds, gb.Dataset(path))))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,-1\n0,4\n", {"na_values": "-1"}),
        ("1,2,3\n0,1,4\n", {"weight_column": 0}),
        ("1,2,3\n0,2,4\n", {"group_column": 0}),
        ("0,1\n1,5\n0,6\n", {"header": True, "label_column": 0}),
        ("1;2,5\n0;1,5\n", {"decimal": ","}),
        ("7,7\n1,5\n0,6\n", {"skip_rows": 1}),
        ("1 1:2\n0 2:3\n", {"indexing_mode": 1}),
    ],
)
def test_options_that_later_text_files_need_are_not_dropped(path, text, options):
    (source := path.with_name("rows.txt")).write_text(text)
    ds = gb.Dataset(source, **options)
    with pytest.raises(ValueError, match=rf"to be read \({next(iter(options))}\)"):
        ds.save_binary(path)
    ds.save_binary(path, exact=False)
    assert_same_features(gb.Dataset(path), ds)


def test_names_that_moved_to_other_columns_are_refused(path):
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    with pytest.raises(ValueError, match="feature_name gave to other columns"):
        gb.Dataset(frame, [0, 1], feature_name=["b", "a"]).save_binary(path)
    gb.Dataset(frame, [0, 1], feature_name=["a", "c"]).save_binary(path)
    assert gb.Dataset(path).feature_names == ("a", "c")


@pytest.mark.parametrize("kind", [gb.DMatrix, gb.QuantileDMatrix])
def test_the_bins_of_a_matrix_are_written_on_request(path, kind):
    X = np.random.default_rng(0).integers(-4, 9, (300, 2)).astype(float)
    X[::5, 0] = np.nan
    ds = gb.Dataset(kind(X, np.nan_to_num(X, nan=9).sum(axis=1)))
    with pytest.raises(ValueError, match="read raw values as XGBoost does"):
        ds.save_binary(path)
    ds.save_binary(path, exact=False)
    theirs = lgb.train(SETTINGS, lgb.Dataset(path, params={"max_bin": ds._options.max_bin}), 4)
    assert theirs.predict(X) == pytest.approx(gb.train(SETTINGS, ds, 4).predict(X))


@pytest.mark.parametrize(
    ("shape", "label", "message"),
    [((3, 1), np.ones((3, 2)), "not 2"), ((0, 1), [], "no rows"), ((1, 0), [1], "no features")],
)
def test_what_lightgbm_could_not_use_is_refused(path, shape, label, message):
    with pytest.raises(ValueError, match=message):
        gb.Dataset(np.ones(shape), label).save_binary(path)
    assert not path.exists()


@pytest.mark.parametrize("name", ["a b", "a,b", "[a]", 'a"', "a\nb", "a\0", "", "\ud800"])
def test_names_that_lightgbm_cannot_keep_are_refused(path, name):
    ds = gb.Dataset(np.eye(2), [0, 1], feature_name=["fine", name])
    for write in lambda: ds.save_binary(path), ds.serialize_reference:
        with pytest.raises(ValueError, match="cannot keep the feature name") as caught:
            write()
        assert repr(name) in str(caught.value)


def test_other_names_survive_the_model_text(path):
    names = ["größe", "a=b", "it's", "x.y/z"]
    gb.Dataset(np.eye(4), np.arange(4), feature_name=names).save_binary(path)
    assert lgb.train(SETTINGS, lgb.Dataset(path), 1).feature_name() == names
