"""MetaInfo.

tests/data/pickles/v1/meta_info.pkl is of format 1 and must never be rewritten. It holds the
fields that the `info` fixture sets.
"""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gbjit import Dataset, MetaInfo
from gbjit.api.inputs import meta_info

V1 = Path(__file__).parents[2] / "data" / "pickles" / "v1"
FIELDS = [[1, -2], [0.5, 4], [5, 6]], [1, 0, 2.5], ("distance, km", "größe")


@pytest.fixture
def info():
    info = MetaInfo(3, 2)
    info.label, info.weight, info.feature_names = FIELDS
    return info


def fields(info):
    return info.label.tolist(), info.weight.tolist(), info.feature_names


def test_fields_are_none_until_set_and_can_be_unset(info):
    assert repr(info) == "<MetaInfo: 3 rows, 2 features; label, weight, feature_names>"
    info.label = info.weight = info.feature_names = None
    for empty in info, MetaInfo(3, 2):
        assert (empty.label, empty.weight, empty.feature_names) == (None, None, None)
        assert repr(empty) == "<MetaInfo: 3 rows, 2 features; empty>"


@pytest.mark.parametrize("name", ["label", "weight"])
@pytest.mark.parametrize(
    "value",
    [
        [1, 0, 1],
        [[1], [0], [1]],
        np.array([True, False, True]),
        np.array([1, 9, 0, 9, 1], ">f8")[::2],
        pd.Series([1, 0, 1], index=[2, 1, 0], dtype="Int64"),
        pd.DataFrame({"y": [1.0, 0, 1]}),
        pl.Series([True, False, True]),
        pa.array([1, 0, 1]),
        pa.chunked_array([[1], [0, 1]]),
    ],
)
def test_one_column_of_any_kind_becomes_flat_float32(info, name, value):
    setattr(info, name, value)
    stored = getattr(info, name)
    assert (stored.dtype, stored.tolist()) == (np.float32, [1, 0, 1])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_one_target_per_column(info, make):
    info.label = make({"a": [1, 2, 3], "b": [0.5, 0, -1]})
    assert info.label.tolist() == [[1, 0.5], [2, 0], [3, -1]]
    assert info.label.flags.c_contiguous


@pytest.mark.parametrize("name", ["label", "weight"])
def test_arrays_are_copied_in_and_read_only_out(info, name):
    given = np.float32([1, 2, 3])
    setattr(info, name, given)
    given[:] = np.nan
    assert getattr(info, name).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="WRITEABLE"):
        getattr(info, name).flags.writeable = True


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("label", [0, np.nan, 1], ValueError, "label must be finite as float32, but row 1 is nan"),
        ("label", [[0, 0], [0, 0], [0, 1e39]], ValueError, "row 2 is inf"),
        ("label", np.ma.masked_equal([1, 2, 3], 2), ValueError, "row 1 is nan"),
        ("label", pl.Series([1, 2, None]), ValueError, "row 2 is nan"),
        ("label", pl.DataFrame({"a": [1, 2, 3], "b": [None, 1, 1]}), ValueError, "row 0 is nan"),
        ("label", np.ones((2, 3)), ValueError, r"shape \(2, 3\), but there are 3 rows"),
        ("label", np.ones(6), ValueError, r"shape \(6,\)"),
        ("label", np.ones((3, 0)), ValueError, r"shape \(3, 0\)"),
        ("label", np.ones((3, 1, 1)), ValueError, r"shape \(3, 1, 1\)"),
        ("label", 1.0, ValueError, r"shape \(\)"),
        ("label", ["a", "b", "c"], TypeError, "label must hold real numbers"),
        ("label", pd.Series(["a", "b", "c"]), TypeError, "label has the type .*to numbers"),
        ("weight", [1, 1], ValueError, "there are 3 rows"),
        ("weight", [1, 1, -2], ValueError, "must not be negative, but row 2 is -2"),
        ("weight", [np.inf, 1, 1], ValueError, "weight must be finite"),
        ("weight", np.ones((3, 2)), ValueError, "one number per row"),
        ("feature_names", ["a"], ValueError, "1 feature names for 2 features"),
        ("feature_names", ["a", "a"], ValueError, "'a' occurs 2 times"),
        ("feature_names", "ab", TypeError, "a sequence of strings"),
        ("feature_names", {"a", "b"}, TypeError, "a sequence of strings"),
        ("feature_names", [0, 1], TypeError, "a sequence of strings"),
        ("labels", [1, 2, 3], AttributeError, "labels"),
        ("n_rows", 4, AttributeError, "n_rows"),
    ],
)
def test_a_bad_value_is_refused_and_nothing_changes(info, name, value, error, message):
    with pytest.raises(error, match=message):
        setattr(info, name, value)
    assert fields(info) == FIELDS


@pytest.mark.parametrize("make", [list, np.array, pd.Index, iter])
def test_names_become_a_tuple_of_plain_strings(info, make):
    info.feature_names = make(["[a].[b]", ""])
    assert repr(info.feature_names) == "('[a].[b]', '')"


def test_no_rows_is_a_valid_shape():
    info = MetaInfo(0, 0)
    info.label, info.weight, info.feature_names = np.empty((0, 2)), [], []
    assert (info.label.shape, info.weight.shape, info.feature_names) == ((0, 2), (0,), ())


@pytest.mark.parametrize(
    ("size", "error"), [(-1, ValueError), (2**31, ValueError), (1.0, TypeError)]
)
def test_a_bad_shape_is_refused(size, error):
    with pytest.raises(error, match="n_rows must be"):
        MetaInfo(size, 1)
    with pytest.raises(error, match="n_features must be"):
        MetaInfo(1, size)


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_has_every_field_and_is_independent(info, copied):
    other = copied(info)
    assert (other.n_rows, other.n_features, fields(other)) == (3, 2, FIELDS)
    assert not other.label.flags.writeable
    other.weight = None
    assert fields(info) == FIELDS


def test_a_file_of_format_1_opens():
    info = pickle.loads((V1 / "meta_info.pkl").read_bytes())
    assert (info.n_rows, info.n_features, fields(info)) == (3, 2, FIELDS)


def test_a_future_format_is_refused(info, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(meta_info, "PICKLE_VERSION", 99)
        stream = pickle.dumps(info)
    with pytest.raises(ValueError, match=r"has format 99.*upgrade gbjit"):
        pickle.loads(stream)


def test_a_margin_keeps_float64_and_has_a_column_for_each_output(info):
    info.base_margin = [[0.1], [1e300], [3]]
    assert info.base_margin.tolist() == [0.1, 1e300, 3]
    info.base_margin = given = np.asfortranarray(FIELDS[0])
    given[:] = 0
    assert (info.base_margin.tolist(), info.base_margin.flags.writeable) == (FIELDS[0], False)


@pytest.mark.parametrize("ptr", [[0, 1, 1, 3], np.float32([0, 1, 1, 3]), pl.Series([0, 1, 1, 3])])
def test_group_ptr_becomes_int64_and_allows_empty_groups(info, ptr):
    info.group_ptr = ptr
    assert (info.group_ptr.dtype, info.group_ptr.tolist()) == (np.int64, [0, 1, 1, 3])
    assert not info.group_ptr.flags.writeable


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("base_margin", [0, np.inf, 0], "must be finite as float64, but row 1"),
        ("base_margin", np.ones(6), "there are 3 rows"),
        *(("group_ptr", p, "must rise from 0") for p in ([], [1, 3], [0, 4], [0, 2, 1, 3])),
        *(("group_ptr", [0, n, 3], "whole numbers") for n in (-1, 1.5, np.nan, 2**60)),
        ("group_ptr", [[0, 3]], "1-D"),
    ],
)
def test_a_bad_margin_or_group_ptr_is_refused(info, name, value, message):
    with pytest.raises(ValueError, match=message):
        setattr(info, name, value)
    assert getattr(info, name) is None


def test_a_dataset_takes_group_sizes_and_init_score_and_pickles_them():
    ds = Dataset(np.eye(3), group=pd.Series([2, 0, 1]), init_score=FIELDS[0])
    for info in ds.info, pickle.loads(pickle.dumps(ds)).info:
        assert (info.group_ptr.tolist(), info.base_margin.tolist()) == ([0, 2, 2, 3], FIELDS[0])
    other = Dataset(np.eye(3), reference=ds).info
    assert (other.group_ptr, other.base_margin) == (None, None)


@pytest.mark.parametrize(
    ("group", "message"), [([0, 0, 1], "adds up to 1 for 3 rows"), ([4, -1], "whole"), (3, "1-D")]
)
def test_group_sizes_must_cover_the_rows(group, message):
    with pytest.raises(ValueError, match=message):
        Dataset(np.eye(3), group=group)


@pytest.mark.parametrize("make", [list, np.float64, pl.Series, lambda x: np.array(x)[:, None]])
def test_positions_become_int32(info, make):
    info.position = make([-(2**31), 0, 2**31 - 1])
    assert (info.position.dtype, info.position.tolist()) == (np.int32, [-(2**31), 0, 2**31 - 1])
    assert not info.position.flags.writeable


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *(([0, n, 0], "fit int32, but row 1 is") for n in (0.5, np.nan, np.inf, 2**31, 2.0**31)),
        (np.uint64([0, 0, 2**64 - 1]), "row 2 is 18446744073709551615"),
        (pl.Series([1, None, 1]), "row 1 is missing"),
        ([1, 2], "one number for each of 3 rows"),
        (np.ones((3, 2)), "one number for each of 3 rows"),
    ],
)
def test_a_bad_position_is_refused(info, value, message):
    with pytest.raises(ValueError, match=message):
        info.position = value
    assert info.position is None


def test_query_weights_follow_the_weights_and_the_groups(info):
    assert info.query_weights is None
    info.group_ptr = [0, 2, 2, 3]
    assert (info.query_weights.dtype, info.query_weights.tolist()) == (np.float32, [0.5, 0, 2.5])
    info.weight = [3e38, 3e38, 0]
    assert info.query_weights[0] == np.float32(3e38)
    info.weight = None
    assert info.query_weights is None
    with pytest.raises(AttributeError, match="query_weights"):
        info.query_weights = [1, 1, 1]
