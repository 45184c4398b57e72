"""Setting several fields, slicing, extending, copying and clearing."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.inputs.meta_info import FIELDS
from tests.api.matrix.tables import all_fields, assert_same_info


@pytest.fixture
def info():
    info = gb.DMatrix(np.ones((6, 2)), **all_fields()).info
    info.set_info(position=np.arange(6), position_ids=[*"abcdef"], label_idx=1)
    info.data_split_mode = "col"
    assert all(getattr(info, name) is not None for name in FIELDS)
    return info


def test_a_copy_has_everything_and_is_independent(info):
    for twin in info.copy(), pickle.loads(pickle.dumps(info)):
        assert_same_info(twin, info)
        assert (twin.nnz, twin.data_split_mode) == (12, "col")
        twin.label = None
        assert info.label is not None


def test_clear_unsets_every_field(info):
    info.clear()
    assert_same_info(info, gb.DMatrix(np.ones((6, 2))).info)


def test_extend_joins_the_rows_the_groups_and_the_counts(info):
    both = info.extend(info)
    assert (both.n_rows, both.n_features, both.nnz, info.n_rows) == (12, 2, 24, 6)
    assert both.group_ptr.tolist() == [0, 1, 3, 6, 7, 9, 12]
    assert_array_equal(both.base_margin, np.tile(info.base_margin, (2, 1)))
    assert_same_info(both.slice(range(6, 12)), info.slice(range(6)))


@pytest.mark.parametrize("name", sorted(FIELDS.keys() - {"group_ptr", "position_ids", "label_idx"}))
def test_extend_needs_the_same_fields_on_both_sides(info, name):
    other = info.copy()
    setattr(other, name, None)
    for first, second in (info, other), (other, info):
        with pytest.raises(ValueError, match=name):
            first.extend(second)


@pytest.mark.parametrize(
    "change",
    [{"feature_names": ["a", "b"]}, {"feature_types": ["c", "q"]}, {"label": np.ones(6)}],
)
def test_extend_needs_the_same_schema(info, change):
    other = info.copy()
    other.set_info(**change)
    with pytest.raises(ValueError, match=next(iter(change))):
        info.extend(other)


def test_extend_checks_the_width_and_the_limit():
    for width in 0, 3:
        with pytest.raises(ValueError, match=f"the earlier ones have {width}"):
            gb.MetaInfo(1, width).extend(gb.MetaInfo(1, 2))
    with pytest.raises(ValueError, match="rows exceed the limit"):
        gb.MetaInfo(2**30, 1).extend(gb.MetaInfo(2**30, 1))


def test_a_slice_takes_every_field(info):
    taken = info.slice([2, 1])
    for name in "label", "weight", "base_margin", "label_lower_bound", "label_upper_bound":
        assert_array_equal(getattr(taken, name), getattr(info, name)[[2, 1]])
    assert (taken.group_weight.tolist(), taken.position.tolist()) == ([4], [2, 1])
    assert (taken.feature_names, taken.data_split_mode) == (info.feature_names, "col")


@pytest.mark.parametrize("rows", [[1], [1, 1], [1, 0, 2], [3, 4, 4], [3, 4, 5, 3]])
def test_a_slice_must_not_split_a_group(info, rows):
    with pytest.raises(ValueError, match="the rows split group"):
        info.slice(rows)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": [np.nan] * 6}, "label must be finite"),
        ({"label": np.ones((2, 6))}, r"label has shape \(2, 6\)"),
        ({"base_margin": np.ones((3, 4))}, r"has shape \(3, 4\)"),
        ({"base_margin": np.ones(7)}, r"has shape \(7,\)"),
        ({"label_lower_bound": np.ones(5)}, r"label_lower_bound has shape \(5,\)"),
        ({"label_upper_bound": [np.nan] * 6}, "must be a number or an infinity"),
        ({"group": [1, 1, 1]}, "adds up to 3 for 6 rows"),
        ({"group": [2**32, 3, 3]}, "whole numbers"),
        ({"group": [3, 3]}, "group_weight is for 3 groups"),
        ({"qid": [1, 2, 1, 3, 3, 3]}, "among those of qid 1"),
        ({"group_weight": [1, 2]}, "there are 3 groups"),
        ({"feature_types": ["q", "text"]}, "a feature type cannot be 'text'"),
        ({"feature_weights": [1, -1]}, "must not be negative"),
        ({"data_split_mode": "column"}, "did you mean 'col'"),
    ],
)
def test_every_check_runs_and_a_refusal_changes_nothing(info, fields, message):
    before = info.copy()
    with pytest.raises(ValueError, match=message):
        info.set_info(weight=np.ones(6), **fields)
    assert_same_info(info, before)


def test_only_flat_input_is_reshaped():
    info = gb.MetaInfo(2, 1)
    info.set_info(label=np.arange(6), base_margin=np.arange(4))
    assert (info.label.tolist(), info.base_margin.shape) == ([[0, 1, 2], [3, 4, 5]], (2, 2))
    gb.MetaInfo(0, 1).set_info(base_margin=np.empty((0, 3)))


def test_qids_do_not_wrap_and_need_not_ascend():
    info = gb.MetaInfo(4, 1)
    info.set_info(qid=[2**32 + 1, 1, 1, 0], group_weight=[2, 3, 4], weight=[1, 1, 2, 2])
    assert (info.group_ptr.tolist(), info.row_weights.tolist()) == ([0, 1, 3, 4], [2, 3, 6, 8])
    with pytest.raises(TypeError, match="only one of group, qid"):
        info.set_info(qid=[1] * 4, group=[4])
    with pytest.raises(ValueError, match="group_weight needs groups"):
        gb.MetaInfo(1, 1).group_weight = [1]


def test_the_order_of_absolute_labels_is_stable_and_never_stale():
    info = gb.MetaInfo(4, 1)
    with pytest.raises(ValueError, match="needs one label for each row"):
        info.label_abs_sort()
    info.label = [2, -1, -2, 1]
    assert info.label_abs_sort().tolist() == [1, 3, 0, 2]
    info.label = [0, -3, 2, 1]
    assert info.label_abs_sort().tolist() == [0, 3, 2, 1]


def test_has_categorical_follows_the_types(info):
    assert not info.has_categorical
    info.feature_types = ["q", "c"]
    assert info.has_categorical
