"""Files with an origin, and a pickle of `ds.bin_mappers`. They must never be written again.

`stored` shows how the former were made. The latter is of the release before origins.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from gbjit.api.trees.tree import data_of
from tests.api.boosting.problems import shop

DATA = Path(__file__).parent / "data"
TEXT = "size,late\n" + "1,0\n2,0\n-9,6\n" * 20
OPTIONS = {"label_column": "late", "na_values": "-9"}
QUARTERS = pd.DataFrame(
    {"q": pd.Categorical(pd.period_range("2024Q1", periods=2, freq="Q").repeat(30))}
)


def stored(path):
    ds = gb.Dataset(path, **OPTIONS).add_features_from(gb.Dataset(QUARTERS))
    booster = gb.train({"learning_rate": 1, "num_leaves": 2}, ds, 1)
    return {
        "datasets/v3/dataset.gbjit": ds,
        "pickles/v4/dataset.pkl": ds,
        "models/v4/booster.json": booster,
        "pickles/v4/booster.pkl": booster,
        "pickles/v3/tree.pkl": booster.trees[0],
        "models/v5/booster.json": booster,
        "pickles/v5/booster.pkl": booster,
        "pickles/v4/tree.pkl": booster.trees[0],
        "pickles/v2/dmatrix.pkl": gb.DMatrix(path, **OPTIONS),
        "pickles/v2/quantile_dmatrix.pkl": gb.QuantileDMatrix(path, **OPTIONS),
    }


def opened(name):
    if name.endswith(".pkl"):
        return pickle.loads((DATA / name).read_bytes())
    return (gb.Booster.load if name.endswith(".json") else gb.Dataset)(DATA / name)


@pytest.fixture
def later():
    return QUARTERS[29:31].assign(size=[-9, 1])


@pytest.mark.parametrize("name", ["datasets/v3/dataset.gbjit", "pickles/v4/dataset.pkl"])
def test_a_dataset_keeps_its_na_values_and_periods(name, later):
    ds = opened(name)
    assert ds.bin_mappers[1].levels == tuple(QUARTERS["q"].cat.categories)
    assert ds.info.label[:3].tolist() == [0, 0, 6]
    sizes = gb.Dataset(later, reference=ds).feature_bins("size")
    assert_array_equal(sizes, ds.feature_bins("size")[[2, 0]])


@pytest.mark.parametrize(
    ("name", "base"),
    [("models/v4/booster.json", 0), ("pickles/v4/booster.pkl", 0), ("pickles/v3/tree.pkl", 2)],
)
def test_a_model_keeps_them(name, base, later):
    assert_allclose(opened(name).predict(later) + base, [6, 0], atol=1e-6)


@pytest.mark.parametrize(
    "name", ["models/v5/booster.json", "pickles/v5/booster.pkl", "pickles/v4/tree.pkl"]
)
def test_a_model_keeps_its_row_counts(name, later):
    model = opened(name)
    tree = model if isinstance(model, gb.Tree) else model.trees[0]
    assert_allclose(tree.predict(later), [4, -2], atol=1e-6)
    assert tree.leaf_counts[tree.apply(later)].tolist() == [20, 40]


def test_an_imported_model_opens():
    """LightGBM's random forest of two rounds on `shop()`, whose levels have no known columns."""
    booster = opened("models/v5/imported.json")
    assert booster.average_output and booster.n_trees == 2
    assert_allclose(booster.predict(shop()[0][:3]), [10.47794117, 4.45892245, 13.34740248])


@pytest.mark.parametrize("name", ["dmatrix", "quantile_dmatrix"])
def test_a_matrix_keeps_how_its_file_was_read(name, tmp_path):
    (path := tmp_path / "later.csv").write_text("size,late\n-9,5\n2,7\n")
    reference = gb.Dataset(opened(f"pickles/v2/{name}.pkl"))
    ds = gb.Dataset(path, reference=reference)
    assert ds.info.label.tolist() == [5, 7]
    assert_array_equal(ds.feature_bins(0), reference.feature_bins(0)[[2, 1]])


def test_all_of_a_datasets_mappers_open():
    size, town, constant = mappers = opened("pickles/v1/bin_mappers.pkl")
    assert size.value_to_bin([1, 2, 4, np.nan]).tolist() == [1, 2, 3, 4]
    assert (town.levels, town.is_categorical, constant.n_bins) == (("Bern", "Oslo"), True, 0)
    frame = pd.DataFrame({"size": [4.0], "town": pd.Categorical(["Oslo"]), "none": 0})
    ds = gb.Dataset(frame, bin_mappers=mappers)
    assert [ds.real_threshold(j, ds.feature_bins(j)[0]) for j in (0, 1)] == [np.inf, "Oslo"]


def test_a_view_opens():
    view = opened("pickles/v1/view.pkl")  # of [[1, 0], [2, 5], [1, 5], [NaN, 0]]
    hist = gb.kernels.construct_histograms(view, np.array([[1.0], [2], [4], [8]]))
    assert hist.ravel().tolist() == [0, 5, 2, 8, 9, 6]
    assert gb.kernels.split(view, 1, 0)[0].tolist() == [0, 3]


def test_an_estimator_keeps_its_hooks():
    model = opened("pickles/v2/regressor.pkl")
    assert (model.get_params()["sample"], model.get_params()["choose"]) == (every_other, None)
    assert_allclose(model.predict([[0.0], [1.0]]), [0, 6], atol=1e-6)
    assert opened("pickles/v1/regressor.pkl").get_params()["sample"] is None


def every_other(iteration, stats):
    return np.arange(0, len(stats), 2)


def linear(library):
    """How the models below were made, with `gb` and with `gb.lightgbm`."""
    ds = library.Dataset(RAMP, 2 * RAMP[:, 0], free_raw_data=False)
    return library.train({"linear_tree": True, "num_leaves": 2, "eta": 0.5}, ds, 2)


RAMP = np.arange(100.0)[:, None]


@pytest.mark.parametrize(
    "name", ["models/v6/booster.json", "pickles/v6/booster.pkl", "pickles/v1/lightgbm_booster.pkl"]
)
def test_a_model_keeps_its_linear_leaves_and_their_shrinkage(name):
    model, fresh, rows = opened(name), linear(gb), np.array([[10.5], [np.nan], [500]])
    assert_allclose(model.predict(rows), fresh.predict(rows))
    assert model.predict(rows)[2] > 500
    refitted = [each.refit(RAMP, RAMP[:, 0]).predict(rows) for each in (model, fresh)]
    assert_allclose(*refitted)


def test_a_tree_keeps_its_linear_leaves():
    assert [terms for _, terms in opened("pickles/v5/tree.pkl").leaf_models] == [
        pytest.approx(terms) for _, terms in linear(gb).trees[1].leaf_models
    ]


def test_an_earlier_model_is_refitted_at_its_learning_rate():
    trees = opened("models/v5/booster.json").trees
    assert [data_of(tree).shrinkage for tree in trees] == [1.0]
    assert data_of(opened("pickles/v4/tree.pkl")).shrinkage is None


@pytest.mark.parametrize("name", ["v3/ranker.pkl", "v3/lightgbm_regressor.pkl"])
def test_an_estimator_keeps_where_it_went_on_from(name):
    """Two rounds on RAMP after two others, with the labels RAMP // 50, and measured on them."""
    model = opened(f"pickles/{name}")
    (losses,), (best,) = (
        own["valid_0"].values() for own in (model.evals_result_, model.best_score_)
    )
    assert model.n_iter_ == model.best_iteration_ == 2 + 1 + losses.index(best)
    assert np.diff(model.predict([[0.0], [99.0]])) > 0


def test_the_boosters_of_a_cross_validation_open():
    folds = opened("pickles/v1/lightgbm_folds.pkl")  # two, of one round on RAMP and itself
    assert folds.num_trees() == [1, 1] and (np.diff(folds.predict(RAMP[::99])) > 0).all()


def test_the_datasets_of_a_lightgbm_script_open():
    """RAMP and itself in 4 bins, constructed; and its first ten rows to validate, not yet."""
    ds, valid = opened("pickles/v1/lightgbm_datasets.pkl")
    assert (ds.data, ds.feature_num_bin(0), valid.reference) == (None, 4, ds)
    assert_array_equal(ds.get_label(), RAMP[:, 0])
    assert_array_equal(valid.to_gbjit().feature_bins(0), ds.to_gbjit().feature_bins(0)[:10])
