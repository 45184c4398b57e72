"""The discretizer, packed histograms, and training on them."""

import lightgbm as lgb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, mean_squared_error

import gbjit as gb
from examples.flights import hold_out
from tests.api.dataset.store_tables import table
from tests.oracles import naive
from tests.oracles.lightgbm_training import REPEATABLE, train_both


@pytest.fixture(scope="module")
def ds():
    return gb.Dataset(table(0, 1500), min_data_in_bin=1)


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(0)
    return rng.normal(size=1500).astype(np.float32), rng.random(1500, np.float32)


@given(seed=st.integers(0, 2**32), n_rows=st.sampled_from([None, 0, 1, 255, 256, 4000]))
def test_packed_histograms_equal_an_int64_reference(ds, seed, n_rows, n_threads):
    rng = np.random.default_rng(seed)
    stats = rng.integers(-128, 128, (ds.n_rows, 2), np.int8)
    rows = None if n_rows is None else rng.integers(0, ds.n_rows, n_rows)
    features = np.flatnonzero(rng.random(ds.n_features) < 0.5) if seed % 2 else None
    hist = ds.construct_histograms(stats, rows=rows, features=features, n_threads=n_threads)
    assert hist.dtype == np.int64
    np.testing.assert_array_equal(hist, naive.histograms(ds, stats, rows, features))


# The rows around each step from one width of lane to the next.
@pytest.mark.parametrize("n_rows", [3, 4, 255, 256, 257, 8191, 8192, 2**24 - 1, 2**24, 2**24 + 1])
def test_the_largest_values_never_overflow(n_rows):
    ds = gb.Dataset([[0.0], [1.0], [1.0]], min_data_in_bin=1)
    rows = np.ones(n_rows, np.int32)
    for values in [-128, -128], [127, -128], [-128, 127], [127, 127]:
        for count in (False, True) if n_rows < 10_000 else (False,):
            stats = np.tile(np.int8(values), (3, 1))
            expected = [n_rows * value for value in values] + [n_rows] * count
            hist = ds.construct_histograms(stats, rows=rows, count=count)
            np.testing.assert_array_equal(hist, [[0] * len(expected), expected])


def test_sums_past_32_bits_are_exact():
    ds, n_rows = gb.Dataset([[1.0], [2.0]], min_data_in_bin=1), 2**24 + 1
    hist = ds.construct_histograms(np.int8([-128, 0]), rows=np.zeros(n_rows, np.int32))
    assert hist.ravel().tolist() == [0, -128 * n_rows, 0]


@pytest.mark.debug_modes
@pytest.mark.parametrize("n_bins", [2, 5, 127])
def test_rounding_to_the_nearest(pair, n_bins):
    discretizer = gb.GradientDiscretizer(num_grad_quant_bins=n_bins, stochastic_rounding=False)
    stats, scales = discretizer.discretize_gradients(*pair)
    assert np.abs(stats).max(axis=0).tolist() == [n_bins // 2, n_bins]
    np.testing.assert_array_equal(stats, np.round(np.column_stack(pair) / scales))


def test_stochastic_rounding_is_unbiased_and_seeded(pair, n_threads):
    discretizer = gb.GradientDiscretizer(seed=7, n_threads=n_threads)
    draws = [np.multiply(*discretizer.discretize_gradients(*pair)) for _ in range(400)]
    again, scales = gb.GradientDiscretizer(seed=7, n_threads=1).discretize_gradients(*pair)
    np.testing.assert_array_equal(draws[0], again * scales)
    assert (np.abs(np.array(draws) - np.column_stack(pair)) < scales).all()
    assert (np.abs(np.mean(draws, axis=0) - np.column_stack(pair)) < 0.13 * scales).all()
    assert (gb.GradientDiscretizer(seed=8).discretize_gradients(*pair)[0] != again).any()


@pytest.mark.parametrize(
    ("grad", "hess", "stats", "scales"),
    [
        ([], [], np.empty((0, 2)), [0, 0]),
        ([0, 0], [0, 0], [[0, 1], [0, 1]], [0, 0]),
        ([4, -4], [3, 3], [[2, 1], [-2, 1]], [2, 3]),
        ([1e308, 0], [-8, 4], [[2, -4], [0, 2]], [5e307, 2]),
    ],
)
def test_flat_and_extreme_gradients(grad, hess, stats, scales):
    np.testing.assert_equal(
        gb.GradientDiscretizer().discretize_gradients(grad, hess), (stats, scales)
    )


def test_bad_arguments_name_their_cause(ds, pair):
    discretize, grow = gb.GradientDiscretizer().discretize_gradients, gb.TreeGrower(ds).grow
    renew = {"use_quantized_grad": True, "quant_train_renew_leaf": True}
    labelled = gb.Dataset(pair[0][:, None], pair[1])
    for call, error, message in [
        (lambda: gb.GradientDiscretizer(num_grad_quant_bins=128), ValueError, "between 2 and 127"),
        (lambda: gb.train({"num_grad_quant_bins": 1}, labelled), ValueError, "between 2 and 127"),
        (lambda: gb.train(renew | {"mc": [1]}, labelled), ValueError, "undo the monotone"),
        (lambda: discretize([1, np.nan, 2], [1, 1, 1]), ValueError, "row 1, column 0 is nan"),
        (lambda: discretize([1, 2], [1, np.inf]), ValueError, "row 1, column 1 is inf"),
        (lambda: discretize([1, 2], [1]), ValueError, "one number per row"),
        (lambda: grow(pair, scales=[1, 1]), TypeError, "must be int8"),
        (lambda: grow(discretize(*pair)[0], scales=[1]), ValueError, "2 finite numbers"),
        (lambda: grow(discretize(*pair)[0], scales=[1, np.nan]), ValueError, "2 finite numbers"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize(
    "options",
    [{}, {"grow_policy": "oblivious", "num_leaves": 8}, {"on_histogram": lambda hist, leaf: None}],
)
def test_a_grower_sums_scaled_integers_as_it_would_their_products(ds, pair, options):
    grower = gb.TreeGrower(ds, **options)
    for n_bins in 4, 100:  # the second tree reuses the builder, with larger values
        stats, _ = gb.GradientDiscretizer(num_grad_quant_bins=n_bins).discretize_gradients(*pair)
        packed, floats = grower.grow(stats, scales=[0.5, 0.25]), grower.grow(stats * [0.5, 0.25])
        np.testing.assert_array_equal(packed.apply(ds), floats.apply(ds))
        np.testing.assert_allclose(packed.leaf_values, floats.leaf_values, atol=1e-9)


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize("renew", [False, True])
def test_a_tree_from_the_same_gradients_is_lightgbms(stochastic, renew):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 4))
    pair = np.float32([X[:, 0] * X[:, 1] + X[:, 2] + X[:, 0], rng.uniform(0.5, 1, len(X))])
    params = {
        "objective": lambda *_: tuple(pair), "num_leaves": 6, "use_quantized_grad": True,
        "stochastic_rounding": stochastic, "quant_train_renew_leaf": renew, "seed": 3,
    }  # fmt: skip
    ours, theirs = train_both(X, X[:, 0], params, 1)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary"},
        {"objective": "binary", "quant_train_renew_leaf": True, "num_grad_quant_bins": 16},
        {"objective": "binary", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"objective": "regression"},
    ],
)
def test_training_on_flights_comes_within_a_hundredth_of_lightgbms_loss(flights, params):
    X, y, X_test, y_test = hold_out(flights[0].iloc[::4, :11], flights[1][::4])
    params = params | REPEATABLE | {"use_quantized_grad": True, "num_threads": 1}
    boosters = gb.train(params, gb.Dataset(X, y), 50), lgb.train(params, lgb.Dataset(X, y), 50)
    loss = log_loss if params["objective"] == "binary" else mean_squared_error
    ours, theirs = (loss(y_test, booster.predict(X_test)) for booster in boosters)
    assert ours == pytest.approx(theirs, rel=0.01)
    assert ours < 0.92 * loss(y_test, np.full(len(y_test), y.mean()))
