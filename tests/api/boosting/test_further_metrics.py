"""Each metric beside LightGBM's, and the objectives as a user's own loop has them."""

import numpy as np
import pytest
from sklearn import metrics

import gbjit as gb
from tests.api.boosting.problems import small_set
from tests.oracles.lightgbm_training import validate_both

CLASSES = {"objective": "multiclass", "num_class": 3}
AMOUNTS = "quantile mape huber fair poisson tweedie gamma gamma_deviance r2"
CASES = [
    ("amounts", {"objective": "gamma", "metric": AMOUNTS.split()}),
    ("amounts", {"metric": ["quantile", "huber", "fair"], "alpha": 0.3, "fair_c": 2}),
    ("amounts", {"objective": "tweedie", "tweedie_variance_power": 1.2}),
    ("amounts", {"reg_sqrt": True, "metric": ["l2", "r2"]}),
    ("chances", {"objective": "xentropy", "metric": ["xentropy", "kldiv", "l2"]}),
    ("chances", {"objective": "xentlambda"}),
    ("binary", {"objective": "binary", "metric": ["average_precision", "xentropy"]}),
    ("multiclass", CLASSES | {"metric": ["auc_mu", "multi_error"], "multi_error_top_k": 2}),
    ("multiclass", CLASSES | {"metric": "auc_mu", "auc_mu_weights": [0, 1, 4, 2, 0, 1, 3, 5, 0]}),
    ("multiclass", CLASSES | {"objective": "ova", "sigmoid": 2}),
    ("lambdarank", {"objective": "xendcg", "metric": ["map", "ndcg"], "eval_at": [1, 7, 50]}),
]


def problem(kind, seed, weighted):
    base = "regression" if kind in ("amounts", "chances") else kind
    fields = small_set(base, seed, weighted=weighted)
    if kind == "amounts":
        fields["label"] = np.exp(fields["label"] / 2)
    if kind == "chances":
        fields["label"] = (fields["label"] / 4 + 0.5).clip(0, 1)
    return fields


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "params"), CASES, ids=str)
def test_each_round_has_lightgbms_value(kind, params, weighted):
    train, valid = (problem(kind, seed, weighted) for seed in (0, 1))
    ours, _, history = validate_both(train, [valid], params | {"num_leaves": 5}, 4)
    assert list(ours.evals_result["valid_0"]) == list(history["valid_0"])
    for name, values in history["valid_0"].items():
        np.testing.assert_allclose(ours.evals_result["valid_0"][name], values, 2e-6, err_msg=name)


def test_metrics_that_scikit_learn_has_too():
    fields = problem("binary", 0, True)
    ds, y, weight = gb.Dataset(**fields), fields["label"], fields["weight"]
    scores = fields["X"][:, 0].round(1)
    for name, theirs in (
        ("average_precision", metrics.average_precision_score),
        ("r2", metrics.r2_score),
    ):
        assert gb.Metric(name, ds)(scores) == pytest.approx(theirs(y, scores, sample_weight=weight))
        assert gb.Metric(name, ds).higher_is_better


@pytest.mark.parametrize(
    "name",
    [
        "huber",
        "fair",
        "poisson",
        "gamma",
        "tweedie",
        "quantile",
        "mape",
        "xentropy",
        "xentlambda",
        "l1",
    ],
)
def test_an_objectives_gradient_is_its_metrics_slope(name):
    fields = problem("chances" if name.startswith("xent") else "amounts", 0, True)
    ds, rng = gb.Dataset(**fields), np.random.default_rng(0)
    objective, metric = gb.Objective(name, ds), gb.Metric(name, ds)
    scores, step = rng.normal(size=(2, ds.n_rows))
    losses = [metric(objective.predictions(scores + h * step)) for h in (-1e-7, 1e-7)]
    total = ds.n_rows if name == "xentlambda" else fields["weight"].sum()
    assert np.diff(losses)[0] / 2e-7 * total == pytest.approx(objective(scores)[0] @ step, 1e-4)


@pytest.mark.parametrize(
    ("params", "label", "message"),
    [
        (
            {"objective": "poisson"},
            [1, -1],
            "poisson objective needs labels of 0 or more, but row 1",
        ),
        ({"objective": "tweedie"}, [0, 0], "needs a label above 0"),
        ({"objective": "xentropy"}, [0, 1.5], "labels from 0 to 1, but row 1 is 1.5"),
        ({"objective": "ova", "num_class": 2}, [0, 2], "below num_class"),
        ({"objective": "xendcg"}, [0, 1], "ranking needs queries"),
        ({"metric": "gamma"}, [1, 0], "metric gamma needs labels above 0"),
        ({"metric": "average_precision"}, [0, 0], "rows of both classes"),
        (CLASSES | {"metric": "auc_mu"}, [0, 2], "class 1 has no weight"),
        (CLASSES | {"metric": "auc_mu", "auc_mu_weights": [1, 2]}, [0, 1], "a 3 by 3 matrix"),
        ({"objective": "quantile", "alpha": 1}, [0, 1], "alpha must be below 1"),
    ],
)
def test_what_a_loss_cannot_take_is_refused(params, label, message):
    ds = gb.Dataset([[0.0], [1.0]], label)
    with pytest.raises(ValueError, match=message):
        gb.train(params, ds, 1, valid_sets=ds)


@pytest.mark.parametrize("alpha", [0.01, 0.3, 0.5, 0.99])
def test_a_quantiles_leaves_are_numpys_quantiles(alpha):
    X, y = small_set("regression")["X"], small_set("regression")["label"].round().astype("f4")
    params = {"objective": "quantile", "alpha": alpha, "eta": 1, "min_data_in_leaf": 1}
    booster = gb.train(params, gb.Dataset(X, y), 1)
    leaves, predicted = booster.trees[0].apply(X), booster.predict(X)
    for leaf in np.unique(leaves):
        expected = np.quantile(y[leaves == leaf], alpha)
        assert predicted[leaves == leaf][0] == pytest.approx(expected, abs=1e-4)


def test_mape_with_weights_takes_them_as_its_hessians():
    """LightGBM sums the first row's weight for every row."""
    fields = problem("amounts", 0, True)
    tree = gb.train({"objective": "mape"}, gb.Dataset(**fields), 1).trees[0]
    expected = np.bincount(tree.apply(fields["X"]), fields["weight"])
    np.testing.assert_allclose(tree.leaf_stats[:, 1], expected, rtol=1e-5)
