"""Training beside LightGBM, and seeded random problems to do it on."""

import lightgbm as lgb
import numpy as np

import gbjit as gb
from tests.oracles.lightgbm_kernels import PARITY

REPEATABLE = PARITY | {"force_col_wise": True, "deterministic": True}


def train_both(X, y, params, n_rounds, binning=None, **fields):
    """Our booster and LightGBM's. `fields` go to both datasets."""
    binning = binning or {}
    params = params | REPEATABLE | binning
    if params.get("extra_trees"):  # LightGBM seeds features in the order of its storage
        params |= {"enable_bundle": True, "is_enable_sparse": False}
    frees = not params.get("linear_tree")
    ours = gb.train(params, gb.Dataset(X, y, **fields, **binning, free_raw_data=frees), n_rounds)
    # LightGBM's `seed` would move the sample for the bins too.
    params |= {"num_threads": 1, "data_random_seed": 1}
    return ours, lgb.train(params, lgb.Dataset(X, y, **fields, params=params), n_rounds)


def lightgbm_dataset(X, binning):
    return lgb.Dataset(X, params=PARITY | binning).construct()


def validate_both(train, valids, params, n_rounds, **options):
    """Both boosters, and LightGBM's metrics by round. A set is a dict of X, label and fields."""

    def datasets(make):
        def build(X, **fields):
            return make(X, **fields, free_raw_data=not params.get("linear_tree"))

        ds = build(**train)
        return ds, [ds if fields is train else build(**fields, reference=ds) for fields in valids]

    ds, sets = datasets(gb.Dataset)
    ours = gb.train(params | REPEATABLE, ds, n_rounds, valid_sets=sets, **options)
    ds, sets = datasets(lgb.Dataset)
    history = {}
    theirs = lgb.train(
        params | REPEATABLE | {"num_threads": 1}, ds, n_rounds, valid_sets=sets,
        callbacks=[lgb.record_evaluation(history)], **options,
    )  # fmt: skip
    return ours, theirs, history


def assert_same_model(ours, theirs, X, atol=1e-12):
    leaves = theirs.predict(X, pred_leaf=True, num_threads=1).reshape(X.shape[0], -1)
    np.testing.assert_array_equal(ours.predict(X, pred_leaf=True), leaves)
    for raw in True, False:
        expected = theirs.predict(X, raw_score=raw, num_threads=1)
        np.testing.assert_allclose(ours.predict(X, raw_score=raw), expected, rtol=0, atol=atol)


def random_problem(seed):
    """X, y, params, binning options and dataset fields, over all the rules that are exact."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    n_rows = one_of(300, 1000, 3000)
    X = rng.normal(size=(n_rows, 9))
    X[:, 1] = rng.integers(-2, 4, n_rows)
    X[:, 2] = np.where(rng.random(n_rows) < 0.8, one_of(0, 5), rng.lognormal(size=n_rows))
    X[:, 3] = one_of(X[:, 0], X[:, 3] > 0, 1.0)
    X[:, 7], X[:, 8] = rng.integers(0, 3, n_rows), rng.zipf(1.3, n_rows) % one_of(6, 40, 400)
    signal = X[:, 0] * (X[:, 1] > 0) + np.sin(X[:, 8]) + X[:, 7] / 2 + X[:, 2] / 4 + X[:, 4] ** 2
    X[rng.random(X.shape) < rng.choice([0, 0, 0.05, 0.4], 9)] = np.nan
    signal += np.isnan(X[:, 0]) + rng.normal(size=n_rows)

    params = {"objective": one_of("regression", "binary", "multiclass", "lambdarank")}
    fields = {"categorical_feature": one_of([7, 8], [7, 8], [])}
    n_levels = {"regression": 0, "binary": 2}.get(params["objective"], 4)
    y = signal.argsort().argsort() ** 2 * n_levels // n_rows**2 if n_levels else signal
    if params["objective"] == "multiclass":
        params["num_class"] = one_of(4, 4, 5)
    elif params["objective"] != "regression":
        params["sigmoid"] = one_of(1.0, 1.0, 0.7)
    if params["objective"] == "binary":
        params |= one_of({}, {}, {"is_unbalance": True}, {"scale_pos_weight": 2.5})
    if params["objective"] == "lambdarank":
        fields["group"] = np.diff(np.unique([0, *rng.integers(0, n_rows, n_rows // 25), n_rows]))
        params["lambdarank_truncation_level"] = one_of(30, 5)
        params["lambdarank_norm"] = one_of(True, True, False)
    if rng.random() < 0.3:
        fields["weight"] = rng.exponential(size=n_rows)
    if rng.random() < 0.15:
        fields["init_score"] = rng.normal(size=(n_rows, params.get("num_class", 1))).squeeze()

    params["num_leaves"] = one_of(2, 7, 31, 100)
    for name, choices in {
        "learning_rate": (0.03, 0.3),
        "max_depth": (1, 3, 6),
        "min_data_in_leaf": (1, 5, 100),
        "min_sum_hessian_in_leaf": (1e-6, 1.0, 10.0),
        "lambda_l1": (0.1, 3.0),
        "lambda_l2": (0.1, 30.0),
        "max_delta_step": (0.3, 2.0),
        "path_smooth": (0.5, 20.0),
        "min_gain_to_split": (0.01, 2.0),
        "max_cat_to_onehot": (1, 10),
        "max_cat_threshold": (1, 4, 200),
        "min_data_per_group": (1, 10),
        "cat_smooth": (0.5, 3.0),
        "cat_l2": (0.0, 1.0),
        "feature_fraction": (0.15, 0.5, 0.9),
        "boost_from_average": (False,),
        "seed": (0, 42),
    }.items():
        if rng.random() < 0.3:
            params[name] = one_of(*choices)
    if rng.random() < 0.3:
        params |= {"bagging_fraction": one_of(0.4, 0.8), "bagging_freq": one_of(1, 3)}
    elif seed % 5 == 0:
        params |= {"data_sample_strategy": "goss", "learning_rate": 0.4, "top_rate": 0.3}
    binning = {"max_bin": one_of(3, 15, 255, 255, 700)}
    binning |= one_of({}, {}, {}, {"zero_as_missing": True}, {"use_missing": False})
    return X, y, params, binning, fields
