"""Arguments that come with a path."""

import numpy as np
import pandas as pd
import pytest

import gbjit as gb
from tests.api.dataset.files.samples import assert_same_features

ROW = np.arange(60)
X = np.column_stack([ROW / 4, ROW % 4, np.nan * ROW])
OPTIONS = {"max_bin": 7, "forced_bins": {0: [2.0]}, "categorical_feature": [1, 2]}


@pytest.fixture(params=["save", "save_binary"])
def ds(request, path):
    ds = gb.Dataset(X, ROW, feature_name=["x", "c", "void"], **OPTIONS)
    getattr(ds, request.param)(path)
    return ds


def test_arguments_that_repeat_the_file_are_accepted(ds, path):
    for arguments in (
        OPTIONS,
        {"categorical_feature": ["c"], "forced_bins": {"x": [2]}},
        {"reference": ds},
        {"bin_mappers": ds.bin_mappers},
    ):
        assert gb.Dataset(path, **arguments).bin_mappers[:2] == ds.bin_mappers[:2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_bin": 8}, "max_bin is 8, but .* was binned with 7"),
        ({"use_missing": False}, "use_missing is False"),
        ({"forced_bins": {0: [3.0]}}, "forced_bins is"),
        ({"categorical_feature": []}, "leaves out feature 1"),
        ({"categorical_feature": [0, 1]}, "lists feature 0"),
        ({"bin_mappers": {"x": gb.BinMapper([1])}}, "other bins for feature 0"),
        ({"free_raw_data": False}, "does not hold the raw values"),
    ],
)
def test_arguments_that_disagree_are_refused(ds, path, arguments, message):
    with pytest.raises(ValueError, match=message) as caught:
        gb.Dataset(path, **arguments)
    assert str(path) in str(caught.value)


def test_a_reference_with_other_bins_is_refused(ds, path):
    with pytest.raises(ValueError, match="has 3 features, but the reference has 2"):
        gb.Dataset(path, reference=gb.Dataset(X[:, :2]))
    with pytest.raises(ValueError, match="other bins than the reference for feature 1"):
        gb.Dataset(path, reference=gb.Dataset(X, **OPTIONS | {"categorical_feature": [2]}))


def test_our_format_knows_its_seed(path):
    gb.Dataset(X).save(path)
    with pytest.raises(ValueError, match="data_random_seed is 5"):
        gb.Dataset(path, data_random_seed=5)


def test_what_lightgbm_does_not_record_comes_from_the_arguments(path):
    frame = pd.DataFrame({"c": pd.Categorical(["a", "b", "c"] * 20), "x": ROW, "void": np.nan})
    train = gb.Dataset(frame, ROW, categorical_feature=["c", "void"], data_random_seed=5)
    assert repr(train.bin_mappers[2]) == "<BinMapper: unusable>"
    with pytest.raises(ValueError, match="levels"):
        train.save_binary(path)
    train.save_binary(path, exact=False)
    opened = gb.Dataset(path, reference=train, data_random_seed=5)
    assert opened._options == train._options
    assert_same_features(opened, train)
