"""What a user sets on data takes effect, or raises."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xgboost as xgb

import gbjit as gb

X = np.random.default_rng(0).integers(0, 9, (200, 2)).astype(float)
Y = X[:, 0]
# For each option, a value, and the default that it differs from.
OPTIONS = {
    "max_bin": (7, 255), "min_data_in_bin": (1, 3), "bin_construct_sample_cnt": (50, 200_000),
    "data_random_seed": (4, 1), "use_missing": (False, True), "zero_as_missing": (True, False),
    "feature_pre_filter": (True, False), "forced_bins": ({0: [2.2]}, {}),
}  # fmt: skip


@pytest.mark.parametrize("name", OPTIONS)
def test_an_explicit_default_is_not_overruled_by_existing_bins(name, tmp_path):
    value, default = OPTIONS[name]
    ds = gb.Dataset(X, **{name: value})
    ds.save(path := tmp_path / "saved")
    for source, options in (X, {"reference": ds}), (path, {}):
        assert gb.Dataset(source, **options).check_align(ds)
        assert gb.Dataset(source, **options, **{name: value}).check_align(ds)
        with pytest.raises(ValueError, match=f"{name} is .* was binned with"):
            gb.Dataset(source, **options, **{name: default})


def test_nor_by_a_matrix():
    matrix = gb.QuantileDMatrix(X, max_bin=5, missing=3)
    with pytest.raises(ValueError, match="max_bin is 255, but the QuantileDMatrix"):
        gb.Dataset(matrix, max_bin=255)
    with pytest.raises(ValueError, match="max_bin is 256, but that of ref is 5"):
        gb.QuantileDMatrix(X, ref=matrix, max_bin=256)
    with pytest.raises(ValueError, match="missing is nan, but it is 3"):
        gb.QuantileDMatrix(X, ref=matrix, missing=np.nan)
    assert gb.QuantileDMatrix(X, ref=matrix).nnz == matrix.nnz == (X != 3).sum()


def test_nor_by_the_stores_of_a_file(tmp_path):
    one_hot = sp.csr_array(np.eye(20)[np.arange(400) % 20])
    gb.Dataset(one_hot, enable_bundle=False, is_enable_sparse=False).save(path := tmp_path / "a")

    def kinds(**options):
        return {kind for kind, _ in gb.Dataset(path, **options).feature_groups}

    assert kinds() == kinds(enable_bundle=False) == {"4-bit"}
    assert kinds(enable_bundle=True) == {"bundle"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"categorical_feature": [1]}, "is categorical"),
        ({"bin_mappers": {1: gb.BinMapper([4])}}, "has its bins"),
    ],
)
def test_forced_bins_that_cannot_apply_are_refused(options, cause):
    with pytest.raises(ValueError, match=f"feature 1 {cause}.*no forced bins"):
        gb.Dataset(X, forced_bins={1: [2.5]}, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gb.Dataset(X, categorical_feature=[1]),
        lambda: gb.Dataset(X, categorical_feature=[1]).subset([1, 2]),
        lambda: pickle.loads(pickle.dumps(gb.Dataset(X, categorical_feature=[1]))),
        lambda: gb.QuantileDMatrix(X, feature_types=["q", "c"]),
        lambda: copy.copy(gb.QuantileDMatrix(X, feature_types=["q", "c"])),
    ],
)
def test_feature_types_cannot_contradict_the_bins(make):
    info = make().info
    info.feature_types = ["int", "c"]
    with pytest.raises(ValueError, match="feature 0 is binned already, as numerical"):
        info.feature_types = ["c", "c"]
    with pytest.raises(ValueError, match="feature 1 is binned already, as categorical"):
        info.set_info(feature_types=["q", "q"], label=np.ones(info.n_rows))
    assert (info.feature_types, info.label) == (("int", "c"), None)
    info.copy().feature_types = ["c", "q"]


def test_feature_types_of_raw_values_take_effect_when_set_later():
    matrix = gb.DMatrix(X)
    matrix.info.feature_types = ["c", "q"]
    assert [mapper.is_categorical for mapper in gb.Dataset(matrix).bin_mappers] == [True, False]


@pytest.mark.parametrize("make", [gb.Dataset, gb.DMatrix, gb.QuantileDMatrix])
def test_an_attribute_that_nothing_reads_is_refused(make):
    data = make(X, Y)
    for name, field in ("label", "label"), ("weight", "weight"), ("init_score", "base_margin"):
        with pytest.raises(AttributeError, match=f"set the {make.__name__}'s info.{field}"):
            setattr(data, name, Y)
    booster = gb.Booster()
    for holder, name in (data, "n_threads"), (data, "weights"), (booster, "learning_rate"):
        with pytest.raises(AttributeError, match=f"'{name}' cannot be set"):
            setattr(holder, name, 1)
    own = type("Own", (make,), {})(X, Y)
    own.eras = Y  # as for the user's own objective
    assert own.eras is Y


def test_a_matrixs_base_margin_is_not_left_out_unasked():
    matrix = gb.DMatrix(X, Y + 100, base_margin=np.full(200, 100))
    booster = gb.train({"learning_rate": 1, "min_data_in_leaf": 1}, gb.Dataset(matrix), 1)
    with pytest.raises(ValueError, match=r"has a base_margin.*raw_score=True"):
        booster.predict(matrix)
    np.testing.assert_allclose(booster.predict(matrix, raw_score=True), Y, atol=1e-5)


def test_category_codes_that_are_nearly_all_unused_are_refused():
    with pytest.raises(ValueError, match="3,145,725 for only 6 values; renumber"):
        gb.QuantileDMatrix([[0] * 3, [2**20 - 1] * 3], feature_types=["c"] * 3)


def test_best_iteration_cannot_promise_fewer_trees_than_predict_uses():
    booster = gb.train({}, gb.Dataset(X, Y), 4)
    with pytest.raises(ValueError, match="pass num_iteration=2"):
        booster.best_iteration = 2
    assert booster.best_iteration is None


def test_a_data_iters_cache_prefix_turns_on_external_memory(tmp_path):
    class Once(xgb.DataIter):
        def reset(self):
            self.left = [X]

        def next(self, give):
            return bool(self.left) and not give(data=self.left.pop())

    batches = Once(cache_prefix=str(tmp_path / "cache" / "rows"))
    assert gb.QuantileDMatrix(batches).cache_dir == tmp_path.resolve() / "cache"
    assert gb.DMatrix(batches, cache_dir=tmp_path).cache_dir == tmp_path.resolve()
    assert gb.DMatrix(Once()).cache_dir is None


def test_a_join_keeps_the_types_and_weights_that_only_one_side_has():
    typed = gb.Dataset(gb.DMatrix(X, feature_types=["int", "c"], feature_weights=[2, 3]))
    info = typed.add_features_from(gb.Dataset(gb.DMatrix(X), categorical_feature=[0])).info
    assert info.feature_types == ("int", "c", "c", "q")
    assert info.feature_weights.tolist() == [2, 3, 1, 1]


def test_a_subset_does_not_scatter_a_query():
    ds = gb.Dataset(X[:7], group=[3, 4])
    assert ds.subset([5, 3, 0]).info.group_ptr.tolist() == [0, 2, 3]
    assert ds.subset([0, 1, 2, 0, 1, 2, 3, 4, 5, 6]).info.group_ptr.tolist() == [0, 3, 6, 10]
    with pytest.raises(ValueError, match=r"query 1 are not adjacent.*sort the rows"):
        ds.subset([3, 0, 4])


@pytest.mark.parametrize(
    "make",
    [
        lambda X: gb.Dataset(X, categorical_feature=["offset"]),
        lambda X: gb.Dataset([X[:9], X[9:]], categorical_feature=["offset"]),
        lambda X: gb.Dataset(gb.DMatrix(X, feature_types=["c"])),
        lambda X: gb.QuantileDMatrix(X, feature_types=["c"]),
    ],
    ids=["table", "batches", "DMatrix", "QuantileDMatrix"],
)
def test_negative_categories_do_not_vanish(make):
    with pytest.raises(
        ValueError, match=r"column 'offset' has the category -3.*categorical column"
    ):
        make(pd.DataFrame({"offset": [-3, 0, 9] * 9}))
    assert make(pd.DataFrame({"offset": [-1, 0, 9] * 9})).n_rows == 27


def test_negative_levels_of_a_frame_are_categories():
    frame = pd.DataFrame({"offset": pd.Categorical([-3, -1, -7] * 30)})
    y = np.tile([1.0, 2, 4], 30)
    booster = gb.train({"learning_rate": 1}, gb.Dataset(frame, y), 1)
    np.testing.assert_allclose(booster.predict(frame), y, atol=1e-6)


def test_min_data_in_leaf_alone_is_sent_on_to_train():
    with pytest.raises(TypeError, match="give it to train"):
        gb.Dataset(X, min_data_in_leaf=5)


def test_labels_that_float32_would_blur_are_refused():
    with pytest.raises(ValueError, match="spans only 80; subtract an offset, such as 1700000000"):
        gb.Dataset(X, 1.7e9 + 10 * Y)
    for label in 1.7e9 + 1e4 * Y, np.full(200, 1.7e9 + 1):
        assert (gb.Dataset(X, label).info.label == label.astype(np.float32)).all()
