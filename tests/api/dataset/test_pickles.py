"""The files in data/pickles must stay readable, so they are never made again."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.kernels.binning.bounds import ZERO
from tests.api.dataset.tables import (
    FORMS,
    OPTIONS,
    SEEDS,
    assert_same,
    bins_of,
    random_fields,
    random_table,
    raw_of,
)

PICKLES = Path(__file__).parents[2] / "data" / "pickles"


def load(name, version=1):
    return pickle.loads((PICKLES / f"v{version}" / f"{name}.pkl").read_bytes())


def test_a_version_1_mapper_opens():
    mapper = load("bin_mapper")
    assert mapper.upper_bounds.tolist() == [-1.5, 0.25, 8, np.inf]
    assert (mapper.missing_type, mapper.missing_bin, mapper.most_freq_bin) == ("zero", 1, 1)
    assert mapper.value_to_bin([-2, np.nan, 8, 9]).tolist() == [0, 1, 2, 3]


def test_a_version_1_dataset_opens():
    ds = load("dataset")
    x, zero, c = ds.bin_mappers
    assert ds.feature_names == ("x", "zero", "c")
    assert (ds.info.label.tolist(), ds.info.weight.tolist()) == ([0, 1, 0, 1, 1], [1, 2, 3, 4, 5])
    assert_array_equal(x.upper_bounds, [ZERO, 1.25, np.inf, np.nan])
    assert (zero.n_bins, c.levels, c.categories.tolist()) == (0, ("a", "b"), [-1, 1])
    assert c.most_freq_bin == 1
    hist = ds.construct_histograms(np.column_stack([ds.info.label, ds.info.weight]))
    assert hist.T.tolist() == [[0, 1, 1, 1, 1, 2], [0, 5, 5, 5, 4, 11]]
    assert ds.split("x", 1)[0].tolist() == [0, 3]


def test_a_version_1_dataset_serves_as_a_reference():
    later = pd.DataFrame({"c": pd.Categorical(["b", "z"]), "zero": 0.0, "x": [np.nan, 9]})
    ds = gb.Dataset(later, reference=load("dataset"), max_bin=4, forced_bins={"x": [1.25]})
    assert (ds.feature_bins("x").tolist(), ds.feature_bins("c").tolist()) == ([3, 2], [1, 0])


@pytest.mark.parametrize("protocol", [2, 5, "deepcopy"])
def test_a_round_trip_keeps_mappers_bins_and_histograms(mixed, protocol):
    deep = protocol == "deepcopy"
    ds = copy.deepcopy(mixed) if deep else pickle.loads(pickle.dumps(mixed, protocol))
    assert (ds.bin_mappers, ds.feature_names) == (mixed.bin_mappers, mixed.feature_names)
    assert not ds.feature_bins(0).flags.writeable
    stats = np.random.default_rng(0).normal(size=(ds.n_rows, 2))
    for rows in None, np.arange(0, ds.n_rows, 3):
        hists = (each.construct_histograms(stats, rows=rows) for each in (ds, mixed))
        assert_array_equal(*hists)


@pytest.mark.parametrize("shape", [(0, 2), (3, 0)])
def test_an_empty_dataset_makes_the_round_trip(shape):
    ds = gb.Dataset(np.ones(shape), bin_mappers=[gb.BinMapper([1])] * shape[1])
    assert repr(pickle.loads(pickle.dumps(ds))) == repr(ds)


def test_a_version_2_dataset_opens():
    """It holds feature "x" as a column, "c" as entries, and its raw values compressed."""
    ds = load("dataset", 2)
    assert ds.feature_names == ("x", "zero", "c")
    assert bins_of(ds).T.tolist() == [[1, 2, 3, 1, 2], [0] * 5, [1, 1, 0, 1, 1]]
    assert_array_equal(raw_of(ds).T, [[1, 2, np.nan, 1, 3], [0] * 5, [1, 1, np.nan, 1, 1]])
    assert_array_equal(ds.bin_mappers[0].upper_bounds, [ZERO, 1.25, np.inf, np.nan])
    assert (ds.bin_mappers[2].levels, ds.bin_mappers[2].most_freq_bin) == (("a", "b"), 1)
    assert ds.feature_infos == ("[1:3]", "none", "-1:1")
    assert (ds._options.forced_bins, ds._table.storage) == ({0: (1.25,)}, (False, True))
    for info in ds.info, load("meta_info", 2):
        assert (info.label.tolist(), info.group_ptr.tolist()) == ([0, 1, 0, 1, 1], [0, 2, 5])
        assert info.position.tolist() == [0, 1, 0, 1, 2]


@FORMS
@given(seed=SEEDS, protocol=st.sampled_from([2, 4, 5]), flag=st.booleans())
def test_a_round_trip_keeps_everything(form, seed, protocol, flag):
    rng = np.random.default_rng(seed)
    X = random_table(rng)
    ds = gb.Dataset(
        form(X), **random_fields(rng), group=[9, 341], free_raw_data=False, enable_bundle=flag,
        forced_bins={0: [0.5]}, n_threads=2, **OPTIONS,
    )  # fmt: skip
    loaded = pickle.loads(pickle.dumps(ds, protocol))
    assert_same(loaded, ds)
    assert_array_equal(raw_of(loaded), X)
    assert type(loaded.get_data()) is type(ds.get_data())
    assert (loaded.feature_infos, loaded._options) == (ds.feature_infos, ds._options)
    assert (loaded._table.storage, loaded._n_threads) == ((flag, True), 2)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_has_fields_of_its_own(copied):
    ds = gb.Dataset(np.eye(2), [0, 1])
    copied(ds).info.label = [5, 5]
    assert ds.info.label.tolist() == [0, 1]


def test_a_newer_format_asks_for_an_upgrade(small):
    for original, version in (small, 4), (small.info, 3), (small.bin_mappers[0], 2):
        state = original.__getstate__()
        assert state["version"] == version
        with pytest.raises(ValueError, match=f"up to {version}; upgrade gbjit"):
            object.__new__(type(original)).__setstate__(state | {"version": version + 1})


def test_a_version_1_bin_out_of_range_never_reaches_a_kernel(small):
    bins = [np.full(5, 5, np.uint8), None, small.feature_bins(2)]
    state = small.__getstate__() | {"version": 1, "mappers": (*small.bin_mappers,), "bins": bins}
    with pytest.raises(ValueError, match="feature 0 has 5 bins"):
        object.__new__(gb.Dataset).__setstate__(state)


def compressed(indices):
    return {"data": np.ones(2), "indices": np.int32(indices), "indptr": np.int32([0] + [2] * 5)}


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("info", gb.MetaInfo(5, 4), "3 mappers for 4 features"),
        ("info", gb.MetaInfo(2, 3), "shape|outside the 2 rows"),
        ("info", None, "not a MetaInfo"),
        ("mappers", {}, "need n_bins"),
        ("levels", {3: ("a",)}, "feature 3 is out of range"),
        ("columns", [{"features": np.int64([0]), "bins": np.uint8([[5] * 5])}], "0 has 5 bins"),
        ("column_names", ("a",), "1 feature names for 3"),
        ("options", {"max_bin_by_feature": [2]}, "1 entries for 3"),
        ("options", {"forced_bins": {3: [1]}}, "feature 3 is out of range"),
        ("storage", {"enable_bundle": "no"}, "True or False"),
        ("raw", np.ones((4, 3)), r"shape \(4, 3\)"),
        ("raw", np.ones((5, 3), object), "cannot be object"),
        ("raw", compressed([0, 3]), "holds 3"),
        ("raw", compressed([1, 0]), "not in column order"),
    ],
)
def test_a_corrupt_state_is_refused(small, field, value, message):
    with pytest.raises(ValueError, match=f"pickled dataset is corrupt: .*({message})"):
        object.__new__(gb.Dataset).__setstate__(small.__getstate__() | {field: value})
