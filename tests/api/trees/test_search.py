"""find_best_split and split_gains."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gbjit as gb
from tests.api.trees.problems import (
    CUSTOM,
    MISSING,
    NO_VETO,
    PLAIN,
    mean_key,
    newton_gain,
    problem,
    with_unit_hessians,
)
from tests.oracles.brute_force import BruteForce
from tests.oracles.lightgbm_training import REPEATABLE

SEARCHES = gb.find_best_split, gb.split_gains


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("n_rows", [12, 400])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gain_params": (0, NO_VETO, 0)},  # an empty side gives NaN
        {"gain_params": (1, 3, -np.inf)},
        {"gain_params": (1, 3, np.inf)},
        {"gain_params": (1, 0, 1e9)},  # all of a feature's candidates tie
        {"category_key": mean_key},
        {"category_key": mean_key, "features": [2, 5]},
        {"min_data_in_leaf": 5},
    ],
)
def test_a_custom_gain_equals_brute_force(missing, n_rows, options):
    _, ds, stats = problem(1, missing)
    rows, options = np.random.default_rng(0).integers(0, ds.n_rows, n_rows), CUSTOM | options
    hist = ds.construct_histograms(stats, rows=rows, count="min_data_in_leaf" in options)
    brute = BruteForce(ds, stats, **options)
    assert_array_equal(gb.split_gains(ds, hist, **options), brute.gains(rows))
    split = gb.find_best_split(ds, hist, **options)
    assert (split.gain, split) == brute.best(rows)
    for sums, side in zip((split.left, split.right), brute.sides(split, rows), strict=True):
        assert_array_equal(sums[:2], stats[side].sum(axis=0))


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("feature", [0, 1, 3, 4, 5])
def test_the_built_in_gain_equals_brute_force(missing, feature):
    _, ds, stats = problem(2, missing)
    stats, rows = with_unit_hessians(stats), np.arange(0, ds.n_rows, 2)
    brute = BruteForce(ds, stats, newton_gain, PLAIN, min_data_in_leaf=25, features=[feature])
    hist = ds.construct_histograms(stats, rows=rows, features=[feature])
    rules = {"n_rows": len(rows), "lambda_l2": 1, "min_data_in_leaf": 25, "max_cat_to_onehot": 99}
    gains, expected = gb.split_gains(ds, hist, **rules), brute.gains(rows)
    tried = gains > -np.inf
    assert_allclose(gains[tried], expected[tried], atol=1e-7)
    # LightGBM leaves out only those candidates next to the bin of zero that repeat another.
    assert set(expected[~tried]) <= {*expected[tried], -np.inf}
    split = gb.find_best_split(ds, hist, **rules)
    assert split.gain == pytest.approx(expected.max())
    assert brute.rate(split, rows) == expected.max()


RULES = [
    {},
    {"lambda_l1": 300, "lambda_l2": 20, "min_gain_to_split": 5},
    {"max_delta_step": 5, "min_sum_hessian_in_leaf": 200},
    {"path_smooth": 30, "min_data_in_leaf": 60},
    {"min_data_per_group": 10, "cat_smooth": 2, "cat_l2": 1, "max_cat_threshold": 2},
]


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("lowest_hessian", [1, -1])
def test_each_feature_is_split_as_by_lightgbm(missing, rules, lowest_hessian):
    X, ds, stats = problem(3, missing)
    stats[stats[:, 1] == 1, 1] = lowest_hessian
    stats[X[:, 3] > 1, 1] = lowest_hessian  # whole bins of them
    hist = ds.construct_histograms(stats)
    params = REPEATABLE | MISSING[missing] | rules | {"max_bin": 10, "num_threads": 1}
    params |= {"num_leaves": 2, "objective": lambda *_: tuple(stats.T.copy())}
    for j in 0, 1, 3, 4, 5:
        theirs = lgb.Dataset(X[:, [j]], np.zeros(len(X)), categorical_feature=[0] * (j > 3))
        booster = lgb.train(params, theirs, 1)
        root = booster.dump_model()["tree_info"][0]["tree_structure"]
        split = gb.find_best_split(ds, hist, features=[j], **rules)
        assert (split is None) == ("split_gain" not in root)
        if split is not None:
            assert split.gain == pytest.approx(root["split_gain"], rel=1e-5)
            leaves = booster.predict(X[:, [j]], pred_leaf=True).ravel()
            assert_array_equal(ds.split(split)[1], np.flatnonzero(leaves))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [*RULES, CUSTOM, CUSTOM | {"category_key": mean_key}])
def test_the_best_split_has_the_greatest_of_the_gains(seed, options):
    _, ds, stats = problem(seed)
    hist = ds.construct_histograms(stats)
    gains = gb.split_gains(ds, hist, **options)
    assert gb.find_best_split(ds, hist, **options).gain == pytest.approx(gains.max())
    for j in 0, 1, 3, 6:
        own = gains[ds.bin_offsets[j] : ds.bin_offsets[j + 1]]
        if split := gb.find_best_split(ds, hist, features=[j], **options):
            assert own[split.threshold, int(split.default_left)] == own.max()
        else:
            assert own.max() <= options.get("min_gain_to_split", 0)


@pytest.mark.parametrize("options", [{}, CUSTOM])
def test_gains_short_of_the_minimum_are_reported_but_not_chosen(ds, stats, options):
    hist = ds.construct_histograms(stats)
    gains = gb.split_gains(ds, hist, **options)
    options = options | {"min_gain_to_split": gains.max() + 1e-3}
    assert gb.find_best_split(ds, hist, **options) is None
    assert_allclose(gb.split_gains(ds, hist, **options), gains, atol=1e-7)


def test_a_custom_gain_must_exceed_the_minimum_not_just_reach_it(ds, stats):
    options = {"gain": newton_gain, "gain_params": (1, 0, -2), "features": [0]}
    hist = ds.construct_histograms(stats)
    assert gb.find_best_split(ds, hist, min_gain_to_split=-2, **options) is None
    assert gb.find_best_split(ds, hist, min_gain_to_split=-3, **options).gain == -2


@pytest.mark.parametrize("options", [{}, CUSTOM])
def test_any_layout_or_type_of_histogram_is_read_and_left_alone(ds, stats, options):
    hist = ds.construct_histograms(stats)
    expected = gb.split_gains(ds, hist, **options)
    frozen = hist.copy()
    frozen.flags.writeable = False
    layouts = np.asfortranarray(hist), hist.repeat(2, axis=1)[:, ::2], frozen
    for given in *layouts, hist.astype(int), hist.astype(">f4"), hist.tolist():
        assert_array_equal(gb.split_gains(ds, given, **options), expected)
        assert_array_equal(given, hist)


@pytest.mark.parametrize("options", [{}, CUSTOM])
def test_with_nothing_to_search_there_is_no_split(ds, stats, options):
    constant = gb.Dataset(np.zeros((5, 2)))
    for data, hist, features in [
        (ds, ds.construct_histograms(stats, rows=[]), None),
        (ds, ds.construct_histograms(stats), []),
        (ds, ds.construct_histograms(stats), [2]),
        (constant, np.zeros((0, 2)), None),
    ]:
        assert gb.find_best_split(data, hist, features=features, **options) is None
        gains = gb.split_gains(data, hist, features=features, **options)
        assert_array_equal(gains, np.full((len(hist), 2), -np.inf), strict=True)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lambda_12": 1}, TypeError, "did you mean 'lambda_l2'"),
        ({"lambda_l2": -1}, ValueError, "lambda_l2 must be at least 0"),
        ({"lambda_l2": np.nan}, ValueError, "lambda_l2 must be finite"),
        ({"min_data_in_leaf": 1.5}, TypeError, "min_data_in_leaf must be an integer"),
        ({"n_rows": -1}, ValueError, "n_rows must be between"),
        ({"features": [7]}, IndexError, "feature"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        ({"gain_params": [1]}, ValueError, "need a gain of your own"),
        ({"category_key": mean_key}, ValueError, "need a gain of your own"),
        ({"monotone_constraints": [1]}, ValueError, "each of the 7 features"),
        ({"monotone_constraints": {0: 2}}, ValueError, "-1, 0 or 1"),
        ({"monotone_constraints": {4: 1}}, ValueError, r"x\[4\] is categorical"),
        (CUSTOM | {"lambda_l2": 1}, ValueError, "lambda_l2 is one of LightGBM's rules"),
        (CUSTOM | {"gain_params": {"l2": 1}}, TypeError, "gain_params"),
        (CUSTOM | {"min_data_in_leaf": 1, "n_rows": 600}, ValueError, "count=True"),
        (CUSTOM | {"min_data_in_leaf": 1, "n_rows": "600"}, TypeError, "n_rows must be an"),
    ],
)
def test_a_bad_option_is_named(ds, stats, search, options, error, message):
    with pytest.raises(error, match=message):
        search(ds, ds.construct_histograms(stats), **options)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("scale", [0.37, -1])
def test_a_last_column_that_cannot_be_counts_is_refused_without_n_rows_too(
    ds, stats, search, scale
):
    hist = ds.construct_histograms(stats)
    hist[:, 1] *= scale
    with pytest.raises(ValueError, match="count=True"):
        search(ds, hist, **CUSTOM, min_data_in_leaf=5)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_bad_histogram_is_refused(ds, stats, search):
    hist = ds.construct_histograms(stats)
    for given, message in [
        (hist[1:], "one for each bin"),
        (hist[:, 0], "one for each bin"),
        (hist[:, :1], "need gradients and Hessians"),
        (hist * np.nan, "line 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            search(ds, given)
    with pytest.raises(ValueError, match="no columns"):
        search(ds, hist[:, :0], **CUSTOM)
    with pytest.raises(TypeError, match="Dataset"):
        search(hist, ds)
