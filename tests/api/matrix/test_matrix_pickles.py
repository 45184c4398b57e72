"""The stored files must stay readable, so they are never made again."""

import copy
import pickle

import numpy as np
import pytest

import gbjit as gb
from tests.api.boosting.test_model_file import DATA
from tests.api.dataset.test_pickles import load
from tests.api.matrix.tables import TYPES, all_fields, assert_same_matrix, mixed, towns

BOTH = pytest.mark.parametrize("make", [gb.DMatrix, gb.QuantileDMatrix])


def stored(make):
    frame = towns("Rome", "Oslo", None, "Rome", "Bern", "Oslo", ages=[1, 2, 2, -9, 4, 0])
    frame = frame.assign(flat=5, rare=[np.nan] * 5 + [3])
    fields = all_fields(6, 4) | {"feature_names": None, "feature_types": None}
    return make(frame, **fields, missing=-9)


@pytest.mark.parametrize(
    ("make", "name"), [(gb.DMatrix, "dmatrix"), (gb.QuantileDMatrix, "quantile_dmatrix")]
)
def test_a_version_1_matrix_opens(make, name):
    matrix = load(name)
    assert_same_matrix(matrix, stored(make))
    assert gb.Dataset(matrix).check_align(gb.Dataset(stored(make)))


def test_version_2_models_keep_xgboosts_way_of_reading():
    rows = towns(*["Rome"] * 4, ages=[2 - 1e-9, 1.9, -9, np.nan]).assign(flat=0, rare=0)
    boosters = load("booster", 2), gb.Booster.load(DATA / "models" / "v2" / "booster.json")
    for model in load("tree", 2), *boosters:
        assert model.predict(rows).tolist() == [7, 3, 7, 7]
    assert load("bin_mapper", 2).value_to_bin(rows["age"]).tolist() == [2, 1, 4, 4]


@BOTH
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_equal_and_independent(make, clone):
    for matrix in stored(make), make(mixed(), feature_types=TYPES), make(np.ones((0, 2))):
        twin = clone(matrix)
        assert_same_matrix(twin, matrix)
        assert gb.Dataset(twin).check_align(gb.Dataset(matrix))
        twin.info.position = np.zeros(twin.n_rows)
        assert matrix.info.position is None


@BOTH
def test_a_newer_format_asks_for_an_upgrade(make):
    with pytest.raises(ValueError, match="upgrade gbjit"):
        object.__new__(make).__setstate__(stored(make).__getstate__() | {"version": 3})


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (gb.DMatrix, {"info": gb.MetaInfo(6, 2)}),
        (gb.DMatrix, {"info": gb.MetaInfo(7, 4)}),
        (gb.DMatrix, {"levels": {9: ("a",)}}),
        (gb.QuantileDMatrix, {"info": gb.MetaInfo(5, 4)}),
        (gb.QuantileDMatrix, {"columns": []}),
        (gb.QuantileDMatrix, {"cuts": ([0, 2, 3, 5, 7], [0, 1, 0, 0, 1, 0, 1])}),
    ],
)
def test_a_corrupt_pickle_never_reaches_a_kernel(make, change):
    with pytest.raises(ValueError, match=f"this pickled {make.__name__} is corrupt"):
        object.__new__(make).__setstate__(stored(make).__getstate__() | change)
