"""The files in data/pickles/v1 must stay readable, so they are never made again."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gbjit as gb
from gbjit.api.bins.tally import ZERO

V1 = Path(__file__).parents[2] / "data" / "pickles" / "v1"


def load(name):
    return pickle.loads((V1 / f"{name}.pkl").read_bytes())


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


def test_a_newer_format_asks_for_an_upgrade(small):
    for original in small, small.bin_mappers[0]:
        with pytest.raises(ValueError, match="upgrade gbjit"):
            object.__new__(type(original)).__setstate__(original.__getstate__() | {"version": 2})


def test_a_stored_bin_out_of_range_never_reaches_a_kernel(small):
    state = small.__getstate__()
    state["bins"][0] = np.full(5, 5, np.uint8)
    with pytest.raises(ValueError, match="feature 0 has 5 bins"):
        object.__new__(gb.Dataset).__setstate__(state)
